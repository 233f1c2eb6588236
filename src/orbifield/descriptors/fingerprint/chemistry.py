"""Element properties as the fingerprint uses them: complete, and on one scale."""

from functools import cache

import numpy as np

from orbifield.structures.elements import LAST_DESCRIBED, element_property, valence

CAPACITY = {"s": 2, "p": 6, "d": 10, "f": 14}
NUMBERS = np.arange(LAST_DESCRIBED + 1)


@cache
def properties() -> dict[str, np.ndarray]:
    """By atomic number, in natural units. Gaps are filled in from the elements on either side."""
    electrons = {letter: np.zeros(len(NUMBERS)) for letter in CAPACITY}
    for number in NUMBERS[1:]:
        for subshell in valence(int(number)):
            electrons[subshell[0]][number] = int(subshell[1:])
    holes = {k: np.where(n > 0, CAPACITY[k] - n, 0) for k, n in electrons.items()}
    unpaired = {k: np.minimum(n, holes[k]) for k, n in electrons.items()}
    group = np.nan_to_num(element_property("group")[NUMBERS], nan=3)
    noble = group == 18
    return {
        "period": _filled("period"),
        "group": group,
        "Pettifor number": _filled("pettifor_number"),
        "log mass": np.log(_filled("mass")),
        "covalent radius": _filled("covalent_radius"),
        "single-bond radius": _filled("single_bond_radius"),
        "log molar volume": np.log(
            np.minimum(_filled("molar_volume"), 80) / np.where(_is_gas(), 5, 1)
        ),
        "electronegativity": np.where(noble, 3.0, _filled("electronegativity")),
        "Miedema potential": np.where(noble, 6.0, _filled("miedema_potential")),
        "Miedema density": np.cbrt(np.where(noble, 0.1, _filled("miedema_density"))),
        "log ionization energy": np.log(_filled("ionization_energy")),
        "log third ionization energy": np.log(_filled("third_ionization_energy")),
        "electron affinity": _filled("electron_affinity").clip(-0.5),
        "log polarizability": np.log(_filled("polarizability")),
        "melting point": np.where(NUMBERS == 6, 3800, _filled("melting_point")),
        "heat of atomization": np.where(noble, 0, _filled("heat_of_atomization")),
        **{f"{letter} electrons": count for letter, count in electrons.items()},
        "unpaired d electrons": unpaired["d"],
        "unpaired f electrons": unpaired["f"],
        "unpaired 3d electrons": unpaired["d"] * (_filled("period") == 4),
        "sp holes": holes["s"] + holes["p"],
    }


@cache
def standard_properties() -> np.ndarray:
    """(104, n_properties), each with mean 0 and spread 1 over the periodic table."""
    table = np.column_stack(list(properties().values()))
    return (table - table[1:].mean(axis=0)) / table[1:].std(axis=0)


@cache
def blocks() -> np.ndarray:
    """(104, 4): whether an element is of the s, p, d or f block. Hydrogen counts with p."""
    group = properties()["group"]
    is_f = ((NUMBERS >= 57) & (NUMBERS <= 71)) | (NUMBERS >= 89)
    block = np.select([is_f, (group > 12) | (NUMBERS == 1), group > 2], [3, 1, 2], 0)
    return np.eye(4)[block]


def _is_gas() -> np.ndarray:
    return _filled("molar_volume") > 1000


def _filled(name: str) -> np.ndarray:
    values = element_property(name)[NUMBERS]
    known = np.isfinite(values)
    return np.interp(NUMBERS, NUMBERS[known], values[known])
