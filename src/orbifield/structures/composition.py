"""What each structure is made of: amounts, formulas and chemical systems."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from orbifield.structures.batch import FULL, Structures
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.formula_order import formula_order

Contents = tuple[tuple[int, float], ...]  # (species, amount in the cell), by rising species
_SYMBOLS = np.array(SYMBOLS, object)
_ALPHABETICAL = np.argsort(np.argsort(SYMBOLS))


def element_amounts(structures: Structures, n_columns: int = len(SYMBOLS)) -> np.ndarray:
    """(n, n_columns) occupancy-weighted atoms in each cell; column Z is element Z."""
    cells = structures.owners[:, None] * n_columns + structures.elements
    amounts = np.bincount(
        cells.ravel(), structures.occupancies.ravel(), len(structures) * n_columns
    )
    return amounts.reshape(-1, n_columns)


def element_fractions(structures: Structures) -> np.ndarray:
    """Atomic fractions, laid out as `element_amounts`; all 0 for a structure with no atom."""
    totals = np.where(structures.n_atoms > 0, structures.n_atoms, 1)
    return element_amounts(structures) / totals[:, None]


def contents(structures: Structures) -> list[Contents]:
    """The species of each structure with their amounts. D and T stay apart from H."""
    owners, codes, amounts = _terms(structures, structures.species)
    pairs = list(zip(codes.tolist(), amounts.tolist(), strict=True))
    edges = np.searchsorted(owners, np.arange(len(structures) + 1)).tolist()
    return [tuple(pairs[edges[i] : edges[i + 1]]) for i in range(len(structures))]


def elements_in(structures: Structures) -> list[int]:
    """The atomic numbers in the whole batch."""
    return np.unique(structures.elements[structures.occupancies > 0]).tolist()


def number_mixes(codes: np.ndarray, occupancies: np.ndarray) -> np.ndarray:
    """A number for each site that is shared by those with the same codes and occupancies."""
    # Equally likely elements may be listed in any order.
    mixes = np.sort(codes + 0.5 * occupancies.round(4), axis=1)
    return np.unique(mixes, axis=0, return_inverse=True)[1].ravel()


def formula_units(structures: Structures) -> np.ndarray:
    """How many reduced formulas each cell holds; 1 for a molecule, or a formula alone.

    It is the common divisor of the numbers of sites of each kind, so that every cell of a
    disordered crystal has the same formula.
    """
    if structures.is_formula.any():
        units = np.ones(len(structures), np.int64)
        units[~structures.is_formula] = formula_units(structures[~structures.is_formula])
        return units
    kinds = structures.species[:, 0]
    if structures.species.shape[1] > 1 or structures.filling.min(initial=1) < FULL:
        kinds = number_mixes(structures.species, structures.occupancies)
    n_kinds = int(kinds.max(initial=0)) + 1
    keys, counts = np.unique(structures.owners * n_kinds + kinds, return_counts=True)
    units = np.zeros(len(structures), np.int64)
    np.gcd.at(units, keys // n_kinds, counts)
    return np.where(structures.is_molecule, 1, np.maximum(units, 1))


def formulas(structures: Structures) -> np.ndarray:
    """Reduced formulas for crystals, such as `SmCo5`, and whole ones for the rest."""
    owners, codes, amounts = _terms_in_order(structures)
    texts = _printed(amounts / formula_units(structures)[owners], structures.is_formula[owners])
    texts[texts == "1"] = ""
    return _join(_SYMBOLS[codes] + texts, owners, len(structures))


def alphabetical(printed: Iterable[str]) -> np.ndarray:
    """Results of `formulas` with their elements sorted, to compare those of any version."""
    return np.array(
        ["".join(sorted(re.findall("[A-Z][^A-Z]*|^[^A-Z]+", f))) for f in printed], object
    )


def composition_keys(structures: Structures) -> np.ndarray:
    """Text that is equal where atomic fractions are: for Fe2O3, O6Fe4, Fe40O60 and hematite."""
    owners, codes, amounts = _terms(structures, structures.elements)
    fractions = amounts / structures.n_atoms[owners]
    # The shift keeps fractions such as 1/64 off the edge between two roundings.
    texts = _format_each(fractions * (1 + 1e-8), "{:.5g} ".format)
    return _join(_SYMBOLS[codes] + ":" + texts, owners, len(structures))


def name_rows(structures: Structures, sites: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns that say which structure, or which site, each row is."""
    names = {"id": structures.ids, "formula": formulas(structures)}
    if sites is None:
        return names
    owners = structures.owners[sites]
    return {key: values[owners] for key, values in names.items()} | {
        "site": sites - structures.offsets[owners],
        "element": _SYMBOLS[structures.species[sites, 0]],
    }


