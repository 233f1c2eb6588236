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
    inputs: Annotated[
        list[str] | None,
        Option(
            "--input",
            metavar="NAME[=VALUES]",
            help="With --model, values of an input, as for predict. With --target, a column.",
        ),
    ] = None,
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
    --model           each prediction, split into physical groups, or a formula's elements
    --target          the rules of small trees on the orbital-field matrix, or on formulas
    --model --target  the importance of each group on these labelled rows

    \b
    Examples:
      orbifield explain examples/SmCo5.cif --model site-moment
      orbifield explain examples/ --labels examples/labels.csv --target melting_point
    """
    from orbifield.explain.importance.permutation import group_importance
    from orbifield.explain.predictions import explain_predictions
    from orbifield.explain.target import explain_target
    from orbifield.learning.model.model import as_model, load
    from orbifield.structures import read
    from orbifield.workflows.labelled import read_labelled

    if model is None and target is None:
        raise BadParameter("give --model, --target, or both")
    if target is None and (labels or elements or absolute):
        raise BadParameter("--labels, --elements and --absolute describe a --target")
    if model is not None and (task or unit):
        raise BadParameter("a model has its own task and unit, so leave out --task and --unit")
    if model is not None and target is not None and inputs:
        raise BadParameter("with --model and --target, the inputs come from the labelled rows")
    check_report(report, None, files, labels, model)
    loaded = None if model is None else load(model)
    if target is None:
        assert loaded is not None
        failures = Failures("Skipped" if skip_bad else "Failed")
        common: dict[str, Any] = {"on_failure": failures.add, "n_jobs": jobs or -1}
        values, structures = o.parse_input_values(inputs), read(files, accept=accept, **common)
        found = explain_predictions(loaded, structures, inputs=values, **common)
        explanations.show_explanations(found)
        if report and found:
            write_report(found, report, context, failures.found, jobs)
        if not (skip_bad and found):
            failures.exit_if_any(some_are_done=bool(found))
        return
    with stopping_or_skipping(skip_bad, jobs) as (common, skipped):
        if loaded:
            loaded = as_model(loaded, target)
            task = "classification" if loaded.target.classes else task
            inputs = [each.name for each in loaded.inputs]
        structures = read_labelled(
            files, target, labels, inputs=inputs or (), task=task, accept=accept, **common
        )
        common |= {"elements": elements, "absolute": absolute}
        if loaded:
            result = group_importance(loaded, structures, target, **common)
            explanations.show_importance(result, loaded.name)
        else:
            common |= {"inputs": inputs or (), "task": task, "unit": unit}
            result = explain_target(structures, target, **common)
            explanations.show_rules(result, target)
    if report and len(result):
        write_report(result, report, context, skipped, jobs, loaded)
