"""The command `phases`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from orbifield.cli import options as o
from orbifield.cli.reports import write_report


def phases(
    context: Context,
    systems: Annotated[
        list[str],
        Argument(metavar="SYSTEM...", help="As Y-Fe-B, or Y,La-Fe,Co-B for each such system."),
    ],
    reference: Annotated[
        Path | None,
        Option(metavar="FILE", help="Known phases. The proposed ones are then what they may lack."),
    ] = None,
    output: o.TableOrCells = None,
    structures: Annotated[
        Path | None, Option(metavar="DIR", help="Write a CIF for each phase.")
    ] = None,
    report: o.Report = None,
    jobs: o.Jobs = None,
) -> None:
    """Find the stable phases of two to four elements.

    \b
    Examples:
      orbifield phases Y-Fe-B --report Y-Fe-B.html
      orbifield phases Y,La,Ce-Fe,Co-B,N -o phases.extxyz
    """
    from orbifield.cli.display.phases import show_phases
    from orbifield.cli.first_run import compiling_ahead
    from orbifield.cli.results import check_results, write_results
    from orbifield.workflows import phases as workflow

    check_results([reference], output, "p_stable", structures=structures, report=report)
    n_jobs = jobs or -1
    with compiling_ahead(n_jobs):
        found = workflow.phases(systems, reference=reference, n_jobs=n_jobs)
    show_phases(found)
    write_results(found.table, found.structures, output, structures)
    if report:
        write_report(found, report, context, [], jobs)
