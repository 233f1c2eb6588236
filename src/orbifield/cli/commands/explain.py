"""`orbifield explain`: a model's predictions, a model as a whole, or a target's rules."""

from typing import Annotated, Any

from typer import BadParameter, Context, Option

from orbifield.cli import options as o
from orbifield.cli.display import explanations
from orbifield.cli.failures import Failures, stopping_or_skipping
from orbifield.cli.reports import check_report, write_report


def explain(
    context: Context,
    files: o.Files,
    model: Annotated[str | None, Option(metavar="PATH|NAME", help=o.MODEL_HELP)] = None,
    target: Annotated[str | None, Option(metavar="KEY", help=o.TARGET_HELP)] = None,
    report: o.Report = None,
    labels: o.Labels = None,
    task: o.Task = None,
    elements: o.Elements = None,
    absolute: o.Absolute = False,
    unit: o.Unit = "",
    skip_bad: o.SkipBad = False,
    accept: o.Accept = None,
    jobs: o.Jobs = None,
) -> None:
    """Say why a model predicts what it does, or which rules a property follows.

    \b
    --model           each prediction, split into physical groups of features
    --target          the rules of small trees on the orbital-field matrix
    --model --target  the importance of each group on these labelled rows

    \b
    Examples:
      orbifield explain examples/SmCo5.cif --model site-moment
      orbifield explain examples/ --labels examples/labels.csv --target melting_point
    """
    from orbifield.explain.importance.permutation import group_importance
    from orbifield.explain.predictions import explain_predictions
    from orbifield.explain.target import explain_target
    from orbifield.learning.model.model import load
    from orbifield.structures import read
    from orbifield.workflows.labelled import read_labelled

    if model is None and target is None:
        raise BadParameter("give --model, --target, or both")
    if target is None and (labels or elements or absolute):
        raise BadParameter("--labels, --elements and --absolute describe a --target")
    if model is not None and (task or unit):
        raise BadParameter("a model has its own task and unit, so leave out --task and --unit")
    check_report(report, None, files, labels, model)
    loaded = None if model is None else load(model)
    if target is None:
        assert loaded is not None
        failures = Failures("Skipped" if skip_bad else "Failed")
        common: dict[str, Any] = {"on_failure": failures.add, "n_jobs": jobs or -1}
        found = explain_predictions(loaded, read(files, accept=accept, **common), **common)
        explanations.show_explanations(found)
        if report and found:
            write_report(found, report, context, failures.found, jobs)
        if not (skip_bad and found):
            failures.exit_if_any(some_are_done=bool(found))
        return
    with stopping_or_skipping(skip_bad, jobs) as (common, skipped):
        task = "classification" if loaded and loaded.target.classes else task
        structures = read_labelled(files, target, labels, task=task, accept=accept, **common)
        common |= {"elements": elements, "absolute": absolute}
        if loaded:
            result = group_importance(loaded, structures, target, **common)
            explanations.show_importance(result, loaded.name)
        else:
            result = explain_target(structures, target, task=task, unit=unit, **common)
            explanations.show_rules(result, target)
    if report and len(result):
        write_report(result, report, context, skipped, jobs)
