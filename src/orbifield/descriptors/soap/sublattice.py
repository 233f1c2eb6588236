"""The descriptor with which Broyles et al. (2024) predict magnetic order in uranium compounds."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from orbifield.descriptors.base import Descriptor
from orbifield.descriptors.checks import find_undescribed_elements
from orbifield.descriptors.soap.centres import Centres, list_atoms
from orbifield.descriptors.soap.columns import lay_out_blocks
from orbifield.descriptors.soap.spectrum import Densities, SoapSettings
from orbifield.errors import OrbifieldError
from orbifield.structures import Structures
from orbifield.structures.batch import offsets_from_sizes
from orbifield.structures.composition import element_amounts
from orbifield.structures.elements import FAMILIES, SYMBOLS, element_property, parse_elements
from orbifield.structures.symmetry import MAX_SITES_SEARCHED, find_symmetry

PAPERS_SOAP = SoapSettings(r_cut=5.0, n_max=5, l_max=3, sigma=1.0)
ELEMENTS = (*SYMBOLS[1:119], "Uue", "Ubn")  # the paper counts 120
CELL_COLUMNS = ("space_group", "atoms", "volume", "density")
METALS = [*FAMILIES["transition-metals"], *range(104, 113)]
F_BLOCK = [*FAMILIES["lanthanides"], *FAMILIES["actinides"]]
DENSITY_UNIT = 1.66053906892  # g/cm³ in one dalton per Å³


class SublatticeOverlaps(Descriptor):
    """Composition, cell, and SOAP overlaps among one element and the transition metals.

    The 163 columns are 120 element fractions; the space group; the primitive cell's atoms, volume
    (Å³) and density (g/cm³); and an overlap for the centre element and each of 38 transition
    metals. An element's overlap adds up, over its sites in the primitive cell, every SOAP entry
    that pairs it with an element of the sublattice. It is 0 where the element is absent.

    Parameters
    ----------
    centre : element or None
        None learns in `fit` the lanthanide or actinide that most structures hold, or if there is
        none, the element that most do.
    n_jobs : int or None
        Threads; -1 is all cores.

    Examples
    --------
    >>> from ase.build import bulk
    >>> overlaps = SublatticeOverlaps()
    >>> values = overlaps.fit_transform(bulk("UN", "rocksalt", a=4.89, cubic=True))[0]
    >>> row = dict(zip(overlaps.get_feature_names_out(), values))
    >>> print(row["space_group"], row["atoms"], row["centre_overlap(U)"] > 0)
    225.0 2.0 True
    """

    _chunk_cost = 512.0  # the symmetry search is slow

    def __init__(self, *, centre: str | int | None = None, n_jobs: int | None = None) -> None:
        self.centre = centre
        self.n_jobs = n_jobs

    def fitted_params(self) -> dict[str, Any]:
        return super().fitted_params() | {"centre": SYMBOLS[self._centre()]}

    @property
    def learns_columns(self) -> bool:
        return self.centre is None

    def _check_params(self) -> None:
        if self.centre is not None and len(parse_elements([self.centre])) != 1:
            raise OrbifieldError(f"centre must be one element, not {self.centre!r}")

    def _learn(self, structures: Structures) -> None:
        self.centre_ = choose_centre((element_amounts(structures) > 0).sum(axis=0))

    def _centre(self) -> int:
        if self.centre is not None:
            return parse_elements([self.centre])[0]
        check_is_fitted(self, "centre_", msg="%(name)s needs its centre: call fit, or name it")
        return self.centre_

    def _column_names(self) -> list[str]:
        return [
            *(f"fraction({symbol})" for symbol in ELEMENTS),
            *CELL_COLUMNS,
            f"centre_overlap({SYMBOLS[self._centre()]})",
            *(f"overlap({SYMBOLS[number]})" for number in METALS),
        ]

    def _own_failures(self, batch: Structures) -> dict[int, str]:
        causes = find_undescribed_elements(batch)
        for index in np.flatnonzero(batch.sizes > MAX_SITES_SEARCHED).tolist():
            causes[index] = f"it has more sites than the symmetry search's {MAX_SITES_SEARCHED:,}"
        for index in np.flatnonzero(~batch.is_bulk).tolist():
            causes[index] = (
                "it is a molecule, wire or sheet, and the sublattice overlaps need a crystal that "
                "is periodic in three directions"
            )
        return causes

    def _fill(self, batch: Structures, out: np.ndarray) -> None:
        # What adds up over a cell is divided by its repeats, which gives the primitive cell's.
        groups, repeats = find_symmetry(batch)
        amounts = element_amounts(batch, len(ELEMENTS) + 1)
        mass_table = np.nan_to_num(element_property("mass"))
        masses = batch.sum_sites((mass_table[batch.elements] * batch.occupancies).sum(axis=1))
        sublattice = [self._centre(), *METALS]
        out[:] = np.column_stack(
            [
                amounts[:, 1:] / batch.n_atoms[:, None],
                groups,
                batch.n_atoms / repeats,
                batch.volumes / repeats,
                DENSITY_UNIT * masses / batch.volumes,
                _overlaps(batch, sublattice)[:, sublattice] / repeats[:, None],
            ]
        )


def _overlaps(batch: Structures, sublattice: list[int]) -> np.ndarray:
    """The paper's Eq. 1 for each cell, with column Z for element Z."""
    overlaps = np.zeros((len(batch), len(SYMBOLS)))
    atoms = list_atoms(batch, np.isin(batch.elements, sublattice))
    if len(atoms.sites) == 0:
        return overlaps
    # A row for each element of each structure, whose densities are numbered from 0.
    keys, rows = np.unique(atoms.owners * len(SYMBOLS) + atoms.elements, return_inverse=True)
    owners = keys // len(SYMBOLS)
    slots = np.arange(len(keys)) - offsets_from_sizes(np.bincount(owners))[owners]
    layout = lay_out_blocks(int(slots.max()) + 1, PAPERS_SOAP.n_max, PAPERS_SOAP.l_max, "off")
    order = np.argsort(rows, kind="stable")
    points = batch.positions[atoms.sites[order]]
    centres = Centres(atoms.owners[order], order, points, rows[order], atoms.occupancies[order])
    spectra = np.zeros((len(keys), layout.starts[-1]))
    densities = Densities(PAPERS_SOAP, layout, batch, atoms, slots[rows], np.ones(len(rows)))
    densities.write_spectra(centres, spectra, n_jobs=None)
    row, block = np.nonzero((layout.pairs == slots[:, None, None]).any(axis=2))
    sums = np.add.reduceat(spectra, layout.starts[:-1], axis=1)
    overlaps.flat[keys] = np.bincount(row, sums[row, block])
    return overlaps


def choose_centre(holders: np.ndarray) -> int:
    """The f-block element, or failing that any, that the most structures hold."""
    candidates = F_BLOCK if holders[F_BLOCK].any() else range(1, len(ELEMENTS) - 1)
    return max(candidates, key=lambda number: (holders[number], number))
