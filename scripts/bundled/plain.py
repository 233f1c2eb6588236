"""The bundled models that `orbifield train` makes with its default recipe."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import orbifield as of
from orbifield.learning.bundled.physics import FROZEN_4F
from orbifield.learning.model.compounds import compound_hashes
from orbifield.structures.elements import LAST_DESCRIBED, SYMBOLS


def make_site_moment(data: Path, work: Path) -> list[of.Model]:
    # The zeros on frozen 4f shells are not physical, so they must not be learned.
    elements = [SYMBOLS[z] for z in range(1, LAST_DESCRIBED + 1) if z not in FROZEN_4F]
    files = [data / "site_moments.extxyz.gz", data / "site_moments_nonmagnetic.extxyz.gz"]
    options = ["--absolute", "--unit", "μB", "--elements", ",".join(elements)]
    return [_train("site-moment", work, files, "--target", "magmom_dft", *options)]


def make_uranium_order(data: Path, work: Path) -> list[of.Model]:
    return [_train("uranium-order", work, [data / "uranium_order.extxyz.gz"], "--target", "order")]


def _train(name: str, work: Path, files: list[Path], *options: str) -> of.Model:
    draft = work / f"{name}.orbi"
    if not draft.exists():
        command = [sys.executable, "-m", "orbifield", "train", *files, *options, "-o", draft]
        subprocess.run([*command, "--group-by", "formula", "--no-examples"], check=True)
    model = of.load(draft)
    model.name = name  # which attaches its physics
    model.domain.compounds = np.unique(compound_hashes(of.read(files)))
    return model
