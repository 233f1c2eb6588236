"""QM7: 7,165 small organic molecules and their atomization energies.

Blum and Reymond, J. Am. Chem. Soc. 131, 8732 (2009); Rupp et al., Phys. Rev. Lett. 108, 058301
(2012).
"""

import zlib
from pathlib import Path

import numpy as np
from scipy.constants import Avogadro as AVOGADRO
from scipy.constants import angstrom, calorie, eV, kilo, physical_constants
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from orbifield.sources.client import DamagedReply
from orbifield.structures import Structures
from orbifield.structures.building import assemble

FILE = "qm7.mat"
HOSTS = (  # the mirror comes first because it has HTTPS, and no hash is published
    "https://deepchemdata.s3-us-west-1.amazonaws.com/datasets",
    "http://quantum-machine.org/data",
)
ROWS, MAX_ATOMS, FOLDS = 7165, 23, 5
ELEMENTS = (1, 6, 7, 8, 16)
BOHR = physical_constants["Bohr radius"][0] / angstrom
KCAL_PER_MOL = kilo * calorie / AVOGADRO / eV
HYDROGEN_BOND_LENGTHS = (0.9, 1.2)  # Å, for O-H, N-H and C-H


def read_qm7(path: Path) -> Structures:
    """The molecules in Å and eV. Raises `DamagedReply` unless the file looks like QM7."""
    try:
        with path.open("rb") as file:
            table = loadmat(file, variable_names=("Z", "R", "T", "P"))
        numbers = table["Z"].astype(int).reshape(ROWS, MAX_ATOMS)  # padded with 0
        positions = table["R"].astype(float).reshape(ROWS, MAX_ATOMS, 3) * BOHR
        energies = table["T"].astype(float).reshape(ROWS) * KCAL_PER_MOL
        members = table["P"].astype(int).reshape(FOLDS, -1)  # the rows of each fold
    except (MatReadError, ValueError, TypeError, LookupError, OSError, zlib.error) as error:
        raise DamagedReply(f"the file is cut short or is not QM7 ({error})") from error
    present = numbers > 0
    if not (
        np.array_equal(np.sort(members, axis=None), np.arange(ROWS))
        and np.isin(numbers[present], ELEMENTS).all()
        and np.isfinite(positions).all()
        and (energies < 0).all()
    ):
        raise DamagedReply("the file's elements, positions, energies or folds are not QM7's")
    shortest, longest = HYDROGEN_BOND_LENGTHS
    if not shortest < (bond := _typical_hydrogen_bond(numbers, positions)) < longest:
        raise DamagedReply(f"the file's lengths are not in bohr: bonds to H come to {bond:.2f} Å")
    folds = np.empty(ROWS)
    folds[members] = np.arange(FOLDS)[:, None]
    return assemble(
        present.sum(axis=1),
        numbers[present],
        positions[present],
        np.zeros((ROWS, 3, 3)),
        np.zeros((ROWS, 3), bool),
        ids=[f"qm7-{row:04}" for row in range(1, ROWS + 1)],
        source="qm7",
        info={"atomization_energy": energies, "fold": folds},
    )


def _typical_hydrogen_bond(numbers: np.ndarray, positions: np.ndarray) -> float:
    molecules, atoms = np.nonzero(numbers == 1)
    distances = np.linalg.norm(positions[molecules] - positions[molecules, atoms, None], axis=2)
    return float(np.median(distances.min(axis=1, initial=np.inf, where=numbers[molecules] > 1)))
