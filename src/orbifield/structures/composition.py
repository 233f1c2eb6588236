"""What each structure is made of: amounts, formulas and chemical systems."""

from functools import lru_cache

import numpy as np

from orbifield.structures.batch import FULL, Structures
from orbifield.structures.elements import ATOMIC_NUMBERS, SYMBOLS, element_property

Contents = tuple[tuple[int, float], ...]  # (species, amount in the cell), by rising species


def element_amounts(structures: Structures, n_columns: int = len(SYMBOLS)) -> np.ndarray:
    """(n, n_columns) occupancy-weighted atoms in each cell; column Z is element Z."""
    cells = structures.owners[:, None] * n_columns + structures.elements
    amounts = np.bincount(
        cells.ravel(), structures.occupancies.ravel(), len(structures) * n_columns
    )
    return amounts.reshape(-1, n_columns)


def contents(structures: Structures) -> list[Contents]:
    """The species of each structure with their amounts. D and T stay apart from H."""
    held = structures.occupancies > 0
    keys = (structures.owners[:, None] * len(SYMBOLS) + structures.species)[held]
    keys, inverse = np.unique(keys, return_inverse=True)
    amounts = np.bincount(inverse, structures.occupancies[held]).round(6)
    pairs = list(zip((keys % len(SYMBOLS)).tolist(), amounts.tolist(), strict=True))
    edges = np.searchsorted(keys // len(SYMBOLS), np.arange(len(structures) + 1)).tolist()
    return [tuple(pairs[edges[i] : edges[i + 1]]) for i in range(len(structures))]


def number_mixes(codes: np.ndarray, occupancies: np.ndarray) -> np.ndarray:
    """A number for each site that is shared by those with the same codes and occupancies."""
    # Equally likely elements may be listed in any order.
    mixes = np.sort(codes + 0.5 * occupancies.round(4), axis=1)
    return np.unique(mixes, axis=0, return_inverse=True)[1].ravel()


def formula_units(structures: Structures) -> np.ndarray:
    """How many reduced formulas each cell holds; 1 for a molecule.

    It is the common divisor of the numbers of sites of each kind, so that every cell of a
    disordered crystal has the same formula.
    """
    kinds = structures.species[:, 0]
    if structures.species.shape[1] > 1 or structures.filling.min(initial=1) < FULL:
        kinds = number_mixes(structures.species, structures.occupancies)
    n_kinds = int(kinds.max(initial=0)) + 1
    keys, counts = np.unique(structures.owners * n_kinds + kinds, return_counts=True)
    units = np.zeros(len(structures), np.int64)
    np.gcd.at(units, keys // n_kinds, counts)
    return np.where(structures.is_molecule, 1, np.maximum(units, 1))


def formulas(structures: Structures) -> np.ndarray:
    """Reduced formulas for crystals, such as `SmCo5`, and whole ones for molecules."""
    rows = zip(
        contents(structures),
        formula_units(structures).tolist(),
        structures.is_molecule.tolist(),
        strict=True,
    )
    return np.array([_formula(*row) for row in rows], object)


def name_rows(structures: Structures, sites: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns that say which structure, or which site, each row is."""
    names = {"id": structures.ids, "formula": formulas(structures)}
    if sites is None:
        return names
    owners = structures.owners[sites]
    return {key: values[owners] for key, values in names.items()} | {
        "site": sites - structures.offsets[owners],
        "element": np.array(SYMBOLS, object)[structures.species[sites, 0]],
    }


def cell_contents(structures: Structures) -> np.ndarray:
    """Each cell's contents as `Fe:4 O:6`."""
    return np.array(
        [
            " ".join(f"{SYMBOLS[code]}:{_amount(n)}" for code, n in _in_formula_order(cell))
            for cell in contents(structures)
        ],
        object,
    )


def systems(structures: Structures) -> np.ndarray:
    """Each structure's set of elements, as `Co-Sm`."""
    names = [sorted({SYMBOLS[ATOMIC_NUMBERS[c]] for c, _ in cell}) for cell in contents(structures)]
    return np.array(["-".join(symbols) for symbols in names], object)


def anonymous_formulas(structures: Structures) -> np.ndarray:
    """Reduced amounts without their elements, as `1:5`."""
    return np.array(
        [
            ":".join(_amount(n / units) for n in sorted(n for _, n in cell))
            for cell, units in zip(contents(structures), formula_units(structures), strict=True)
        ],
        object,
    )


@lru_cache(maxsize=1 << 14)
def _formula(cell: Contents, units: int, is_molecule: bool) -> str:
    ordered = _in_formula_order(cell)
    if is_molecule and any(SYMBOLS[code] == "C" for code, _ in cell):  # Hill order
        ordered.sort(key=lambda pair: {"C": "0", "H": "1"}.get(SYMBOLS[pair[0]], SYMBOLS[pair[0]]))
    return "".join(
        SYMBOLS[code] + ("" if abs(n / units - 1) < 5e-5 else _amount(n / units))
        for code, n in ordered
    )


def _in_formula_order(cell: Contents) -> list[tuple[int, float]]:
    return sorted(cell, key=lambda pair: _FORMULA_RANK[pair[0]])


def _amount(amount: float) -> str:
    return f"{amount:.4f}".rstrip("0").rstrip(".")


# Metals first. The few elements with no Pauling value are f-block metals or noble gases.
_FORMULA_RANK = np.nan_to_num(element_property("electronegativity"), nan=1.2)[
    ATOMIC_NUMBERS
].tolist()
