"""SOAP beside DScribe and featomic, from ASE Atoms to one dense array.

DScribe gives the same numbers. featomic has a basis of its own, of the same size, and is spared
the neighbours between `r_cut` and `r_cut` + 3.7 `sigma` that the other two count. Every
calculator is built before the clock starts. The peers take a disordered cell as if it were ordered.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from ase import Atoms
from ase.build import bulk
from harness import Case

import orbifield as of

R_CUT, SIGMA = 5.0, 0.5
BASES = ((5, 3), (8, 6))


def cases(data_dir: Path | None) -> Iterator[Case]:
    chosen = [("SOAP, 1,000-atom cell", [_alloy()], "none")]
    chosen += [("SOAP, small dense cells", _small_cells(), "none")]
    if data_dir is not None:
        molecules = inputs.as_atoms(of.read(data_dir / "qm7.extxyz.gz")[::24])
        chosen += [("SOAP, QM7", molecules, "none"), ("SOAP, QM7 averaged", molecules, "mean")]
    chosen += [(f"SOAP, {name}", make(), "mean") for name, make in inputs.KINDS.items()]
    for name, atoms, pooling in chosen:
        species = sorted(set(of.as_structures(atoms).elements.ravel().tolist()) - {0})
        for n_max, l_max in BASES[:1] if name.removeprefix("SOAP, ") in inputs.KINDS else BASES:
            ours = of.SOAP(
                r_cut=R_CUT, n_max=n_max, l_max=l_max, sigma=SIGMA, species=species, pooling=pooling
            )
            yield Case(
                name=f"{name} ({n_max},{l_max})",
                ours=partial(ours.transform, atoms),
                peers={"DScribe": _dscribe(ours, atoms), "featomic": _featomic(ours, atoms)},
                size=inputs.count_sites(atoms),
                unit="atoms",
            )


def _alloy() -> Atoms:
    atoms = bulk("Ni", cubic=True).repeat((5, 5, 10))
    atoms.numbers = np.random.default_rng(0).choice([24, 27, 28], len(atoms))
    atoms.rattle(0.05)
    atoms.wrap()
    return atoms


def _small_cells() -> list[Atoms]:
    """Rattled binary metals of 2 to 12 atoms."""
    rng = np.random.default_rng(0)
    cells = []
    for seed in range(300):
        atoms = bulk(("Fe", "Co", "Ni")[seed % 3]).repeat((2, *rng.integers(1, (4, 2))))
        atoms.numbers = np.resize(rng.choice([13, 26, 27, 28], 2, replace=False), len(atoms))
        atoms.rattle(0.05, seed=seed)
        atoms.wrap()
        cells.append(atoms)
    return cells


def _dscribe(ours: of.SOAP, atoms: list[Atoms]) -> Callable[[], np.ndarray]:
    from dscribe.descriptors import SOAP

    peer = SOAP(
        R_CUT,
        ours.n_max,
        ours.l_max,
        SIGMA,
        species=ours.species,
        periodic=bool(atoms[0].pbc.all()),
        average="off" if ours.per_site else "outer",
    )
    return lambda: (
        np.vstack([peer.create(one) for one in atoms]) if atoms[1:] else peer.create(atoms)
    )


def _featomic(ours: of.SOAP, atoms: list[Atoms]) -> Callable[[], np.ndarray]:
    import featomic

    radial = featomic.basis.Gto(max_radial=ours.n_max - 1)
    peer = featomic.SoapPowerSpectrum(
        cutoff=featomic.cutoff.Cutoff(radius=R_CUT, smoothing=None),
        density=featomic.density.Gaussian(width=SIGMA),
        basis=featomic.basis.TensorProduct(max_angular=ours.l_max, radial=radial),
    )

    def run() -> np.ndarray:
        blocks = peer.compute(atoms).keys_to_samples("center_type")
        rows = blocks.keys_to_properties(["neighbor_1_type", "neighbor_2_type"]).block().values
        if ours.per_site:
            return rows
        edges = np.cumsum([len(one) for one in atoms[:-1]])
        return np.array([part.mean(axis=0) for part in np.split(rows, edges)])

    return run
