"""What makes a structure unusable, as far as it shows without a neighbour search."""

import numpy as np

from orbifield.structures.batch import Structures

MAX_SITES = 5_000_000
MAX_LENGTH = 1e7  # Å; beyond it, rounding would blur positions by more than 1e-9 Å
MIN_VOLUME_PER_ATOM = 0.5  # Å³; diamond has 5.7
FLATNESS = 1e-7  # the least volume of a cell, over the product of its edges


def find_problems(structures: Structures) -> dict[int, str]:
    """The first fault of each unusable structure, by index."""
    problems: dict[int, str] = {}

    def flag(bad: np.ndarray, cause: str) -> None:
        for index in bad.nonzero()[0].tolist():
            problems.setdefault(index, cause)

    flag(structures.sizes == 0, "it has no atoms")
    flag(structures.sizes > MAX_SITES, f"it has more sites than the limit of {MAX_SITES:,}")
    flag_sites(problems, structures, structures.species[:, 0] == 0, "is of an unknown element")
    magnitudes = np.abs(structures.positions)
    if not magnitudes.max(initial=0) <= MAX_LENGTH:
        flag_sites(
            problems,
            structures,
            ~np.isfinite(magnitudes).all(axis=1),
            "has a NaN or infinite coordinate",
        )
        far = (magnitudes > MAX_LENGTH).any(axis=1)
        flag_sites(problems, structures, far, f"lies past the limit of {MAX_LENGTH:g} Å")
    if structures.pbc.any():
        vectors = np.where(structures.pbc[:, :, None], structures.cells, 0.0)
        sane = np.abs(vectors).max(axis=(1, 2)) <= MAX_LENGTH
        flag(~sane, f"its cell has an entry that is NaN or past the limit of {MAX_LENGTH:g} Å")
        vectors[~sane] = 0
        gram = vectors @ vectors.transpose(0, 2, 1) + ~structures.pbc[:, :, None] * np.eye(3)
        squared_volume = np.linalg.det(gram)
        flag(
            squared_volume <= FLATNESS**2 * np.einsum("nii->ni", gram).prod(axis=1),
            "its cell is flat: the periodic lattice vectors are zero or linearly dependent",
        )
        flag(
            structures.pbc.all(axis=1)
            & (squared_volume < (MIN_VOLUME_PER_ATOM * structures.n_atoms) ** 2),
            f"its cell is denser than the limit of {MIN_VOLUME_PER_ATOM} Å³ an atom "
            "(are its lengths in Å?)",
        )
    return problems


def flag_sites(
    problems: dict[int, str], structures: Structures, bad: np.ndarray, cause: str
) -> None:
    """Add "site N <cause>" for the first bad site of each structure that has no problem yet."""
    if bad.any():
        sites = np.flatnonzero(bad)
        owners, first = np.unique(structures.owners[sites], return_index=True)
        for owner, site in zip(owners.tolist(), sites[first], strict=True):
            problems.setdefault(owner, f"site {site - structures.offsets[owner]} {cause}")
