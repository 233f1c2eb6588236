"""The volumes of candidates: the bundled model for end members, and Vegard's law between them.

An end member has one element, or none, on each sublattice. Many candidates share a few of them,
and each is predicted once.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orbifield._progress import tracking
from orbifield.discover.candidates.mixes import TRACE, Mixes, hash_rows
from orbifield.discover.candidates.parent import Parent
from orbifield.discover.candidates.series import SeriesChunk, fill
from orbifield.learning.model.model import Model
from orbifield.learning.model.predicting import predict_together
from orbifield.properties.catalogue import load
from orbifield.structures.building import concatenate

MAX_REMEMBERED = 200_000  # end members
# The share of a candidate's end members that need a prediction. With a few vacancies, one of them
# may be mostly vacuum and have none.
LEAST_ANSWERED = 0.75


class EndMembers(NamedTuple):
    """Each candidate as a weighted mean of end members."""

    owners: np.ndarray
    weights: np.ndarray
    members: np.ndarray  # indices into `species` and `hashes`
    species: np.ndarray  # (n_members, n_sublattices)
    hashes: np.ndarray


class VolumeScaler:
    def __init__(self, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        self.known: dict[tuple[Parent, int], float] = {}  # by the end member's hash

    @cached_property
    def model(self) -> Model:
        return load("volume")

    def ratios(self, chunks: Sequence[SeriesChunk]) -> list[np.ndarray]:
        """Each crystal's volume over its parent's; NaN where the model has no answer."""
        if len(self.known) > MAX_REMEMBERED:
            self.known.clear()
        parents = [chunk.series.parent for chunk in chunks]
        terms = {
            index: _end_members(parent, chunks[index].mixes)
            for index, parent in enumerate(parents)
            if parent.one.is_bulk[0]
        }
        self._predict([(parents[index], own) for index, own in terms.items()])
        ratios = [np.ones(len(chunk.numbers)) for chunk in chunks]
        for index, own in terms.items():
            owners, weights = own.owners, own.weights
            known = [self.known[parents[index], key] for key in own.hashes.tolist()]
            volumes = np.array(known)[own.members]
            n, answered = len(ratios[index]), weights * np.isfinite(volumes)
            totals = np.bincount(owners, answered, n)
            totals[totals < LEAST_ANSWERED * np.bincount(owners, weights, n)] = np.nan
            means = np.bincount(owners, weights * np.nan_to_num(volumes), n) / totals
            ratios[index] = means / parents[index].one.volumes
        return ratios

    def _predict(self, wanted: list[tuple[Parent, EndMembers]]) -> None:
        keys, batches = [], []
        for parent, terms in wanted:
            own = [(parent, key) for key in terms.hashes.tolist()]
            if new := [row for row, key in enumerate(own) if key not in self.known]:
                keys += [own[row] for row in new]
                species = terms.species[new, :, None]
                amounts = (species > 0) * parent.capacities[:, None]
                batches.append(fill(parent, Mixes(species, amounts)))
        if batches:
            crystals = concatenate(batches)
            with tracking(None):
                (predicted,) = predict_together([self.model], crystals, self.n_jobs)
            self.known.update(
                zip(
                    keys,
                    (predicted.answer.prediction.value * crystals.n_atoms).tolist(),
                    strict=True,
                )
            )


def _end_members(parent: Parent, mixes: Mixes) -> EndMembers:
    """Split each candidate into end members, whose weighted mean has its composition.

    One number from 0 to 1 picks the species of all sublattices at once. So the number of end
    members is about the sum of the sublattices' species, and not their product.
    """
    order = np.argsort(mixes.species - 1, axis=2)  # as bytes, which puts the padding last
    species = np.pad(np.take_along_axis(mixes.species, order, 2), ((0, 0), (0, 0), (0, 1)))
    ends = np.take_along_axis(mixes.amounts, order, 2).cumsum(axis=2) / parent.capacities[:, None]
    edges = np.pad(np.sort(ends.reshape(len(ends), -1)), ((0, 0), (1, 0)))
    lengths = np.diff(edges, append=1.0)
    owners, steps = np.nonzero(lengths > TRACE)
    weights = lengths[owners, steps]
    slots = (ends[owners] < (edges[owners, steps] + weights / 2)[:, None, None]).sum(axis=2)
    picked = species[owners[:, None], np.arange(species.shape[1]), slots]
    has_atoms = picked.any(axis=1)
    owners, weights, picked = owners[has_atoms], weights[has_atoms], picked[has_atoms]
    hashes, firsts, members = np.unique(hash_rows(picked), return_index=True, return_inverse=True)
    return EndMembers(owners, weights, members, picked[firsts], hashes)