def cell_contents(structures: Structures) -> np.ndarray:
    """Each cell's contents as `Fe:4 O:6`."""
    owners, codes, amounts = _terms_in_order(structures)
    terms = _SYMBOLS[codes] + ":" + _printed(amounts, structures.is_formula[owners])
    return _join(terms, owners, len(structures), " ")


def systems(structures: Structures) -> np.ndarray:
    """Each structure's set of elements, as `Co-Sm`."""
    owners, codes, _ = _terms(structures, structures.elements)
    order = np.argsort(owners * len(SYMBOLS) + _ALPHABETICAL[codes], kind="stable")
    return _join(_SYMBOLS[codes[order]], owners, len(structures), "-")


def anonymous_formulas(structures: Structures) -> np.ndarray:
    """Reduced amounts without their elements, as `1:5`."""
    return np.array(
        [
            ":".join(_amount(n / units) for n in sorted(n for _, n in cell))
            for cell, units in zip(contents(structures), formula_units(structures), strict=True)
        ],
        object,
    )


def _terms(structures: Structures, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The owner, code and total amount of each of `codes` in each structure, sorted."""
    held = structures.occupancies > 0
    keys = (structures.owners[:, None] * len(SYMBOLS) + codes)[held]
    keys, inverse = np.unique(keys, return_inverse=True)
    owners, amounts = keys // len(SYMBOLS), np.bincount(inverse, structures.occupancies[held])
    return (
        owners,
        keys % len(SYMBOLS),
        np.where(structures.is_formula[owners], amounts, amounts.round(6)),
    )


def _terms_in_order(structures: Structures) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    owners, codes, amounts = _terms(structures, structures.species)
    order = formula_order(owners, codes, amounts, structures.is_molecule)
    return owners, codes[order], amounts[order]


def _join(terms: np.ndarray, owners: np.ndarray, n: int, separator: str = "") -> np.ndarray:
    """The terms of each structure as one text."""
    is_first = np.diff(owners, prepend=-1) > 0
    if separator:
        terms[~is_first] = separator + terms[~is_first]
    joined = np.full(n, "", object)
    joined[owners[is_first]] = np.add.reduceat(terms, np.flatnonzero(is_first))
    return joined


def _printed(amounts: np.ndarray, is_typed: np.ndarray) -> np.ndarray:
    texts = np.empty(len(amounts), object)
    for chosen, spell in ((is_typed, _typed_amount), (~is_typed, _amount)):
        if chosen.any():
            texts[chosen] = _format_each(amounts[chosen], spell)
    return texts


def _format_each(values: np.ndarray, spell: Callable[[float], str]) -> np.ndarray:
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array(list(map(spell, distinct.tolist())), object)[inverse]


def _amount(amount: float) -> str:
    return f"{amount:.4f}".rstrip("0").rstrip(".")


def _typed_amount(amount: float) -> str:
    """Every digit that someone may have typed; a third gets six."""
    is_endless = float(f"{amount:.10g}") != float(f"{amount:.13g}")
    return np.format_float_positional(amount, 6 if is_endless else 10, fractional=False, trim="-")
