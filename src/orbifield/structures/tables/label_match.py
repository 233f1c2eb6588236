"""The account of how the rows of a table met the structures."""

from dataclasses import dataclass, field

from orbifield.structures.io.detection import strip_suffixes

NAMES_SHOWN = 20


@dataclass(frozen=True)
class LabelMatch:
    """How a table's rows met the structures. The lists hold ids, in order."""

    n_matched: int  # structures that have a row, with or without a label
    structures_without_row: list[str]
    rows_without_structure: list[str]  # and left out
    rows_without_label: list[str]
    repeated: list[str] = field(default_factory=list)  # structures with several rows
    formulas: list[str] = field(default_factory=list)  # rows that are kept with only a formula
    id_columns: list[str] = field(default_factory=list, compare=False)
    units: dict[str, str] = field(default_factory=dict, compare=False)  # of each attached column

    def __str__(self) -> str:
        total = self.n_matched + len(self.structures_without_row)
        lines = [f"{self.n_matched:,} of {total:,} structures matched a row of the table"]
        if self.id_columns:
            lines[0] += f", by its column {' or '.join(map(repr, self.id_columns))}"
        for what, names in (
            ("structures with several rows, each of which is used", self.repeated),
            ("rows with only a formula, which are used too", self.formulas),
            ("structures without a row", self.structures_without_row),
            ("rows without a structure", self.rows_without_structure),
            ("rows without a label", self.rows_without_label),
        ):
            if names:
                more = f" and {len(names) - NAMES_SHOWN:,} more" * (len(names) > NAMES_SHOWN)
                lines.append(f"{what} ({len(names):,}): {', '.join(names[:NAMES_SHOWN])}{more}")
        lost = {strip_suffixes(name) for name in self.rows_without_structure}
        if shared := [id_ for id_ in self.structures_without_row if _after_folders(id_) in lost]:
            lines.append(f"a name that several files share needs its folder, as in {shared[0]}")
        return "\n".join(lines)


def _after_folders(id_: str) -> str | None:
    return id_.rpartition("/")[2] if "/" in id_ else None
