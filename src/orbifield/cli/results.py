"""Write a result that is a table with a structure for each row."""

from pathlib import Path
from typing import Any

import numpy as np

from orbifield.cli.display.console import counted, show
from orbifield.cli.outputs import check_outputs
from orbifield.structures import Structures, write
from orbifield.workflows.writers.structure_folder import write_folder
from orbifield.workflows.writers.tables import is_table_name, write_table


def check_results(inputs: list[Any], output: str | None, own_key: str, **others: Any) -> None:
    """`check_outputs`, where the suffix of `-o` chooses between the table and the cells."""
    option = "table" if output and is_table_name(output) else "cells"
    check_outputs(inputs, own_key=own_key, **{option: output}, **others)


def write_results(
    table: Any, cells: Structures, output: Any, folder: Path | None, form: str = "symmetric"
) -> None:
    """`table` is a DataFrame. `form` is that of the files in the folder."""
    written = []
    if folder:
        names = write_folder(cells, folder, form)
        table = table.assign(file=np.array(names, object))
        if count := len(names) - names.count(None):
            written.append(f"{counted(count, 'structure')} to {folder}")
    if output and is_table_name(output):
        write_table(table, output)
        written.insert(0, f"{counted(len(table), 'row')} to {output}")
    elif output and len(cells := cells[~cells.is_formula]):
        write(cells, output, symmetry=True)
        written.insert(0, f"{counted(len(cells), 'structure')} to {output}")
    elif output:
        show(f"\nThere is no structure to write to {output}")
    if written:
        show("\n" + "\n".join(f"Wrote {what}" for what in written))
