"""The Voronoi descriptors, from Atoms to the array, beside matminer and voro++'s cells alone."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from ase import Atoms
from harness import Case
from matminer.featurizers.structure import OrbitalFieldMatrix, SiteStatsFingerprint
from matminer.utils.caching import _get_all_nearest_neighbors
from pymatgen.io.ase import AseAtomsAdaptor
from voro import PEER, tessellate

import orbifield as of


def cases(data_dir: Path | None) -> Iterator[Case]:
    ofm, fingerprint = of.OrbitalFieldMatrix(), of.VoronoiFingerprint()
    theirs = {"matminer": partial(_matminer, OrbitalFieldMatrix())}
    cells = {PEER: tessellate}
    preset = SiteStatsFingerprint.from_preset("LocalPropertyDifference_ward-prb-2017")
    ward = {"matminer (Ward's local properties)": partial(_matminer, preset)}
    if data_dir is not None:
        latx = inputs.as_atoms(of.read(data_dir / "latx.extxyz.gz"))
        yield _case("OFM, latx", ofm, latx, theirs, latx[::150])
        yield _case("OFM, latx", ofm, latx, cells)
        alone = {"one thread": lambda atoms: partial(ofm.transform, atoms)}
        yield _case("OFM, latx, two threads", of.OrbitalFieldMatrix(n_jobs=2), latx, alone)
        yield _case("fingerprint, latx", fingerprint, latx, ward, latx[::600])
    for name, make in inputs.KINDS.items():
        yield _case(f"OFM, {name}", ofm, make(), cells if name in inputs.CRYSTALS else {})
    yield _case("OFM, 1,000,000-atom cell", ofm, [inputs.huge_cell()[0].repeat((5, 2, 1))], {})
    for name, make in inputs.KINDS.items():
        atoms = make()
        peers = {} if name in ("100,000-atom cell", "slabs", "molecules") else ward
        yield _case(f"fingerprint, {name}", fingerprint, atoms, peers, atoms[:3])
    for name in ("one small crystal a call", "many small crystals"):
        atoms = inputs.CRYSTALS[name]()
        local = of.LocalCoulombMatrix(pooling="none").fit(atoms)
        yield _case(f"local Coulomb matrix, {name}", local, atoms, cells)


def _case(name: str, ours, atoms: list[Atoms], peers: dict, sample: list | None = None) -> Case:
    """Each of `peers` makes a call from the atoms, or from a `sample` if it is slow."""
    calls = {peer: prepare(sample or atoms) for peer, prepare in peers.items()}
    sizes = inputs.count_sites(atoms), inputs.count_sites(sample or atoms)
    return Case(name, partial(ours.transform, atoms), calls, sizes[0], "site", sizes[1])


def _matminer(featurizer: OrbitalFieldMatrix, atoms: list[Atoms]) -> Callable[[], object]:
    structures = [AseAtomsAdaptor.get_structure(one) for one in atoms]

    def run() -> np.ndarray:
        _get_all_nearest_neighbors.cache_clear()  # or a repeat would reuse the last tessellation
        return np.array([featurizer.featurize(structure) for structure in structures])

    return run
