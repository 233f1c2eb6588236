"""Batches of rows that have only a formula."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.batch import Structures, offsets_from_sizes
from orbifield.structures.elements import SPECIES
from orbifield.structures.formulas.grades import find_grades
from orbifield.structures.formulas.grammar import parse
from orbifield.structures.formulas.mixtures import read_mixture
from orbifield.structures.formulas.percentages import Amounts, expand_cations
from orbifield.structures.formulas.plain import MAX_AMOUNT, MAX_LENGTH, read_plain
from orbifield.structures.formulas.spelling import NO_FORMULA, respell, why_refused


def read_formulas(
    texts: Sequence[str], amounts: Amounts = None
) -> tuple[Structures, dict[int, str]]:
    """`parse_formulas` for a user's list, which as a whole may show that it holds alloy grades."""
    batch, causes = parse_formulas(texts, amounts)
    return batch, dict(sorted((find_grades(texts, amounts) | causes).items()))


def parse_formulas(
    texts: Sequence[str], amounts: Amounts = None
) -> tuple[Structures, dict[int, str]]:
    """A row for each text, which is also its id, and why some are no formulas, by index.

    The caller drops the rows of those. `amounts` is the unit of percentages that have none.
    """
    sizes, species, counts = read_plain([""] * len(texts) if amounts == "wt" else texts)
    causes: dict[int, str] = {}
    rows: list[int] = []
    terms: list[tuple[int, float]] = []
    for index in np.flatnonzero(sizes == 0).tolist():
        found = _read_one(texts[index], amounts)
        if isinstance(found, str):
            causes[index] = f"{texts[index][:60]!r} {found}"
        else:
            rows += [index] * len(found)
            terms += found
    if terms:
        places = offsets_from_sizes(sizes)[rows]
        species = np.insert(species, places, [code for code, _ in terms])
        counts = np.insert(counts, places, [count for _, count in terms])
        sizes += np.bincount(rows, minlength=len(sizes))
    return formula_rows(sizes, species, counts, texts), causes


@lru_cache(maxsize=1024)  # a table has a row for each temperature
def _read_one(typed: str, amounts: Amounts) -> tuple[tuple[int, float], ...] | str:
    """The species and their amounts, or the cause of a refusal."""
    if len(typed) > MAX_LENGTH:
        return f"is longer than the limit of {MAX_LENGTH:,} characters"
    try:
        text, unit = respell(typed)
        if (parts := parse(text)) is None:
            return why_refused(text)
        found = read_mixture(parts, unit, amounts)
    except OrbifieldError as error:
        return str(error)
    atoms = expand_cations(found)
    if not 0 < sum(atoms.values()) < MAX_AMOUNT:
        return NO_FORMULA
    return tuple((SPECIES[symbol], n) for symbol, n in atoms.items() if n > 0)


def formula_rows(
    sizes: Sequence[int] | np.ndarray,
    species: np.ndarray,
    amounts: np.ndarray,
    ids: Sequence[str] | np.ndarray,
) -> Structures:
    """A batch from the species and amounts of each formula, one formula after another."""
    n = len(sizes)
    return Structures(
        offsets_from_sizes(sizes),
        species[:, None],
        amounts[:, None],
        np.full((len(species), 3), np.nan),
        np.full((n, 3, 3), np.nan),
        np.zeros((n, 3), bool),
        np.array(ids, object),
        np.full(n, "", object),
    )
