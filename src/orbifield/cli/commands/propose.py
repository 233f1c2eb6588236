"""The command `propose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from orbifield.cli import options as o
from orbifield.cli.failures import Failures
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
    output: o.TableOrCells = None,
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
    import pandas as pd

    from orbifield.cli.display.proposals import show_proposals
    from orbifield.cli.first_run import compiling_ahead
    from orbifield.cli.results import check_results, write_results
    from orbifield.structures import read
    from orbifield.workflows import proposing

    check_results([*formulas, reference], output, "probability", structures=structures)
    failures, n_jobs = Failures(), jobs or -1
    rows = read(
        formulas,
        formula_column=formula_column,
        amounts=amounts,
        on_failure=failures.add,
        n_jobs=n_jobs,
    )
    with compiling_ahead(n_jobs):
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
    write_results(pd.DataFrame({"id": found.ids, **found.info}), found, output, structures)
    failures.exit_if_any(some_are_done=True)
