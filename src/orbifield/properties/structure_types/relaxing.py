"""Scale made-up cells to the volumes that the bundled network predicts, and get their energies."""

from functools import cache
from typing import NamedTuple

import numpy as np

from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.properties.stored import stored_model
from orbifield.structures import Structures
from orbifield.structures.building import strained


class Relaxed(NamedTuple):
    """Where the network has no answer, the cell is as it was and the rest NaN."""

    cells: Structures
    energies: np.ndarray  # of formation, in eV/atom
    errors: np.ndarray  # half the width of the 90% interval


@cache
def relaxation_models() -> tuple[Model, Model]:
    return stored_model("formation-energy"), stored_model("volume")


def relax(cells: Structures, n_jobs: int | None = None) -> Relaxed:
    energy, volume = (
        each.answer.prediction for each in predict_together(relaxation_models(), cells, n_jobs)
    )
    assert energy.interval is not None
    scales = np.nan_to_num(np.cbrt(volume.value * cells.n_atoms / cells.volumes), nan=1.0)
    scaled = strained(cells, scales[:, None, None] * np.eye(3))
    return Relaxed(scaled, energy.value, np.diff(energy.interval)[:, 0] / 2)
