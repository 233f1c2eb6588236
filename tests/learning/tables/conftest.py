import numpy as np
import pandas as pd
import pytest

import orbifield as of
from orbifield.estimators.network import element_network

METALS = [
    "Li",
    "Na",
    "K",
    "Mg",
    "Ca",
    "Sr",
    "Ba",
    "Al",
    "Ga",
    "Sc",
    "Ti",
    "Zr",
    "Fe",
    "Co",
    "Ni",
    "Cu",
    "Zn",
]
ANIONS = {"O": 3.0, "S": 2.0, "Te": 0.0}


@pytest.fixture(scope="package", autouse=True)
def _short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(element_network, "MOST_STEPS", 20)
        yield


@pytest.fixture(scope="package")
def compounds():
    """A label that the anion sets, and the metal shifts a little."""
    rows = [
        (f"{metal}{anion}", 1 + level + 0.02 * number, "oxide" if anion == "O" else "other")
        for number, metal in enumerate(METALS)
        for anion, level in ANIONS.items()
    ]
    return pd.DataFrame(rows, columns=["formula", "gap", "kind"])


@pytest.fixture(scope="package")
def series(compounds):
    """Each compound at three temperatures, by one of two routes."""
    table = compounds.merge(pd.DataFrame({"temperature (K)": [300.0, 500, 700]}), how="cross")
    table["route"] = np.random.default_rng(0).choice(["melt", "sinter"], len(table))
    table["ZT"] = table.gap + table["temperature (K)"] / 200 + (table.route == "sinter")
    return table


@pytest.fixture(scope="package")
def zt_model(series, _short_training):
    return of.train(series, "ZT", inputs=["temperature", "route"])
