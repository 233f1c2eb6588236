"""`inspect`, `featurize` and `predict` from files to files, in bounded memory."""

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

from orbifield._files import PathLike
from orbifield.structures import read_piece
from orbifield.workflows.jobs import Featurize, Predict, PredictAll, file_digest, inspect_chunk
from orbifield.workflows.streaming import Stream, Summary, run_job

if TYPE_CHECKING:
    from orbifield.descriptors.base import Descriptor


def inspect_files(
    paths: Any, output: PathLike | None = None, *, n_jobs: int | None = None, **hooks: Any
) -> Summary:
    """Tabulate what each structure is. See `predict_files` for the arguments."""
    return run_job(inspect_chunk, Stream(paths, n_jobs), output, {"job": "inspect"}, **hooks)


def featurize_files(
    paths: Any,
    output: PathLike,
    descriptor: "Descriptor",
    *,
    n_jobs: int | None = None,
    client: Any = None,
    **hooks: Any,
) -> Summary:
    """Write a descriptor's rows. See `predict_files` for the arguments.

    If its columns depend on the data, a first pass over the input finds them.
    """
    stream = Stream(paths, n_jobs, client)
    params = descriptor.get_params()
    if descriptor.learns_columns:
        found = [
            part for part in stream.map(partial(_learn_columns, descriptor), "First pass") if part
        ]
        params = (
            {key: _merge([part[key] for part in found]) for key in found[0]} if found else params
        )
    job = Featurize(type(descriptor)(**params | {"n_jobs": n_jobs}))
    return run_job(job, stream, output, job.settings(), **hooks)


def predict_files(
    paths: Any,
    output: PathLike | None = None,
    model: PathLike | None = None,
    *,
    n_jobs: int | None = None,
    client: Any = None,
    **hooks: Any,
) -> Summary:
    """Write a model's predictions.

    Parameters
    ----------
    paths : files and folders
    output : a .csv, .parquet or .json file, or a folder
        A folder gets Parquet parts, and a run that was stopped goes on from them.
    model : a model file or a bundled model's name
        By default, each bundled model that applies.
    n_jobs : int or None
    client : dask.distributed.Client
        Its workers read the input, so they must see the same files.
    on_failure : function
        Told of each file or structure that fails, and the run goes on. By default they raise.
    on_rows : function
        Given each chunk of rows as an Arrow table, unless the output is a folder.
    """
    from orbifield.learning.bundled import CAVEATS, bundled_path
    from orbifield.learning.model import load

    names: list[PathLike] = list(CAVEATS) if model is None else [model]
    models = [load(name) for name in names]
    job = PredictAll(models, n_jobs) if model is None else Predict(models[0], n_jobs)
    settings = {"models": [file_digest(bundled_path(name)) for name in names]}
    return run_job(job, Stream(paths, n_jobs, client), output, settings, **hooks)


def _learn_columns(descriptor: "Descriptor", numbered: tuple[int, Any]) -> dict[str, Any]:
    structures, _ = read_piece(numbered[1])
    return (
        type(descriptor)(**descriptor.get_params()).fit(structures).fitted_params()
        if len(structures)
        else {}
    )


def _merge(values: list[Any]) -> Any:
    """One parameter for all pieces: all species, the largest size, or the commonest choice."""
    if all(value == values[0] for value in values):
        return values[0]
    if isinstance(values[0], list):
        return sorted({item for value in values for item in value})
    return max(values) if isinstance(values[0], int) else Counter(values).most_common(1)[0][0]
