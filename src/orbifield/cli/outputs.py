"""The check that every command makes of its outputs, before any work."""

import os
from collections.abc import Iterable

from typer import BadParameter

from orbifield._files import PathLike, check_output


def check_outputs(
    inputs: Iterable[PathLike | None],
    *,
    table: PathLike | None = None,
    cells: PathLike | None = None,
    model: PathLike | None = None,
    report: PathLike | None = None,
    predictions: PathLike | None = None,
    structures: PathLike | None = None,
    own_key: str | None = None,
) -> None:
    """Refuse outputs that could not be written, or that would cost the user a file.

    `-o` is a `table`, a structure file (`cells`) or a `model`. The other paths are named after
    their options. See `guard_output` for `inputs` and `own_key`.
    """
    options = {
        "--output": table or cells or model,
        "--report": report,
        "--predictions": predictions,
        "--structures": structures,
    }
    named: dict[str, str] = {}
    for option, path in options.items():
        if path and (first := named.setdefault(os.path.realpath(path), option)) != option:
            raise BadParameter(f"{option} and {first} name the same file")
    if not named:
        return
    from orbifield.workflows.writers import guard
    from orbifield.workflows.writers.tables import TABLE_SUFFIXES

    inputs = list(inputs)
    if model:
        guard.guard_model_output(model, inputs)
    for path, suffixes in (
        (table, TABLE_SUFFIXES),
        (cells, None),
        (predictions, TABLE_SUFFIXES),
        (report, guard.PAGE_SUFFIXES),
    ):
        if path:
            check_output(path, suffixes)
            guard.guard_output(path, inputs, own_key)
    if structures:
        from orbifield.workflows.writers.structure_folder import check_folder

        check_folder(structures, guard.files_among(inputs))
