"""Long stages keep their weights in a work folder, so that a stopped run goes on from there."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from orbifield._files import atomic_path
from orbifield.estimators import network
from orbifield.estimators.network.layers import Weights
from orbifield.learning.data.compounds import compound_hashes
from orbifield.structures import Structures

log = logging.getLogger("orbifield")


def keep(path: Path, train: Callable[[], Weights]) -> Weights:
    """The weights in `path`, which are trained first if it is missing."""
    if not path.exists():
        log.info("Training %s", path.stem)
        start, weights = time.process_time(), train()
        with atomic_path(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **weights)
        log.info("That took %.1f CPU minutes", (time.process_time() - start) / 60)
    return dict(np.load(path))


def ship(name: str, weights: Weights, seen: Structures, **others: np.ndarray) -> None:
    """Write weights that training starts from. They are no model, so they lie beside the code."""
    arrays = {key: value.astype(np.float16) for key, value in weights.items()} | others
    arrays["compounds"] = np.unique(compound_hashes(seen).astype(np.uint32))
    with atomic_path(Path(network.__file__).with_name(name)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
