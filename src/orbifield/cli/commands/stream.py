"""The commands that stream: `predict`, `featurize` and `inspect`."""

import json
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any

from typer import BadParameter, Context, Option

from orbifield.cli import options as o
from orbifield.cli.display.console import counted, show, show_table
from orbifield.cli.display.printer import Printer
from orbifield.cli.failures import Failures
from orbifield.cli.outputs import check_outputs
from orbifield.cli.reports import command_line

DESCRIPTORS = {
    "ofm": "voronoi.orbital_field:OrbitalFieldMatrix",
    "fingerprint": "fingerprint.transformer:VoronoiFingerprint",
    "composition": "composition.transformer:CompositionFingerprint",
    "soap": "soap.transformer:SOAP",
    "sublattice": "soap.sublattice:SublatticeOverlaps",
    "coulomb": "matrices.coulomb:CoulombMatrix",
    "local-coulomb": "voronoi.local_coulomb:LocalCoulombMatrix",
    "sine": "matrices.sine:SineMatrix",
    "ewald": "matrices.ewald:EwaldMatrix",
}
DescriptorName = StrEnum("DescriptorName", {name: name for name in DESCRIPTORS})  # type: ignore[misc]
STREAM_HELP = (
    "Write .csv, .xlsx, .parquet or .json, or a folder/ of Parquet parts that a stopped run "
    "resumes."
)


