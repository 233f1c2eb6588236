"""The command `propose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orbifield.cli import options as o
from orbifield.cli.display.console import counted, show
from orbifield.cli.failures import Failures
from orbifield.cli.outputs import check_outputs
from orbifield.errors import OrbifieldError


def propose(
    formulas: Annotated[
        list[str],
        Argument(metavar="FORMULA|TABLE...", help="Formulas, tables of them, or structure files."),
    ],
    top: Annotated[
        int, Option(min=1, max=100, metavar="N", help="Structures for each formula.")
    ] = 5,
    space_group: Annotated[
        int | None, Option(min=1, max=230, metavar="N", help="Only this space group.")
    ] = None,
    reference: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Known phases: their structures are templates, and their formation_energy gives "
            "an exact hull.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="Write the table (.csv, .xlsx, .parquet, .json) or the cells (.cif, .extxyz).",
        ),
    ] = None,
    structures: Annotated[
        Path | None, Option(metavar="DIR", help="Write a CIF for each structure.")
    ] = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    jobs: o.Jobs = None,
) -> None:
    """Propose the likeliest crystal structures of formulas.

    \b
    Examples:
      orbifield propose Sr2FeMoO6 La0.7Sr0.3MnO3 --structures cells/
      orbifield propose formulas.csv --top 1 -o cells.extxyz
    """
    import numpy as np

    from orbifield.cli.display.proposals import show_proposals
    from orbifield.structures import read, write
    from orbifield.workflows import proposing
    from orbifield.workflows.writers.structure_folder import write_folder
    from orbifield.workflows.writers.tables import as_table, is_table_name, write_table

    is_table = bool(output) and is_table_name(output or "")
    check_outputs(
        [*formulas, reference],
        table=output if is_table else None,
        cells=None if is_table else output,
        structures=structures,
        own_key="probability",
    )
    failures, n_jobs = Failures(), jobs or -1
    rows = read(
        formulas,
        formula_column=formula_column,
        amounts=amounts,
        on_failure=failures.add,
        n_jobs=n_jobs,
    )
    found = proposing.propose(
        rows,
        top,
        space_group=space_group,
        reference=reference,
        on_failure=failures.add,
        n_jobs=n_jobs,
    )
    if not len(found):
        raise OrbifieldError("no formula got a structure, so nothing was written")
    show_proposals(found, is_written=bool(output))
    written, table = [], {"id": found.ids, **found.info}
    if structures:
        table["file"] = np.array(write_folder(found, structures, "symmetric"), object)
        written.append(f"{counted(len(found), 'structure')} to {structures}")
    if output and is_table:
        write_table(as_table(table), output)
    elif output:
        write(found, output, symmetry=True)
    if output:
        written.insert(0, f"{counted(len(found), 'row' if is_table else 'structure')} to {output}")
    if written:
        show("\n" + "\n".join(f"Wrote {what}" for what in written))
    failures.exit_if_any(some_are_done=True)
