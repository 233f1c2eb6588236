"""The commands that learn: `train` and `evaluate`."""

from typing import Annotated, Any

from typer import BadParameter, Context, Option

from orbifield.cli import options as o
from orbifield.cli.display.console import show
from orbifield.cli.display.scores import show_evaluations
from orbifield.cli.failures import stopping_or_skipping
from orbifield.cli.outputs import check_outputs
from orbifield.cli.reports import write_report


def train(
    context: Context,
    files: o.Files,
    targets: o.Targets,
    output: Annotated[
        str, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    recipe: Annotated[
        str, Option(metavar="NAME", callback=o.check_recipes, help=", ".join(o.RECIPES))
    ] = "auto",
    inputs: o.Inputs = None,
    report: o.Report = None,
    predictions: o.Predictions = None,
    labels: o.Labels = None,
    task: o.Task = None,
    elements: o.Elements = None,
    absolute: o.Absolute = False,
    unit: o.Unit = "",
    group_by: o.GroupBy = None,
    examples: Annotated[
        bool | None,
        Option(
            "--keep-examples/--no-examples",
            "--examples",
            help="Save the training ids, labels and structures too; or, stricter than the "
            "default, not even their features.",
        ),
    ] = None,
    skip_bad: o.SkipBad = False,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Learn a property, print its held-out error, and save the model.

    \b
    Examples:
      orbifield train examples/ --labels examples/labels.csv --target melting_point -o tm.orbi
      orbifield train table.xlsx --target ZT --input temperature -o zt.orbi --report zt.html
    """
    from orbifield.learning.model.model import describe_saved
    from orbifield.workflows.learning import train_files

    check_outputs([*files, labels], model=output, report=report, predictions=predictions)
    with stopping_or_skipping(skip_bad, jobs) as (common, skipped):
        model = train_files(
            files,
            targets,
            recipe,
            output,
            labels=labels,
            accept=accept,
            formula_column=formula_column,
            amounts=amounts,
            inputs=inputs or (),
            task=task,
            elements=elements,
            absolute=absolute,
            unit=unit,
            group_by=group_by,
            keep_examples=examples,
            hold_out_all=bool(predictions),
            seed=seed,
            **common,
        )
    show_evaluations(model.validation, model.models)
    show(f"\nSaved {output}\n{describe_saved(model)}".rstrip())
    _write_predictions(model.validation, predictions)
    if report:
        write_report(model, report, context, skipped, jobs)


def evaluate(
    context: Context,
    files: o.Files,
    targets: o.Targets,
    recipe: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            callback=o.check_recipes,
            help=f"Repeat it to compare: {', '.join(o.RECIPES)}",
        ),
    ] = None,
    output: o.Output = None,
    inputs: o.Inputs = None,
    report: o.Report = None,
    predictions: o.Predictions = None,
    folds: Annotated[
        int | None, Option(min=2, metavar="N", help="Cross-validate. [default: 10]")
    ] = None,
    splits: Annotated[
        int | None, Option(min=1, metavar="N", help="Use N random, stratified splits.")
    ] = None,
    test_size: Annotated[
        float | None,
        Option(min=0, max=1, metavar="SHARE", help="What each of those holds out. [default: 0.3]"),
    ] = None,
    fold_key: Annotated[
        str | None, Option(metavar="KEY", help="Take each structure's fold from this key.")
    ] = None,
    group_by: o.GroupBy = None,
    labels: o.Labels = None,
    task: o.Task = None,
    elements: o.Elements = None,
    absolute: o.Absolute = False,
    unit: o.Unit = "",
    skip_bad: o.SkipBad = False,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Score recipes on held-out rows, all on the same splits.

    \b
    Example:
      orbifield evaluate examples/ --labels examples/labels.csv --target melting_point \\
        --recipe auto --recipe ofm-krr --folds 5
    """
    from orbifield._cluster import connect
    from orbifield.workflows.learning import evaluate_files
    from orbifield.workflows.writers.tables import write_table

    if sum(option is not None for option in (folds, splits or test_size, fold_key)) > 1:
        raise BadParameter("give only one of --folds, --splits and --fold-key")
    check_outputs([*files, labels], table=output, report=report, predictions=predictions)
    with connect(scheduler) as client, stopping_or_skipping(skip_bad, jobs) as (common, skipped):
        if predictions:
            common["calibrate"] = True
        evaluation = evaluate_files(
            files,
            targets,
            recipe or ["auto"],
            labels=labels,
            accept=accept,
            formula_column=formula_column,
            amounts=amounts,
            wants_intervals=bool(report),
            inputs=inputs or (),
            task=task,
            folds=folds,
            splits=splits,
            test_size=test_size,
            fold_key=fold_key,
            group_by=group_by,
            elements=elements,
            absolute=absolute,
            unit=unit,
            seed=seed,
            client=client,
            **common,
        )
    if output:
        write_table(evaluation.scores, output)
    show_evaluations(evaluation)
    if output:
        show(f"\nWrote {output}")
    _write_predictions(evaluation, predictions)
    if report:
        write_report(evaluation, report, context, skipped, jobs)


def _write_predictions(evaluation: Any, path: str | None) -> None:
    from orbifield.workflows.labelled import write_held_out

    if path:
        write_held_out(evaluation, path)
        show(f"Wrote {path}")
