"""Published data sets, by name."""

import os
from collections.abc import Iterator
from functools import partial

from orbifield._files import PathLike
from orbifield.errors import OnFailure, check_choice
from orbifield.sources import matbench, qm7
from orbifield.sources.cache import cache_folder, check_sha256, ensure_cached
from orbifield.sources.client import TIMEOUT
from orbifield.sources.records import gathered, with_formulas
from orbifield.structures import Structures


def stream_dataset(
    name: str,
    *,
    cache_dir: PathLike | None = None,
    base_url: str | None = None,
    timeout: float = TIMEOUT,
    on_failure: OnFailure = None,
) -> Iterator[Structures]:
    """A Matbench structure task or QM7, with its target and the official `fold` of each row.

    Parameters
    ----------
    name : `"qm7"`, or a task such as `"matbench_phonons"`
    cache_dir : where downloads are kept; by default `ORBIFIELD_CACHE`, or `~/.cache/orbifield`
    base_url : a mirror of the published files; by default `ORBIFIELD_MIRROR`, or their own hosts
    timeout : seconds of silence after which a request is made again
    on_failure : is given each unusable structure, instead of raising `StructureError`
    """
    check_choice("data set", name, [*matbench.TASKS, "qm7"])
    folder = cache_folder(cache_dir)
    mirror = base_url or os.environ.get("ORBIFIELD_MIRROR")
    if name == "qm7":
        path = folder / qm7.FILE
        ensure_cached(path, [mirror] if mirror else qm7.HOSTS, qm7.read_qm7, timeout)
        yield with_formulas(qm7.read_qm7(path))
    else:
        path = folder / f"{name}.json.gz"
        check = partial(check_sha256, expected=matbench.TASKS[name].sha256)
        ensure_cached(path, [mirror or matbench.HOST], check, timeout)
        yield matbench.read_task(name, path, on_failure)


fetch_dataset = gathered(stream_dataset, "fetch_dataset")
"""All that `stream_dataset` yields, as one `Structures`. It takes the same parameters."""
