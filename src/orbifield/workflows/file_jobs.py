"""`inspect`, `featurize` and `predict` from files to files, in bounded memory."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from orbifield._files import PathLike
from orbifield.errors import OnFailure, OrbifieldError
from orbifield.structures.acceptance import Accept
from orbifield.structures.formulas import Amounts
from orbifield.structures.io.finding import Paths
from orbifield.workflows.streaming.chunks import Job, Wanted
from orbifield.workflows.streaming.jobs import Featurize, Inspect, Predict, PredictAll
from orbifield.workflows.streaming.runner import OnPredictions, OnRows, Stream, Summary, run_job
from orbifield.workflows.writers.guard import refuse_inputs
from orbifield.workflows.writers.parts import is_folder
from orbifield.workflows.writers.tables import FORMATS

if TYPE_CHECKING:
    from distributed import Client

    from orbifield.descriptors.base import Descriptor
    from orbifield.learning.model.model import Trained
    from orbifield.structures.types import StructuresLike


def inspect_files(
    paths: Paths,
    output: PathLike | None = None,
    *,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    n_jobs: int | None = None,
    on_failure: OnFailure = None,
    on_rows: OnRows = None,
) -> Summary:
    """Tabulate what each structure is. See `predict_files` for the arguments."""
    return run_job(
        Inspect,
        Stream(paths, n_jobs, accept=accept, formula_column=formula_column, amounts=amounts),
        output,
        {"job": "inspect"},
        on_rows=on_rows,
        on_failure=on_failure,
    )


def featurize_files(
    paths: Paths,
    output: PathLike | None,
    descriptor: "Descriptor",
    *,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    on_failure: OnFailure = None,
    on_rows: OnRows = None,
) -> Summary:
    """Write a descriptor's rows. See `predict_files` for the arguments.

    The output may also be an .npz file. If the columns depend on the data and the descriptor is
    not fitted, a first pass over the input finds them. With an output, `on_rows` sees only the
    first chunk, as a preview.
    """
    from orbifield.workflows.streaming.first_pass import known_params

    stream, params = (
        Stream(paths, n_jobs, client, accept, formula_column=formula_column, amounts=amounts),
        known_params(descriptor),
    )
    if "sparse" in params:
        params["sparse"] = False
    descriptor = type(descriptor)(**params)
    make_job = partial(_make_featurize, descriptor, stream)
    settings = {"descriptor": type(descriptor).__name__} | params
    wanted: Wanted = "all" if output is None else "first"
    return run_job(
        make_job,
        stream,
        output,
        settings,
        FORMATS,
        wanted,
        own_key=_own_header(descriptor),
        on_rows=on_rows,
        on_failure=on_failure,
    )


def predict_files(
    paths: Paths,
    output: PathLike | None = None,
    model: "Trained | PathLike | None" = None,
    *,
    reference: "PathLike | StructuresLike | None" = None,
    inputs: Mapping[str, Any] | None = None,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    on_failure: OnFailure = None,
    on_rows: OnRows = None,
    on_predictions: OnPredictions = None,
) -> Summary:
    """Write a model's predictions, and return the number of rows and the failures.

    Parameters
    ----------
    paths : files and folders
    output : a .csv, .xlsx, .parquet or .json file, or a folder
        A folder gets Parquet parts, and a run that was stopped goes on from them.
    model : a Model, a model file or a bundled model's name
        By default, each bundled model that applies.
    reference : a file, a DataFrame or structures
        Known phases, for the exact hull of `stability`. See `Model.with_reference`.
    inputs : dict
        Values of the model's inputs, as for `Model.predict`.
    accept, formula_column, amounts
        As in `read`.
    n_jobs : int or None
        Threads; -1 is all cores.
    client : dask.distributed.Client
        Its workers read the input, so they must see the same files.
    on_failure : function
        Told of each file or structure that fails, and the run goes on. By default they raise.
    on_rows : function
        Given each chunk of rows as an Arrow table, in order, those of an earlier run included.
    on_predictions : function
        Given the `Predictions` that each new chunk of rows was made from.
    """
    from orbifield.learning.bundled import bundled_path
    from orbifield.learning.model.file import digest
    from orbifield.properties.catalogue import BUNDLED, as_model, as_trained

    stream = Stream(paths, n_jobs, client, accept, formula_column=formula_column, amounts=amounts)
    if output is not None and isinstance(model, str | os.PathLike):
        refuse_inputs(output, [bundled_path(model)])
    if output is not None and isinstance(reference, str | os.PathLike):
        refuse_inputs(output, [reference])
    if inputs and model is None:
        raise OrbifieldError("inputs belong to a model of your own: name it")
    models: Any = list(map(as_model, BUNDLED)) if model is None else [as_trained(model)]
    if reference is not None:
        models = [
            each.with_reference(reference) if model or each.declaration.takes_reference else each
            for each in models
        ]
    job = (
        PredictAll(models, stream.n_jobs, stream.may_hold_formulas)
        if model is None
        else Predict(models[0], stream.n_jobs, dict(inputs or {}), stream.may_hold_formulas)
    )
    is_resumable = output is not None and is_folder(output)
    settings: dict[str, Any] = {"models": [digest(each) for each in models if is_resumable]}
    if inputs:
        settings["inputs"] = [[name, *map(str, np.ravel(own))] for name, own in inputs.items()]
    return run_job(
        lambda: job,
        stream,
        output,
        settings,
        on_rows=on_rows,
        on_predictions=on_predictions,
        on_failure=on_failure,
    )


def _own_header(descriptor: "Descriptor") -> str | None:
    """For a user's descriptor, whose columns the guard of outputs cannot know."""
    if type(descriptor).__module__.startswith("orbifield.") or descriptor.learns_columns:
        return None
    return "\t".join(Featurize(descriptor).schema.names)


def _make_featurize(descriptor: "Descriptor", stream: Stream) -> Job:
    from orbifield.workflows.streaming.first_pass import learn_params

    if descriptor.learns_columns:
        if (params := learn_params(descriptor, stream)) is None:
            return Inspect(takes_formulas=False)  # it gives no row either, and names each failure
        descriptor.set_params(**params)
    return Featurize(descriptor.set_params(n_jobs=stream.n_jobs))
