"""The command `screen`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Context, Option

from orbifield.cli import options as o
from orbifield.cli.failures import Failures
from orbifield.cli.outputs import check_outputs
from orbifield.cli.reports import write_report
from orbifield.errors import OrbifieldError

MODEL = (
    "A model file, a bundled model's name, price, supply-risk, density, fraction:Co, symmetry or "
    "charge-balanced. M:NAME picks one of several targets, or a class."
)


class StructureFormat(StrEnum):
    cif = "cif"
    poscar = "poscar"


def screen(
    context: Context,
    files: o.Files,
    maximize: Annotated[
        list[str] | None, Option("--maximize", "--maximise", metavar="M", help=MODEL)
    ] = None,
    minimize: Annotated[
        list[str] | None,
        Option("--minimize", "--minimise", metavar="M", help="Several aims give Pareto fronts."),
    ] = None,
    require: Annotated[
        list[str] | None,
        Option(metavar='"M<X"', help='In quotes: "M<0.05", "M>=1", "1<M<2" or "M=CLASS".'),
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(
            metavar="ELEMENTS", help="Leave out elements and families, as in Pb,toxic,rare-earths."
        ),
    ] = None,
    top: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The list's length. [default: 100, or 10 to explore]"),
    ] = None,
    explore: Annotated[
        bool,
        Option("--explore", help="Choose what to measure next: promising, uncertain and varied."),
    ] = False,
    reference: o.Reference = None,
    inputs: o.InputValues = None,
    output: o.Output = None,
    structures: Annotated[
        Path | None,
        Option(metavar="DIR", help="Write the list's structures, ordered and ready for DFT."),
    ] = None,
    structure_format: Annotated[
        StructureFormat | None, Option(case_sensitive=False, help="[default: cif]")
    ] = None,
    report: o.Report = None,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Rank candidates by what models predict, under requirements.

    \b
    Examples:
      orbifield screen new.extxyz --require "stability<0.05" --maximize magnetization --top 10
      orbifield screen formulas.csv --maximize tc.orbi --explore -o next.csv
    """
    if not (maximize or minimize or require or without):
        raise BadParameter("give --maximize, --minimize or --require")
    if structure_format and not structures:
        raise BadParameter("--structure-format needs --structures")
    from orbifield._cluster import connect
    from orbifield.cli.display.screenings import show_screening
    from orbifield.cli.results import write_results
    from orbifield.discover.ranking.criteria import parse_criteria
    from orbifield.workflows.screening import Source, run_screen

    criteria = parse_criteria(
        maximize, minimize, require, reference, o.parse_input_values(inputs), without
    )
    check_outputs(
        [*files, reference, *criteria.files], table=output, report=report, structures=structures
    )
    failures = Failures()
    with connect(scheduler) as client:
        source = Source.of(
            files, accept, jobs or -1, client, formula_column=formula_column, amounts=amounts
        )
        found = run_screen(source, criteria, top, explore, not report, failures.add)
    if failures.found and not len(found.sample):
        raise OrbifieldError("no candidate could be used, so nothing was written")
    show_screening(found, is_written=bool(output))
    write_results(found.table, found.structures, output, structures, structure_format or "cif")
    if report:
        write_report(found, report, context, failures.found, jobs)
    failures.exit_if_any(some_are_done=True)
