"""Long stages keep their weights in a work folder, so that a stopped run goes on from there."""

import logging
import time
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import ModuleType

import joblib
import numpy as np

from orbifield._files import atomic_path
from orbifield.estimators.network.layers import Weights

log = logging.getLogger("orbifield")


def keep(path: Path, train: Callable[[], Weights], *inputs: object) -> Weights:
    """The weights that `train` gives, from an earlier run if that had the same `inputs`.

    Inputs are the stage's data and settings: structures, arrays, earlier weights, data files,
    plain values, or a module, which stands for its constants.
    """
    kept = path.with_stem(f"{path.stem}-{joblib.hash(_contents(inputs))[:12]}")
    if not kept.exists():
        log.info("Training %s", path.stem)
        start, weights = time.process_time(), train()
        with atomic_path(kept) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **weights)
        log.info("That took %.1f CPU minutes", (time.process_time() - start) / 60)
    return dict(np.load(kept))


def halve(weights: Weights) -> Weights:
    """In half precision, which costs no accuracy."""
    return {name: value.astype(np.float16) for name, value in weights.items()}


def _contents(value: object) -> object:
    """What a value holds, without its caches and without the folder that it was read from."""
    if isinstance(value, ModuleType):
        value = {name: each for name, each in vars(value).items() if name.isupper()}
    elif is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.name != "sources"}
    if isinstance(value, dict):
        return {key: _contents(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_contents(each) for each in value]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return str(value.tolist())
    return value.read_bytes() if isinstance(value, Path) else value