def predict(
    context: Context,
    files: o.Files,
    model: Annotated[
        str | None,
        Option(
            metavar="PATH|NAME",
            help=f"{o.MODEL_HELP} By default, each bundled model that applies.",
        ),
    ] = None,
    reference: o.Reference = None,
    sites: Annotated[bool, Option("--sites", help="With all models, show the sites too.")] = False,
    output: Annotated[str | None, Option("--output", "-o", metavar="OUT", help=STREAM_HELP)] = None,
    inputs: o.InputValues = None,
    report: o.Report = None,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Predict, with 90% intervals or class probabilities.

    \b
    Examples:
      orbifield predict examples/
      orbifield predict examples/ --model site-moment -o moments.csv
      orbifield predict examples/SmCo5.cif --model stability
    """
    from orbifield._cluster import connect
    from orbifield.cli.display.predictions import AllModels, OneModel
    from orbifield.cli.first_run import compiling_ahead
    from orbifield.learning.model.results import Predictions
    from orbifield.workflows.file_jobs import predict_files

    check_outputs([*files, model, reference], report=report)  # `predict_files` checks its own
    page = None
    if report:
        from orbifield.workflows.reporting import PredictionReport

        page = PredictionReport(report, model, command_line(context))
    one_model, all_models, failures = OneModel(), AllModels(sites), Failures()
    rows = _row_printer(lambda table: one_model.show(table.to_pydict()), output)
    lines = Printer(
        lambda own: all_models.show(Predictions.join(own)), Predictions.head, bool(output)
    )

    def on_predictions(found: Predictions) -> None:
        one_model.about = found.by_model[0].declaration
        if model is None:
            lines.add(found, len(found.structures))
        if page:
            page.add_predictions(found)

    def on_rows(table: Any) -> None:
        if model is not None:
            rows.add(table, len(table))
        if page:
            page.add_rows(table)

    with connect(scheduler) as client, compiling_ahead(jobs or -1):
        summary = predict_files(
            files,
            output,
            model,
            inputs=o.parse_input_values(inputs),
            reference=reference,
            accept=accept,
            formula_column=formula_column,
            amounts=amounts,
            n_jobs=jobs or -1,
            client=client,
            on_failure=failures.add,
            on_rows=on_rows,
            on_predictions=on_predictions,
        )
    rows.flush()
    lines.flush()
    all_models.finish()
    _say_written(summary, output)
    if page and page.n_rows:
        page.write(summary.failures)
        show(f"\nWrote {page.path}")
    failures.exit_if_any(some_are_done=summary.n_rows > 0)


def featurize(
    files: o.Files,
    output: Annotated[str, Option("--output", "-o", metavar="OUT", help=f"{STREAM_HELP} Or .npz.")],
    descriptor: Annotated[DescriptorName, Option(case_sensitive=False)] = DescriptorName["ofm"],
    sites: Annotated[bool, Option("--sites", help="A row a site, not a structure.")] = False,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A parameter of the descriptor, such as species=Fe,O or n_atoms_max=40.",
        ),
    ] = None,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write a descriptor's named columns.

    \b
    Examples:
      orbifield featurize examples/ -o ofm.parquet
      orbifield featurize examples/Fe.cif --descriptor soap --set n_max=4 --sites -o soap.npz
    """
    from orbifield._cluster import connect
    from orbifield.workflows.file_jobs import featurize_files

    built = _build_descriptor(
        "local-coulomb" if sites and descriptor == "coulomb" else descriptor, sites, settings or []
    )
    with connect(scheduler) as client:
        _stream(
            partial(
                featurize_files,
                files,
                output,
                built,
                accept=accept,
                formula_column=formula_column,
                amounts=amounts,
                n_jobs=jobs or -1,
                client=client,
            ),
            output,
            _show_features,
        )


def inspect(
    files: o.Files,
    output: o.Output = None,
    accept: o.Accept = None,
    formula_column: o.FormulaColumn = None,
    amounts: o.Amounts = None,
    jobs: o.Jobs = None,
) -> None:
    """Show what each file holds, as orbifield reads it.

    \b
    Example:
      orbifield inspect examples/
    """
    from orbifield.workflows.file_jobs import inspect_files

    run = partial(
        inspect_files,
        files,
        output,
        accept=accept,
        formula_column=formula_column,
        amounts=amounts,
        n_jobs=jobs or -1,
    )
    _stream(run, output, _show_inspection)


def _stream(run: Callable[..., Any], output: str | None, show_rows: Callable[[Any], None]) -> None:
    """Print all rows or, if they go to a file, the first few."""
    rows, failures = _row_printer(show_rows, output), Failures()
    summary = run(on_rows=lambda table: rows.add(table, len(table)), on_failure=failures.add)
    rows.flush()
    _say_written(summary, output)
    failures.exit_if_any(some_are_done=summary.n_rows > 0)


def _row_printer(show_rows: Callable[[Any], None], output: str | None) -> Printer[Any]:
    import pyarrow as pa

    return Printer(lambda own: show_rows(pa.concat_tables(own)), lambda t, n: t[:n], bool(output))


def _say_written(summary: Any, output: str | None) -> None:
    from orbifield.workflows.writers.parts import is_folder

    if output:
        wrote = f"\nWrote {counted(summary.n_rows, 'row')} to {output}"
        if is_folder(output):
            wrote += " (a folder of Parquet parts)"
        if summary.n_resumed:
            wrote += f", of which an earlier run had done {summary.n_resumed:,}"
        show(wrote)


def _show_inspection(table: Any) -> None:
    columns = table.drop_columns("file").to_pydict()
    if not any(columns["missing_atoms"]):
        del columns["missing_atoms"]
    show_table(columns)


def _show_features(table: Any) -> None:
    names = [name for name in ("id", "formula", "site", "element") if name in table.column_names]
    columns = table.column_names[len(names) :]
    filled = [name for name in columns[:2048] if table[name].to_numpy().any()][:6]
    show_table(table.select(names + filled).to_pydict())
    show(f"({len(filled)} of {len(columns):,} columns)")


def _build_descriptor(name: str, sites: bool, settings: list[str]) -> Any:
    descriptor = resolve_name(f"orbifield.descriptors.{DESCRIPTORS[name]}")()
    known = set(descriptor.get_params()) - {"n_jobs"}
    if sites and "pooling" not in known:
        raise BadParameter(f"--descriptor {name} describes whole structures, so it has no --sites")
    params: dict[str, Any] = {"pooling": "none"} if sites else {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals or key not in known:
            raise BadParameter(
                f"--set takes NAME=VALUE, and {name} has: {', '.join(sorted(known))}"
            )
        try:
            params[key] = json.loads(text.lower() if text in ("True", "False") else text)
        except json.JSONDecodeError:
            params[key] = text
        if isinstance(getattr(descriptor, key), bool) and not isinstance(params[key], bool):
            raise BadParameter(f"--set {key} takes true or false")
    if sites and params["pooling"] != "none":
        raise BadParameter("--sites means pooling=none: give one or the other")
    return descriptor.set_params(**params)
