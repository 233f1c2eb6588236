"""`substitute` from files to a file, in bounded memory."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from orbifield._files import PathLike, check_output
from orbifield._progress import track
from orbifield.discover.candidates.request import parse_request
from orbifield.discover.candidates.substitution import Substitutions
from orbifield.errors import OnFailure, OrbifieldError
from orbifield.structures import Structures, read, write
from orbifield.structures.acceptance import Accept
from orbifield.structures.building import concatenate
from orbifield.structures.composition import formulas
from orbifield.structures.formulas import Amounts, read_formulas
from orbifield.workflows.writers.guard import guard_output
from orbifield.workflows.writers.tables import as_table, is_table_name, open_table

log = logging.getLogger("orbifield")


def substitute_files(
    parents: Any,
    output: PathLike,
    replace: Any = None,
    *,
    fraction: Any = 1,
    insert: Any = None,
    holes: int = 1,
    orderings: bool = False,
    max_cells: int | None = None,
    keep_volume: bool = False,
    accept: Accept = None,
    formula_column: str | None = None,
    amounts: Amounts = None,
    on_failure: OnFailure = None,
    on_batch: Callable[[Structures], None] | None = None,
    n_jobs: int | None = None,
) -> int:
    """Write candidates as they are made, and count them. See `substitute` for the arguments.

    Parameters
    ----------
    parents : files, folders and formulas
    output : path
        Structures go to .extxyz or .cif, compressed or not, and formulas to a table.
    on_batch : function
        Given each chunk of candidates, in order.
    """
    request = parse_request(replace, insert, fraction, holes)
    is_table = is_table_name(output)
    check_output(output)
    files, typed = _split_parents(parents, amounts)
    guard_output(output, files, own_key="parent")
    found = read(
        files,
        accept=accept,
        formula_column=formula_column,
        amounts=amounts,
        on_failure=on_failure,
        n_jobs=n_jobs,
    )
    structures = concatenate([batch for batch in (found, typed) if len(batch)])
    if not is_table and structures.is_formula.any():
        raise OrbifieldError(
            f"{output}: the parent {structures.ids[structures.is_formula][0]} is only a formula, "
            "so its candidates go to a table: end the name in .csv"
        )
    candidates = Substitutions(structures, request, orderings, max_cells, on_failure)
    log.info(f"Making {len(candidates):,} candidate{'s' * (len(candidates) > 1)}")
    if is_table and not structures.is_formula.all():
        log.warning("A table holds only their formulas. For their structures, write .extxyz")

    def made() -> Iterator[Structures]:
        ticks = iter(track(range(len(candidates)), "Making", len(candidates)))
        for batch in candidates.batches(keep_volume or is_table, n_jobs):
            if on_batch:
                on_batch(batch)
            yield batch
            deque(islice(ticks, len(batch)), maxlen=0)  # progress counts candidates, not chunks
        next(ticks, None)

    if is_table:
        with open_table(output) as (encode, append):
            for batch in made():
                append(encode(as_table(describe(batch))))
    else:
        write(made(), output)
    return len(candidates)


def describe(batch: Structures) -> dict[str, np.ndarray]:
    return {"id": batch.ids, "formula": formulas(batch), **batch.info}


def _split_parents(parents: Any, amounts: Amounts) -> tuple[list[PathLike], Structures]:
    """A word that names no file may be a formula."""
    given = [parents] if isinstance(parents, str | os.PathLike) else list(parents)
    words = [str(word) for word in given if not os.path.exists(os.path.expanduser(word))]
    rows, causes = read_formulas(words, amounts)
    typed = rows.without(causes)
    return [item for item in given if str(item) not in typed], typed
