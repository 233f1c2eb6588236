"""The bundled models, from Atoms to the table, beside voro++'s cells alone."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from harness import Case
from voro import PEER, tessellate

import orbifield as of
from orbifield.learning.model.predicting import predict_together

EXAMPLES = Path(__file__).parents[1] / "examples"
FOR_MAGNETS = ("stability", "magnetization", "curie-temperature")
PEER_CELLS = 300


def cases(data_dir: Path | None) -> Iterator[Case]:
    kinds = {name: make() for name, make in inputs.CRYSTALS.items()}
    if data_dir is not None:
        for name, file in (
            ("relaxed crystals", "formation_energy.extxyz.gz"),
            ("unrelaxed crystals", "wbm_test.extxyz.xz"),
        ):
            kinds[name] = inputs.as_atoms(of.read(data_dir / file)[::10])
    for name in ("formation-energy", "site-moment"):
        model = of.load(name)
        for kind, atoms in kinds.items():
            sample = atoms[:: 1 + len(atoms) // PEER_CELLS]
            yield Case(
                f"{name}, {kind}",
                partial(model.predict, atoms),
                {PEER: tessellate(sample)},
                inputs.count_sites(atoms),
                "site",
                inputs.count_sites(sample),
            )

    one = inputs.one_crystal()
    for name in ("formation-energy", "stability", "magnetic-order", "curie-temperature"):
        yield Case(f"{name}, one small crystal", partial(of.load(name).predict, one), {}, 1, "call")

    models, parent = list(map(of.load, FOR_MAGNETS)), of.read(EXAMPLES / "SmCo5.cif")
    rules = {"Sm": "rare-earths", "Co@2c": "transition-metals", "Co@3g": "Mn,Fe,Ni"}
    for kind, fraction, count in (("ordered", 1, 2000), ("disordered", 0.3, 100)):
        made = of.substitute(parent, rules, fraction=fraction, keep_volume=True)
        made = made[np.random.default_rng(0).permutation(len(made))[:count]]
        ours = partial(predict_together, models, made)
        yield Case(f"three models, {kind} candidates", ours, {}, len(made), "candidate")
