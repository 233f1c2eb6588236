"""Formulas as papers print them, read into batches.

`plain` reads the usual ones at once. Any other is cleaned by `spelling`, taken apart by `grammar`,
and given its amounts by `mixtures` and `brackets`.
"""

from orbifield.structures.formulas.parsing import formula_rows, parse_formulas, read_formulas
from orbifield.structures.formulas.percentages import Amounts

__all__ = ["Amounts", "formula_rows", "parse_formulas", "read_formulas"]
