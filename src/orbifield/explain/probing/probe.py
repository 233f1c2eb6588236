"""Ask a model about changed copies of one structure."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orbifield._progress import tracking
from orbifield.descriptors.fingerprint.scale import site_radii
from orbifield.descriptors.voronoi.tessellation import all_faces
from orbifield.explain.quantities.bonds import Kinds, only_bonds, only_contacts, tally_bonds
from orbifield.geometry.voronoi import Faces
from orbifield.learning.data.featurizers import reads_formulas, split_inputs
from orbifield.learning.disorder.arrangements import arranged_sizes
from orbifield.learning.disorder.supercells import repeat_cells
from orbifield.learning.ensemble.transform import measure_sizes
from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.structures import Structures
from orbifield.structures.building import strained
from orbifield.structures.primitive import primitive_cells


@dataclass
class Probe:
    """A model, and the rows of one cell to explain: the cell, or some of its sites."""

    model: Model
    cell: Structures
    sites: np.ndarray  # each row's site in `cell`; one 0 for a structure target
    columns: np.ndarray  # each row's predicted class, or 0
    factor: float = 1.0  # from a prediction for `cell` to that for the cell that was given

    @classmethod
    def of(
        cls, model: Model, structure: Structures, sites: np.ndarray, columns: np.ndarray
    ) -> "Probe":
        """On the standard primitive cell, so that every choice of cell gets the same answers."""
        probe = cls(model, replace(structure, arrays={}, site_labels=None), sites, columns)
        if not probe.is_local:
            return probe
        with tracking(None):
            cell = primitive_cells(probe.cell)
        return probe._moved(cell, _match_sites(structure, cell, sites) if probe.per_site else sites)

    def _moved(self, cell: Structures, sites: np.ndarray) -> "Probe":
        old, new = (
            self.model.ensemble.transform.divisors(measure_sizes(c)) for c in (self.cell, cell)
        )
        return replace(self, cell=cell, sites=sites, factor=self.factor * float(old[0] / new[0]))

    @cached_property
    def larger(self) -> "Probe":
        """On a supercell where no atom touches its own image, which can then be replaced alone."""
        probe, copies = self, 1
        while (
            self.is_local
            and copies < 64
            and (probe.contacts.centre == probe.contacts.neighbour).any()
        ):
            copies *= 2
            cell, parents = repeat_cells(self.cell, copies * int(self.cell.sizes[0]))
            probe = self._moved(cell, parents.searchsorted(self.sites))
        return probe

    @property
    def is_local(self) -> bool:
        """Whether the model looks at surroundings, and not at the cell as it is written."""
        descriptors = getattr(split_inputs(self.model.featurizer)[0], "descriptors", [])
        is_pooled = all(getattr(each, "pooling", "sum") != "sum" for each in descriptors)
        return is_pooled and not self.is_by_formula

    @property
    def is_by_formula(self) -> bool:
        return reads_formulas(self.model.featurizer) or bool(self.cell.is_formula[0])

    @property
    def per_site(self) -> bool:
        return self.model.target.per_site

    @property
    def cost(self) -> int:
        """About how many sites the model looks at for one copy."""
        return int(arranged_sizes(self.cell)[0])

    @cached_property
    def contacts(self) -> Faces:
        return only_contacts(all_faces(self.cell))

    @cached_property
    def kinds(self) -> Kinds:
        return tally_bonds(self.cell, only_bonds(self.cell, self.contacts), self.per_site)

    def copies(self, n: int) -> Structures:
        return self.cell[np.zeros(n, np.int64)]

    def with_species(self, species: np.ndarray) -> Structures:
        """A copy for each of `species`, scaled so that its short bonds suit their new atoms."""
        batch = self.copies(len(species))
        species = species.reshape(batch.species.shape) * (batch.occupancies > 0)
        batch = replace(batch, species=species)
        if self.is_by_formula or not len(self.contacts.centre):
            return batch
        radii, contacts = site_radii(self.cell), self.contacts
        reach = radii[contacts.centre] + radii[contacts.neighbour]
        weights = contacts.solid_angle * (reach / contacts.distance) ** 4
        by_site = np.bincount(contacts.centre, weights / reach, len(radii))
        scales = site_radii(batch).reshape(len(batch), -1) @ by_site / (radii @ by_site)
        return strained(batch, scales[:, None, None] * np.eye(3))

    def ask(self, copies: Structures) -> np.ndarray:
        """(n_copies, n_rows): the value, or the probability of the row's class; NaN if refused."""
        with tracking(None):
            values = predict_values(self.model, copies, None)
        values = values.reshape(len(copies), -1, values.shape[1])
        return self.factor * values[:, self.sites, self.columns]


def predict_values(model: Model, batch: Structures, n_jobs: int | None) -> np.ndarray:
    """A row for each structure or site, of its value or its probabilities."""
    values = predict_together([model], batch, n_jobs).by_model[0].answer.prediction.value
    values = values.reshape(-1, len(model.target.classes) or 1)
    is_split = model.target.per_site and len(values) > len(batch.positions)
    return values[np.nonzero(batch.occupancies)[1] == 0] if is_split else values  # the main element


def _match_sites(structure: Structures, cell: Structures, sites: np.ndarray) -> np.ndarray:
    """The first site of `cell` that has the surroundings of each of the structure's `sites`."""
    gaps = np.abs(_signatures(structure)[sites, None] - _signatures(cell)).sum(axis=2)
    return np.argmax(gaps <= gaps.min(axis=1, keepdims=True) + 1e-6, axis=1)


def _signatures(one: Structures) -> np.ndarray:
    faces = all_faces(one)
    tags = [np.sqrt((one.occupancies * one.elements).sum(axis=1))]
    for power in (1, 2, 1):
        heard = faces.solid_angle / (4 * np.pi) * (faces.distance / 2.5) ** power
        tags.append(np.bincount(faces.centre, heard * tags[-1][faces.neighbour], len(tags[0])))
    return np.column_stack([100 * one.numbers, *tags])
