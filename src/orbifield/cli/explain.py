"""`orbifield explain`: a model's predictions, a model as a whole, or a target's rules."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Context, Exit, Option

import orbifield as of
from orbifield.cli import explanations
from orbifield.cli import options as o
from orbifield.cli.console import say, show
from orbifield.cli.learn import labelled
from orbifield.cli.reports import check_report, command_line


def explain(
    context: Context,
    files: o.Files,
    model: Annotated[
        str | None,
        Option(
            metavar="PATH|NAME",
            help="A model file, or formation-energy, site-moment or uranium-order.",
        ),
    ] = None,
    target: Annotated[str | None, Option(metavar="KEY", help=o.TARGET_HELP)] = None,
    report: o.Report = None,
    labels: o.Labels = None,
    task: o.Task = None,
    elements: o.Elements = None,
    absolute: o.Absolute = False,
    unit: o.Unit = "",
    skip_bad: o.SkipBad = False,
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
    if model is None and target is None:
        raise BadParameter("give --model, --target, or both")
    if target is None and (labels or elements or absolute):
        raise BadParameter("--labels, --elements and --absolute describe a --target")
    if model is not None and (task or unit):
        raise BadParameter("a model has its own task and unit, so leave out --task and --unit")
    check_report(report)
    loaded = None if model is None else of.load(model)
    failures: list[Any] = []
    if target is None:
        result = _explain_predictions(files, loaded, failures, jobs)
    else:
        kind = "classification" if loaded and loaded.target.classes else task
        reading = labelled(files, target, labels, kind, skip_bad, jobs, skipped=failures)
        with reading as (structures, common):
            common |= {"elements": elements, "absolute": absolute}
            if loaded:
                del common["task"]
                result = of.group_importance(loaded, structures, target, **common)
                explanations.show_importance(result, loaded.name)
            else:
                result = of.explain_target(structures, target, unit=unit, **common)
                explanations.show_rules(result, target)
    if report and len(result):
        of.write_report(result, report, command=command_line(context), failures=failures)
        show(f"\nWrote {report}")
    if failures and target is None and not (skip_bad and result):
        say(f"{len(failures):,} of the inputs failed; the rest are done.")
        raise Exit(1)


def _explain_predictions(
    files: list[Path], model: Any, failures: list[Any], jobs: int | None
) -> Any:
    def fail(failure: Any) -> None:
        say(f"Failed: {failure}")
        failures.append(failure)

    common = {"on_failure": fail, "n_jobs": jobs or -1}
    found = of.explain_predictions(model, of.read(files, **common), **common)
    explanations.show_explanations(found)
    return found
