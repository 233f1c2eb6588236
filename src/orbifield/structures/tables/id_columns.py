"""Find the column of a table that names structures."""

import re
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from orbifield.errors import OrbifieldError
from orbifield.structures.tables.cell_values import tidy
from orbifield.structures.tables.headers import fold
from orbifield.structures.tables.matching import Directory
from orbifield.structures.tables.sections import Section

_ID_HEADER = re.compile(r"(.* )?(id|file|filename|name|structure|path|sample)|cif")


class IdColumn(NamedTuple):
    header: str
    names: list[str]
    found: list[list[int]]  # the structures that each row names
    reach: int  # how many it names in all

    @property
    def is_headed(self) -> bool:
        return _ID_HEADER.fullmatch(fold(self.header)) is not None

    @property
    def is_numeric(self) -> bool:
        return all(re.fullmatch(r"[-\d.,]*", name) for name in self.names)

    @property
    def counts_rows(self) -> bool:
        """Whether it rises from about 1, perhaps with gaps where rows were deleted."""
        numbers = [int(name) for name in self.names if name.isdecimal() and len(name) < 10]
        return (
            len(numbers) > 0.8 * sum(map(bool, self.names))
            and all(one < other for one, other in pairwise(numbers))
            and numbers[-1] <= 2 * len(numbers)
        )

    def contradicts(self, other: "IdColumn") -> bool:
        return any(a and b and a != b for a, b in zip(self.found, other.found, strict=True))


def find_id_column(
    section: Section, directory: Directory, labels: Collection[int]
) -> IdColumn | None:
    """The column, besides `labels`, that names the most structures.

    One headed `id` or the like comes first, and one that only counts rows comes last.
    """
    columns = []
    for position, header in enumerate(section.header):
        if position not in labels:
            names = list(map(tidy, section.column(position)))
            found = directory.find_all(names)
            if reach := len({each[0] for each in found if each}):
                columns.append(IdColumn(header, names, found, reach))
    if not columns:
        return None
    if counters := [column for column in columns if column.counts_rows]:
        counter = max(counters, key=lambda column: (column.is_headed, column.reach))
        others = [c for c in columns if not c.counts_rows and _may_be_ids(c, counter.reach)]
        if others and counter.is_headed and all(c.is_numeric and not c.is_headed for c in others):
            raise _disagreement(counter, others[0], "delete the wrong one")
        columns = others or counters
    columns = (
        [c for c in columns if fold(c.header) == "id" and not c.is_numeric]
        or [c for c in columns if c.is_headed]
        or columns
    )
    best = max(columns, key=lambda column: column.reach)
    for other in columns:
        may_be_ids = other.reach == best.reach or _may_be_ids(other, best.reach)
        if may_be_ids and other.contradicts(best):
            raise _disagreement(best, other, "head only the right one 'id'")
    return best


def _may_be_ids(column: IdColumn, best_reach: int) -> bool:
    """Among numbered files, any column of small whole numbers names a few."""
    if column.is_headed:
        return True
    if not column.is_numeric:
        return 2 * column.reach >= best_reach
    return column.reach >= 0.8 * best_reach


def _disagreement(one: IdColumn, other: IdColumn, advice: str) -> OrbifieldError:
    return OrbifieldError(
        f"the columns {one.header!r} and {other.header!r} both name structures, "
        f"and disagree: {advice}"
    )
