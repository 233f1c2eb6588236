"""Save a small model of each kind with its predictions, for later versions to be tested against.

Run it once for a new model format: freeze_released_models.py tests/released_models/formatN
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from ase.build import bulk, molecule

import orbifield as of
from orbifield.estimators.network.bond_layers import Shape, Widths, initial_weights
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.ensemble.ensemble import Refinement
from orbifield.learning.model.space import fit_space
from orbifield.learning.recipes import RECIPES
from orbifield.learning.recipes.auto import COMPOSITION, auto_featurizer
from orbifield.properties.bond_features import bond_widths
from orbifield.properties.crystals.learned_hull import HULL_WIDTHS, LearnedHull

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from samples import toy_crystals

ENERGIES = [-1.5, -1.3, -1.2, -3.8, -0.7]
NETWORK = of.Recipe(
    "auto",
    auto_featurizer,
    lambda context: [SiteNetwork(n_networks=1, width=4, epochs=30, n_classes=context.n_classes)],
)
FINGERPRINTS = of.Recipe(
    "fingerprints",
    of.table_of(lambda structures, pooling: [of.VoronoiFingerprint(), of.CompositionFingerprint()]),
    lambda context: [of.ForestRegressor(n_trees=3)],
)


def from_tables(crystals: list) -> dict[str, of.Model]:
    """Formulas with an input, repeats and two targets; and formulas that structures refine."""
    rng = np.random.default_rng(0)
    formulas = [metal + other for metal in ("Fe", "Co", "Ni", "U") for other in ("O", "Al", "S")]
    table = pd.DataFrame({"formula": 3 * formulas, "temperature": np.repeat([300, 300, 500], 12)})
    table = table.assign(gap=rng.random(36), hardness=rng.random(36))
    refined, structural = of.train(table, "gap"), of.train(crystals, "energy", NETWORK)
    del cast(SiteNetwork, refined.ensemble.members[1]).networks_[1:]  # for a small file
    refined.ensemble.refinement = Refinement(structural.featurizer, structural.ensemble, 0.5, 0.9)
    trees = replace(COMPOSITION, estimators=FINGERPRINTS.estimators)
    return {
        "formulas": refined,
        "inputs": of.train(table, ["gap", "hardness"], trees, inputs="temperature"),
    }


def with_small_networks(name: str, crystals: of.Structures) -> of.Model:
    """A bundled model with tiny random networks in place of its own."""
    model: Any = of.load(name)
    rng = np.random.default_rng(0)

    def networks(widths: Widths, outputs: list[str]) -> BondNetworks:
        angular, head = (0,) * bool(widths.l_max), int(not widths.per_node)
        weights = initial_weights(Shape(4, 4, 4, 1, angular, head), widths, rng)
        return BondNetworks(
            [{k: rng.normal(0.05, 0.1, v.shape) for k, v in weights.items()}], outputs
        )

    outputs = model.featurizer.networks.outputs
    changes: dict[str, Any] = {
        "networks": networks(bond_widths(outputs, model.featurizer.per_node), outputs)
    }
    if name == "stability":
        known = {"formula": ["FeO", "CoO", "NiO", "UO2", "NiAl"], "formation_energy": ENERGIES}
        model = model.with_reference(pd.DataFrame(known))
        changes["hull"] = LearnedHull(networks(HULL_WIDTHS, ["hull"]))
    model.featurizer = replace(model.featurizer, **changes)
    space = fit_space(model.featurizer.describe(crystals, None)[0])
    model.domain = replace(model.domain, space=space, compounds=model.domain.compounds[:3])
    return model


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    crystals = toy_crystals(12)
    molecules = [molecule("H2O") for _ in range(6)]
    for seed, atoms in enumerate(molecules):
        atoms.rattle(0.05, seed=seed)
        atoms.info["energy"] = atoms.get_distance(0, 1)
    probes = [*toy_crystals(15)[12:], bulk("FeO", "zincblende", a=4.6), molecule("H2O")]
    for atoms in probes:
        atoms.info["temperature"] = 412.5
    of.write(of.as_structures(probes), folder / "structures.extxyz")
    kinds: dict[str, tuple] = {
        name: (crystals, "energy", name) for name in RECIPES if name != "composition"
    }
    kinds |= {
        f"{name}-classes": (crystals, "kind", name)
        for name in ("auto", "ofm-krr", "ofm-knn", "ofm-tree")
    }
    kinds |= {f"{name}-sites": (crystals, "spin", name) for name in ("auto", "coulomb-krr")}
    kinds |= {
        "auto-molecules": (molecules, "energy", "auto"),
        "network": (crystals, "energy", NETWORK),
        "fingerprints": (crystals, "energy", FINGERPRINTS),
    }
    models = from_tables(crystals) | {
        name: of.train(structures, target, recipe, absolute=target == "spin")
        for name, (structures, target, recipe) in kinds.items()
    }
    for name in ("volume", "stability", "band-gap", "magnetization", "site-moment"):
        models[f"bonds-{name}"] = with_small_networks(name, of.as_structures(crystals))
    for name, model in models.items():
        model.save(folder / f"{name}.orbi")
        table = model.predict(of.read(folder / "structures.extxyz"), errors="note")
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.10g")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
