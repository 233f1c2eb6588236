"""The command `substitute`."""

from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from orbifield.cli import options as o
from orbifield.cli.display.console import counted, show, show_table
from orbifield.cli.failures import stopping_or_skipping

ROWS_SHOWN = 10


def substitute(
    parents: Annotated[
        list[str],
        Argument(metavar="PARENT...", help="Structure files, folders, tables, or formulas."),
    ],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="Write .extxyz or .cif, compressed or not; formulas go to a table such as .csv.",
        ),
    ],
    replace: Annotated[
        list[str] | None,
        Option(
            metavar="OLD=NEW,...",
            help="Elements, families such as rare-earths, or a site such as Co@2c; NEW may be "
            "vacancy. Several combine, and each is also left out.",
        ),
    ] = None,
    fraction: Annotated[
        list[str] | None,
        Option(metavar="LIST", help="How much to replace or fill: 0.25,1/3,1. [default: 1]"),
    ] = None,
    insert: Annotated[
        list[str] | None, Option(metavar="LIST", help="Elements to put in the largest holes.")
    ] = None,
    holes: Annotated[
        int, Option(min=1, metavar="N", help="Try each of the N largest kinds of hole.")
    ] = 1,
    orderings: Annotated[
        bool,
        Option("--orderings", help="Give the distinct orderings, not partial occupancies."),
    ] = False,
    max_cells: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Orderings in supercells of up to N primitive cells. [default: the fewest]",
        ),
    ] = None,
    keep_volume: Annotated[
        bool, Option("--keep-volume", help="Do not scale to the predicted volume.")
    ] = False,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    skip_bad: o.SkipBad = False,
    jobs: o.Jobs = None,
) -> None:
    """Make candidates from known crystals, by replacing or inserting elements.

    \b
    Examples:
      orbifield substitute examples/SmCo5.cif --replace Sm=Y,Ce --fraction 0.5,1 -o new.extxyz
      orbifield substitute examples/SmCo5.cif --replace Co=Fe --fraction 0.4 --orderings -o new.cif
      orbifield substitute examples/Ni.cif --insert C,N -o new.cif
    """
    if not (replace or insert or orderings or max_cells):
        raise BadParameter("give --replace, --insert or --orderings")
    from orbifield.structures.building import concatenate
    from orbifield.workflows.substituting import describe, substitute_files

    first: list[Any] = []

    def keep_first(batch: Any) -> None:
        if room := ROWS_SHOWN - sum(map(len, first)):
            first.append(batch[:room])

    with stopping_or_skipping(skip_bad, jobs) as (shared, _):
        count = substitute_files(
            parents,
            output,
            replace,
            fraction=fraction or 1,
            insert=insert,
            holes=holes,
            orderings=orderings,
            max_cells=max_cells,
            keep_volume=keep_volume,
            accept=accept,
            formula_column=formula_column,
            amounts=amounts,
            on_batch=keep_first,
            **shared,
        )
    show_table({key: column.tolist() for key, column in describe(concatenate(first)).items()})
    show(f"\nWrote {counted(count, 'candidate')} to {output}")
