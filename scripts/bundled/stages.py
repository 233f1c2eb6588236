"""Long stages keep their weights in a work folder, so that a stopped run goes on from there."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from orbifield._files import atomic_path
from orbifield.estimators.network.layers import Weights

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
