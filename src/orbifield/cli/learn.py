"""The commands that learn: `train` and `evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Context, Option

import orbifield as of
from orbifield._files import check_output, refuse_overwriting
from orbifield.cli import options as o
from orbifield.cli.console import say, show, show_table
from orbifield.cli.reports import check_report, command_line


def train(
    context: Context,
    files: o.Files,
    target: o.Target,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    recipe: Annotated[
        str, Option(metavar="NAME", callback=o.check_recipes, help=", ".join(o.RECIPES))
    ] = "auto",
    report: o.Report = None,
    labels: o.Labels = None,
    task: o.Task = None,
    elements: o.Elements = None,
    absolute: o.Absolute = False,
    unit: o.Unit = "",
    group_by: o.GroupBy = None,
    examples: Annotated[
        bool, Option(help="Whether the model may hold its training rows and labels.")
    ] = True,
    skip_bad: o.SkipBad = False,
    seed: o.Seed = 0,
    jobs: o.Jobs = None,
) -> None:
    """Learn a property, print its cross-validated error, and save the model.

    \b
    Example:
      orbifield train examples/ --labels examples/labels.csv --target melting_point -o tm.orbi
    """
    check_output(output)
    _spare_inputs(output, files, labels)
    check_report(report, output)
    skipped: list[Any] = []
    reading = labelled(files, target, labels, task, skip_bad, jobs, group_by, skipped=skipped)
    with reading as (structures, common):
        model = of.train(
            structures,
            target,
            recipe,
            elements=elements,
            absolute=absolute,
            unit=unit,
            group_by=group_by,
            keep_examples=examples,
            seed=seed,
            **common,
        )
    model.save(output)
    show_evaluation(model.validation)
    if scale := str(model.predictor.scaling):
        show(f"The target was learned {scale}.")
    show(f"\nSaved {output}")
    if report:
        _write_report(model, report, context, skipped, jobs)


def evaluate(
    context: Context,
    files: o.Files,
    target: o.Target,
    recipe: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            callback=o.check_recipes,
            help=f"Repeat it to compare: {', '.join(o.RECIPES)}",
        ),
    ] = None,
    output: o.Output = None,
    report: o.Report = None,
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
    from orbifield.workflows.tables import write_table

    if sum(option is not None for option in (folds, splits or test_size, fold_key)) > 1:
        raise BadParameter("give only one of --folds, --splits and --fold-key")
    if output:
        check_output(output, (".csv", ".parquet", ".json"))
        _spare_inputs(output, files, labels)
    check_report(report, output)
    skipped: list[Any] = []
    keys = group_by, fold_key
    reading = labelled(files, target, labels, task, skip_bad, jobs, *keys, skipped=skipped)
    with connect(scheduler) as client, reading as (structures, common):
        if report:
            from orbifield.workflows.reporting import can_afford_intervals

            n_splits = folds or splits or (1 if test_size else None)
            common["calibrate"] = can_afford_intervals(structures, target, n_splits, fold_key)
        evaluation = of.evaluate(
            structures,
            target,
            recipe or "auto",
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
    show_evaluation(evaluation)
    if report:
        _write_report(evaluation, report, context, skipped, jobs)


def _spare_inputs(output: Path | str, files: list[Path], labels: Path | None) -> None:
    from orbifield.structures import list_files

    refuse_overwriting(output, lambda: [*list_files(files), *filter(None, [labels])])


def _write_report(
    result: Any, report: Path, context: Context, skipped: list[Any], jobs: int | None
) -> None:
    command = command_line(context)
    of.write_report(result, report, command=command, failures=skipped, n_jobs=jobs or -1)
    show(f"\nWrote {report}")


@contextmanager
def labelled(
    files: list[Path],
    target: str,
    labels: Path | None,
    task: str | None,
    skip_bad: bool,
    jobs: int | None,
    *keys: str | None,
    skipped: list[Any] | None = None,
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The structures to learn from, and the arguments that `train` and `evaluate` share."""
    from orbifield.workflows.labelled import read_labelled

    def skip(failure: Any) -> None:
        say(f"Skipped: {failure}")
        if skipped is not None:
            skipped.append(failure)

    common: dict[str, Any] = {"on_failure": skip if skip_bad else None, "n_jobs": jobs or -1}
    columns = [key for key in keys if key not in (None, "formula", "system", "prototype", "none")]
    try:
        structures = read_labelled(
            files, target, labels, keys=columns, as_classes=task == "classification", **common
        )
        yield structures, common | {"task": task and str(task)}
    except of.StructureError as error:
        for failure in error.failures:
            say(f"Failed: {failure}")
        hint = "" if skip_bad else " Mend them, or leave them out with --skip-bad"
        raise of.OrbifieldError(
            f"{len(error.failures):,} of the inputs cannot be used.{hint}"
        ) from None


def show_evaluation(evaluation: Any) -> None:
    dataset, scores = evaluation.dataset, evaluation.scores
    if dataset.n_unlabelled:
        say(f"Left out {dataset.n_unlabelled:,} {dataset.row_name} with no label")
    show(f"{evaluation.heading}\n")
    show_table(scores.drop(columns="median_mae", errors="ignore").to_dict("list"))
    if dataset.target.classes:
        show("\nbaseline_accuracy is that of always naming the commonest class.")
        for recipe in scores.recipe:
            confusion = evaluation.confusion(recipe)
            show(f"\nConfusion matrix of {recipe}, over all splits (columns are predictions)")
            show_table({"true class": list(confusion.index)} | confusion.to_dict("list"))
    else:
        show(
            f"\nbaseline_mae is the error of always predicting the mean; "
            f"the median gives {scores.median_mae[0]:.4g}."
        )
        if "coverage" in scores:
            show("coverage is the share of true values inside the 90% interval.")
