"""Model-labelled bulk and shear moduli, which teach the pretrained network what is stiff.

They come from CHGNet 0.3.0 (Deng et al., Nat. Mach. Intell. 5, 1031, 2023),
which is in the dependency group `training`.
"""

import numpy as np

from orbifield._threads import cut_evenly
from orbifield.structures import Structures
from orbifield.structures.building import strained

STRETCH, SHEAR = 0.02, 0.05  # of each length; the norm of the shear strain
BATCH = 8


def label_moduli(cells: Structures) -> np.ndarray:
    """(n, 2) in GPa, with the ions clamped, and along one random shear for each crystal."""
    from chgnet.model import CHGNet

    potential = CHGNet.load(model_name="0.3.0", use_device="cpu", verbose=False)
    shears = np.random.default_rng(0).normal(size=(len(cells), 3, 3))
    shears += shears.mT
    shears -= np.einsum("nii->n", shears)[:, None, None] / 3 * np.eye(3)
    shears *= SHEAR / np.linalg.norm(shears, axis=(1, 2), keepdims=True)
    potential.graph_converter.set_isolated_atom_response("ignore")
    maps = np.eye(3) + np.multiply.outer([1, -1], STRETCH * np.eye(3) + shears)
    change = np.empty((len(cells), 3, 3))
    for chunk in cut_evenly(len(cells), BATCH):
        pairs = [
            each for own in maps[:, chunk] for each in strained(cells[chunk], own).to_pymatgen()
        ]
        stresses = np.array([one["s"] for one in potential.predict_structure(pairs, task="efs")])
        change[chunk] = np.subtract(*np.split(stresses, 2)) / 2
    bulk = np.einsum("nii->n", change) / (9 * STRETCH)
    return np.column_stack([bulk, np.einsum("nij,nij->n", change, shears) / (2 * SHEAR**2)])
