"""The Voronoi descriptors, from Atoms to the array, beside matminer and voro++'s cells alone."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import freud
import inputs
import numpy as np
from ase import Atoms
from harness import Case
from matminer.featurizers.structure import OrbitalFieldMatrix, SiteStatsFingerprint
from pymatgen.io.ase import AseAtomsAdaptor

import orbifield as of


def cases(data_dir: Path | None) -> Iterator[Case]:
    freud.parallel.set_num_threads(1)
    ofm = of.OrbitalFieldMatrix()
    if data_dir is not None:
        latx = inputs.as_atoms(of.read(data_dir / "latx.extxyz.gz"))
        ours, sample = partial(ofm.transform, latx), latx[::150]
        yield Case(
            "OFM, latx",
            ours,
            {"matminer": _matminer(OrbitalFieldMatrix(), sample)},
            _sites(latx),
            "site",
            _sites(sample),
        )
        yield Case("OFM, latx", ours, {"freud (cells only)": _freud(latx)}, _sites(latx), "site")
        threaded = partial(of.OrbitalFieldMatrix(n_jobs=2).transform, latx)
        yield Case("OFM, latx, two threads", threaded, {"one thread": ours}, _sites(latx), "site")
        ward = SiteStatsFingerprint.from_preset("LocalPropertyDifference_ward-prb-2017")
        yield Case(
            "Voronoi fingerprint, latx",
            partial(of.VoronoiFingerprint().transform, latx),
            {"matminer (Ward's local properties)": _matminer(ward, sample[::4])},
            _sites(latx),
            "site",
            _sites(sample[::4]),
        )
    for name, make in inputs.CRYSTALS.items():
        atoms = make()
        yield Case(
            f"OFM, {name}",
            partial(ofm.transform, atoms),
            {"freud (cells only)": _freud(atoms)},
            _sites(atoms),
            "site",
        )
    one = inputs.one_crystal()
    yield Case(
        "OFM, one small crystal a call",
        partial(ofm.transform, one),
        {"matminer": _matminer(OrbitalFieldMatrix(), one)},
        5,
        "site",
    )
    million = [inputs.huge_cell()[0].repeat((5, 2, 1))]
    for name, atoms in (
        ("1,000,000-atom cell", million),
        ("molecules", inputs.molecules()),
        ("disordered cells", inputs.disordered()),
    ):
        yield Case(f"OFM, {name}", partial(ofm.transform, atoms), {}, _sites(atoms), "site")


def _sites(atoms: list[Atoms]) -> int:
    return sum(map(len, atoms))


def _matminer(featurizer: OrbitalFieldMatrix, atoms: list[Atoms]) -> Callable[[], object]:
    structures = [AseAtomsAdaptor.get_structure(one) for one in atoms]
    return lambda: np.array([featurizer.featurize(structure) for structure in structures])


def _freud(atoms: list[Atoms]) -> Callable[[], None]:
    """Its boxes are upper triangular and centred on 0. The conversion is not timed."""
    systems = []
    for one in atoms:
        box = freud.box.Box.from_matrix(np.linalg.cholesky(one.cell @ one.cell.T).T)
        systems.append((box, box.make_absolute(one.get_scaled_positions())))

    def run() -> None:
        with _silenced():
            for system in systems:
                freud.locality.Voronoi().compute(system)

    return run


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """voro++ reports each buffer that it grows on stderr."""
    kept = os.dup(2)
    os.dup2(_NOWHERE, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


_NOWHERE = os.open(os.devnull, os.O_WRONLY)
