"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option
from typer.core import TyperCommand

from orbifield.errors import OrbifieldError, check_choice
from orbifield.learning.recipes import RECIPES

MOST_STEPS = 10_000


class OneTarget(TyperCommand):
    """Refuses a second --target or --model where it would replace the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if (
                option.name in ("target", "model")
                and not option.multiple
                and given.count(option) > 1
            ):
                raise BadParameter(
                    f"give one --{option.name}, and run the command again for another"
                )
        return super().parse_args(ctx, args)


def check_recipes(names: str | list[str] | None) -> str | list[str]:
    for name in [names] if isinstance(names, str) else names or []:
        _check_usage("recipe", name, RECIPES)
    return names or []


def parse_input_values(options: list[str] | None) -> dict[str, list[Any]]:
    """`NAME=A,B` and `NAME=FIRST:LAST:STEP`, by name."""
    found: dict[str, list[Any]] = {}
    for option in options or []:
        name, _, text = option.partition("=")
        if not text:
            raise BadParameter(f"--input takes values here, as in --input {name}=300,400")
        for item in text.split(","):
            found.setdefault(name.strip(), []).extend(_spell_out(item))
    return found


def _spell_out(item: str) -> list[Any]:
    try:
        first, last, step = map(float, item.split(":"))
    except ValueError:
        return [item]
    if not (step and 0 <= (last - first) / step < MOST_STEPS):
        raise BadParameter(f"{item} must go from first to last in under {MOST_STEPS:,} steps")
    return [float(f"{first + i * step:.12g}") for i in range(int((last - first) / step + 1e-9) + 1)]


def _check_task(name: str | None) -> str | None:
    if name is not None:
        _check_usage("task", name, ("regression", "classification"))
    return name


def _parse_amounts(text: str) -> str:
    _check_usage("value", unit := text.lower().rstrip(".%"), ("at", "wt"))
    return unit


def _check_accept(texts: list[str] | None) -> list[str]:
    for word in " ".join(texts or []).replace(",", " ").split():
        _check_usage("value", word, ("incomplete", "unconverged"))
    return texts or []


def _check_usage(what: str, name: str, choices: tuple[str, ...]) -> None:
    try:
        check_choice(what, name, choices)
    except OrbifieldError as error:
        raise BadParameter(str(error)) from None


Files = Annotated[
    list[str],
    Argument(metavar="FILE...", help="Structure files, folders, tables, or formulas."),
]
Accept = Annotated[
    list[str] | None,
    Option(
        metavar="incomplete|unconverged",
        callback=_check_accept,
        help="Use cells that lack atoms, or runs that did not converge, as they are.",
    ),
]
FormulaColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of a table that holds the formulas.")
]
Amounts = Annotated[
    Any,
    Option(
        metavar="at|wt",
        parser=_parse_amounts,
        help="Whether a table's percentages are atomic or by weight, where it does not say.",
    ),
]
TableOrCells = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="OUT",
        help="Write the table (.csv, .xlsx, .parquet, .json) or the cells (.cif, .extxyz).",
    ),
]
Output = Annotated[
    str | None,
    Option(
        "--output", "-o", metavar="OUT", help="Write the table as .csv, .xlsx, .parquet or .json."
    ),
]
Report = Annotated[
    Path | None, Option(metavar="R.html", help="Write a self-contained page of plots.")
]
Reference = Annotated[
    Path | None,
    Option(
        metavar="TABLE",
        help="Known phases with their formation_energy in eV/atom, for an exact hull in stability.",
    ),
]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", min=1, metavar="N", help="Threads. [default: all cores]")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]
Seed = Annotated[int, Option(min=0, metavar="N", help="For splits and all else that is random.")]

MODEL_HELP = "A model file, or a bundled model such as stability, band-gap or magnetic-order."
TARGET_HELP = "A key of the structures, a per-atom array, or a column of --labels."
Targets = Annotated[
    list[str], Option("--target", metavar="KEY", help=f"{TARGET_HELP} Repeat it for several.")
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input",
        metavar="COLUMN",
        help="A number or category that the target depends on, such as a temperature. Repeatable.",
    ),
]
InputValues = Annotated[
    list[str] | None,
    Option(
        "--input",
        metavar="NAME=VALUES",
        help="Predict at these values of an input: temperature=300,450 or temperature=300:800:50.",
    ),
]
Predictions = Annotated[
    str | None,
    Option(metavar="P.csv", help="Write each row's held-out prediction, interval and fold."),
]
Labels = Annotated[
    Path | None,
    Option(metavar="TABLE", help="A table whose rows name structures by id or file name."),
]
Task = Annotated[
    str | None,
    Option(
        metavar="regression|classification",
        callback=_check_task,
        help="By default, text and 0/1 are classes.",
    ),
]
Elements = Annotated[
    str | None,
    Option(metavar="LIST", help="The sites of a site target: Fe,Co or transition-metals."),
]
Absolute = Annotated[bool, Option("--absolute", help="Learn the size of a signed or vector value.")]
Unit = Annotated[str, Option(metavar="TEXT", help="The target's unit, for tables and plots.")]
GroupBy = Annotated[
    str | None,
    Option(
        metavar="formula|system|prototype|none|KEY",
        help="What stays on one side of a split. By default, a structure's sites and near copies.",
    ),
]
SkipBad = Annotated[
    bool,
    Option("--skip-bad", help="Leave out files and structures that fail, instead of stopping."),
]
