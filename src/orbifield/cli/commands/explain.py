"""`orbifield explain`: a model's predictions, a model as a whole, or a target's rules."""

import os
from typing import Annotated, Any

from typer import BadParameter, Context, Option

from orbifield.cli import options as o
from orbifield.cli.failures import Failures, stopping_or_skipping
from orbifield.cli.outputs import check_outputs
from orbifield.cli.reports import write_report
from orbifield.errors import OrbifieldError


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
    against: Annotated[
        str | None,
        Option(
            metavar="FILE|NAME",
            help="What to compare each prediction with: a structure, or an id or formula. "
            "By default, the nearest known compound, or the other sites of an element.",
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
    --model           each prediction: its bonds or elements, what sets it apart, and what-ifs
    --target          the rules of small trees, and the lengths and counts that the labels follow
    --model --target  the groups, bonds and quantities that matter on these labelled rows

    \b
    Examples:
      orbifield explain examples/SmCo5.cif --model site-moment
      orbifield explain examples/UN.cif --model formation-energy --against examples/UO2.cif
      orbifield explain examples/ --labels examples/labels.csv --target melting_point
    """
    from orbifield.cli.display import explanations
    from orbifield.explain.importance.permutation import group_importance
    from orbifield.explain.overview.whole import survey_labels
    from orbifield.explain.predictions import explain_predictions
    from orbifield.explain.target import find_rules, is_by_elements, read_cases
    from orbifield.properties.catalogue import as_model, load
    from orbifield.structures import read
    from orbifield.structures.building import concatenate
    from orbifield.workflows.labelled import read_labelled

    if model is None and target is None:
        raise BadParameter("give --model, --target, or both")
    if target is None and (labels or elements or absolute):
        raise BadParameter("--labels, --elements and --absolute describe a --target")
    if model is not None and (task or unit):
        raise BadParameter("a model has its own task and unit, so leave out --task and --unit")
    if model is not None and target is not None and inputs:
        raise BadParameter("with --model and --target, the inputs come from the labelled rows")
    if against is not None and target is not None:
        raise BadParameter("--against compares predictions, so leave out --target")
    check_outputs([*files, labels, model, against], report=report)
    loaded = None if model is None else load(model)
    if target is None:
        assert loaded is not None
        failures = Failures("Skipped" if skip_bad else "Failed")
        common: dict[str, Any] = {"on_failure": failures.add, "n_jobs": jobs or -1}
        values, structures = o.parse_input_values(inputs), read(files, accept=accept, **common)
        is_file = against is not None and os.path.exists(against)
        rival = read(str(against), accept=accept) if is_file else against
        found = explain_predictions(loaded, structures, against=rival, inputs=values, **common)
        explanations.show_explanations(found)
        overviews = []
        if len(found) > explanations.MOST_IN_FULL and len(loaded.models) == 1:
            overviews = _overview(loaded, concatenate([each.structure for each in found]), jobs)
        for overview in overviews:
            explanations.show_overview(overview)
        if report and found:
            write_report([*found, *overviews], report, context, failures.found, jobs)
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
        sites: dict[str, Any] = {"elements": elements, "absolute": absolute}
        results: list[Any]
        if loaded:
            importance = group_importance(loaded, structures, target, **common, **sites)
            explanations.show_importance(importance, loaded.declaration.caption)
            results = [importance] * bool(len(importance))
            overviews = _overview(loaded, structures, jobs, target=target, **sites)
        else:
            cases = read_cases(
                structures, target, inputs or (), task=task, unit=unit, **common, **sites
            )
            results = find_rules(cases, jobs or -1)
            explanations.show_rules(results, target)
            overviews = [] if is_by_elements(cases) else [survey_labels(cases)]
        for overview in overviews:
            explanations.show_overview(overview)
    if report and (results := results + overviews):
        write_report(results if results[1:] else results[0], report, context, skipped, jobs, loaded)


def _overview(model: Any, structures: Any, jobs: int | None, **labels: Any) -> list[Any]:
    """None for a model of formulas, or one that answers for no row. Failures have been told."""
    from orbifield.explain.overview.whole import explain_model

    try:
        return [
            explain_model(model, structures, on_failure=lambda _: None, n_jobs=jobs or -1, **labels)
        ]
    except OrbifieldError:
        return []
