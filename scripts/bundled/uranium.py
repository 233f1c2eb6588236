"""`uranium-order`, which the default recipe makes."""

from pathlib import Path

import numpy as np

import orbifield as of
from orbifield.learning.data.compounds import compound_hashes


def make(data: Path, work: Path) -> list[of.Model]:
    compounds = of.read(data / "uranium_order.extxyz.gz")
    model = of.train(compounds, "order", group_by="formula", keep_examples=False)
    model.domain.compounds = np.unique(compound_hashes(compounds))
    model.name = "uranium-order"  # which attaches its physics
    return [model]
