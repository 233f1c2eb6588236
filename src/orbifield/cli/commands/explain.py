"""`orbifield explain`: a model's predictions, a model as a whole, or a target's rules."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import BadParameter, Context, Option

from orbifield.cli import options as o
from orbifield.cli.failures import Failures, stopping_or_skipping
from orbifield.cli.outputs import check_outputs
from orbifield.cli.reports import write_report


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
            "By default, the nearest training compound, or the other sites of an element.",
        ),
    ] = None,
    site: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="For a model of sites, the one to explain: its number, CIF label or Wyckoff "
            "position. By default, the one that stands out.",
        ),
    ] = None,
    known: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="The training data, to compare with. A saved model lacks them. They hold the "
            "model's target, or --labels does. Repeatable.",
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
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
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
    from orbifield.properties.catalogue import as_model, load
    from orbifield.workflows import explaining

    if model is None and target is None:
        raise BadParameter("give --model, --target, or both")
    if target is None and ((labels and not known) or elements or absolute):
        raise BadParameter("--labels, --elements and --absolute describe a --target")
    if model is not None and (task or unit):
        raise BadParameter("a model has its own task and unit, so leave out --task and --unit")
    if model is not None and target is not None and inputs:
        raise BadParameter("with --model and --target, the inputs come from the labelled rows")
    if target is not None and (against is not None or site is not None or known):
        raise BadParameter(
            "--against, --known and --site are about predictions, so leave out --target"
        )
    check_outputs([*files, *(known or ()), labels, model, against], report=report)
    reading = {"accept": accept, "formula_column": formula_column, "amounts": amounts}
    sites: dict[str, Any] = {"elements": elements, "absolute": absolute}
    loaded, failures = None, Failures("Skipped" if skip_bad else "Failed")
    results: Sequence[Any]
    if target is None:
        values = o.parse_input_values(inputs)
        results, overview = explaining.explain_files(
            files,
            load(str(model)),
            against,
            known,
            labels,
            values,
            reading,
            on_failure=failures.add,
            n_jobs=jobs or -1,
        )
        explanations.show_explanations(results, site)
        left_out = failures.found
    else:
        with stopping_or_skipping(skip_bad, jobs) as (common, left_out):
            if model is None:
                results, overview = explaining.explain_labels_of_files(
                    files,
                    target,
                    labels,
                    inputs or (),
                    reading,
                    task=task,
                    unit=unit,
                    **sites | common,
                )
                explanations.show_rules(results, target)
            else:
                loaded = as_model(model, target)
                importance, overview = explaining.explain_model_on_files(
                    files, loaded, target, labels, reading, **sites | common
                )
                explanations.show_importance(importance, loaded.declaration.caption)
                results = [importance] if len(importance) else []
    if overview:
        explanations.show_overview(overview)
        results = [*results, overview]
    if report and results:
        write_report(
            results if results[1:] else results[0], report, context, left_out, jobs, loaded
        )
    if not (skip_bad and results):
        failures.exit_if_any(some_are_done=bool(results))
