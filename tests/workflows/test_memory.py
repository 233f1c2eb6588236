"""A finished chunk's arrays are freed at once. The collector counts objects and not bytes, so a
reference cycle would hold gigabytes before it runs."""

import gc

import numpy as np
import pytest
from samples import ROOT

import orbifield as of

EXAMPLES = ROOT / "examples"


def alloys():
    return of.substitute(EXAMPLES / "SmCo5.cif", {"Co": "Fe,Ni"}, fraction=[0.3, 1])


def predict_alloys(folder):
    of.write(alloys(), folder / "alloys.extxyz")
    of.predict_files(folder / "alloys.extxyz", output=folder / "out.csv")


JOBS = {
    "crystals": lambda folder: of.predict_files(EXAMPLES, output=folder / "out.csv"),
    "alloys": predict_alloys,
    "formulas": lambda _: of.load("magnetization").predict(["Fe3O4", "Fe0.65Co0.35"]),
    "screen": lambda _: of.screen(alloys(), require="stability<0.2", maximize="magnetization"),
    "phases": lambda _: of.phases("Fe-B"),
    "descriptor": lambda _: of.OrbitalFieldMatrix().fit_transform(of.read(EXAMPLES)),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_no_array_waits_for_the_garbage_collector(job, tmp_path):
    job(tmp_path)  # imports and compiling leave cycles of their own
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        job(tmp_path)
        gc.collect()
        held = [each for each in gc.get_referents(*gc.garbage) if isinstance(each, np.ndarray)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert sum(each.nbytes for each in held) < 1000
