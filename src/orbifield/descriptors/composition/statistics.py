"""The columns of the composition fingerprint, from atomic fractions."""

from functools import cache

import numpy as np
import scipy.sparse

from orbifield.descriptors.composition.charges import (
    DOPANT,
    SLIGHT,
    assign_charges,
    net_charges,
    valence_electrons,
)
from orbifield.descriptors.fingerprint.chemistry import blocks, properties, standard_properties
from orbifield.descriptors.fingerprint.columns import Column
from orbifield.structures import Structures
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS

N_GROUPS = 18
VIEWS = (
    "mean",
    "spread of",
    "least",
    "greatest",
    "range of",
    "host's",
    "dopant-weighted",
    "anions'",
    "cations'",
    "p-block",
    "d-block",
    "f-block",
)
SCALARS = (
    ("charge balance", "lowest net charge"),
    ("charge balance", "net charge"),
    ("charge balance", "highest net charge"),
    ("charge balance", "asinh net charge"),
    ("charge balance", "asinh unbalanced charge"),
    ("charge balance", "log size of net charge"),
    ("charge balance", "log size of unbalanced charge"),
    ("charge balance", "fraction of anions"),
    ("charge balance", "anion charge per cation"),
    ("stoichiometry", "mixing entropy"),
    ("stoichiometry", "sum of squared fractions"),
    ("stoichiometry", "largest fraction"),
    ("stoichiometry", "number of elements"),
    ("mixing", "valence electrons"),
    ("mixing", "ionicity"),
    ("mixing", "Miedema enthalpy"),
    ("mixing", "size mismatch"),
    *(("element fractions", f"fraction of {block}-block") for block in "spdf"),
)


@cache
def composition_columns() -> tuple[Column, ...]:
    def column(name: str, group: str, kind: str, topic: str) -> Column:
        return Column(name, group, f"{kind}|{kind}", topic)

    return (
        *(
            column(f"root fraction of {symbol}", f"fraction of {symbol}", "fractions", symbol)
            for symbol in SYMBOLS[1 : LAST_DESCRIBED + 1]
        ),
        *(
            column(f"fraction of group {n}", "element fractions", "groups", f"group {n}")
            for n in range(1, N_GROUPS + 1)
        ),
        *(column(f"{view} {name}", name, view, name) for view in VIEWS for name in properties()),
        *(column(name, group, "scalars", name) for group, name in SCALARS),
    )


def atomic_fractions(batch: Structures) -> np.ndarray:
    """(n, 103), from hydrogen on. They are rounded, so that Fe2O3 and Fe40O60 agree exactly."""
    amounts = element_amounts(batch)[:, 1 : LAST_DESCRIBED + 1]
    return (amounts / amounts.sum(axis=1, keepdims=True)).astype(np.float32).astype(np.float64)


def fractions_in(table: np.ndarray) -> np.ndarray:
    """The fractions that `describe_fractions` was given."""
    return table[:, :LAST_DESCRIBED] ** 2


def list_terms(fractions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each formula's first term; and each term's formula, atomic number and fraction."""
    owners, columns = np.divmod(np.flatnonzero(fractions > 0), fractions.shape[1])
    starts = np.searchsorted(owners, np.arange(len(fractions)))
    return starts, owners, columns + 1, fractions[owners, columns]


def describe_fractions(fractions: np.ndarray) -> np.ndarray:
    """The `composition_columns` of rows that each add up to 1."""
    starts, owners, numbers, shares = terms = list_terms(fractions)
    table, edges = standard_properties(), np.append(starts, len(owners))

    def total(weights: np.ndarray, by_element: np.ndarray) -> np.ndarray:
        shape = len(fractions), len(by_element)
        return scipy.sparse.csr_array((weights, numbers, edges), shape) @ by_element

    def average(weights: np.ndarray) -> np.ndarray:
        return total(weights / np.add.reduceat(weights, starts)[owners], table)

    def in_block(block: int) -> np.ndarray:
        """Without such elements, the overall mean stands in."""
        return average(shares * (blocks()[numbers, block] + 0.01))

    mean = total(shares, table)
    deviations = table[numbers] - mean[owners]
    spread = np.sqrt(np.add.reduceat(shares[:, None] * deviations**2, starts))
    deviations *= np.minimum(shares / DOPANT, 1)[:, None]
    low, high = (each.reduceat(deviations, starts) for each in (np.minimum, np.maximum))
    polarity = np.exp(4 * properties()["electronegativity"])[numbers]
    groups = np.eye(N_GROUPS)[properties()["group"].astype(np.int64) - 1]
    return np.hstack(
        [
            np.sqrt(fractions),
            total(shares, groups),
            *(mean, spread, mean + low, mean + high, high - low),
            *map(average, (shares**4, shares**0.3, shares * polarity, shares / polarity)),
            *map(in_block, (1, 2, 3)),
            np.column_stack(_scalars(fractions, *terms)),
            total(shares, blocks()),
        ]
    )


def _scalars(
    fractions: np.ndarray,
    starts: np.ndarray,
    owners: np.ndarray,
    numbers: np.ndarray,
    shares: np.ndarray,
) -> list[np.ndarray]:
    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    def mean(by_element: np.ndarray) -> np.ndarray:
        return total(shares * by_element[numbers])

    def variance(name: str) -> np.ndarray:
        values = properties()[name]
        return total(shares * (values[numbers] - mean(values)[owners]) ** 2)

    charges = assign_charges(starts, owners, numbers, shares)
    net, unbalanced = net_charges(starts, shares, charges)
    anions = total(shares * (charges[:, 1] < 0))
    electronegativity = properties()["electronegativity"][1:]
    ionicity = 1 - np.exp(-((electronegativity[:, None] - electronegativity) ** 2) / 4)  # Pauling
    return [
        *net.T,
        *(np.arcsinh(charge / SLIGHT) for charge in (net[:, 1], unbalanced)),
        *(np.log(np.abs(charge) + 0.3 * SLIGHT) for charge in (net[:, 1], unbalanced)),
        anions,
        total(shares * charges[:, 1].clip(max=0)) / (1.01 - anions),
        -total(shares * np.log(shares)),
        total(shares**2),
        np.maximum.reduceat(shares, starts),
        total(np.minimum(shares / 0.02, 1)),
        mean(valence_electrons()),
        total(shares * (fractions @ ionicity)[owners, numbers - 1]),
        9.4 * variance("Miedema density") - variance("Miedema potential"),
        np.sqrt(variance("covalent radius")) / mean(properties()["covalent radius"]),
    ]
