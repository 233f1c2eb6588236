"""The volumes of candidates: the bundled model for end members, and Vegard's law between them.

An end member has one element, or none, on each sublattice. Many candidates share a few of them,
and each is predicted once. Where a parent has very many, a sample is, and the rest interpolated.
"""

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from orbifield._progress import tracking
from orbifield.discover.candidates.low_rank import fit_factors, look_up
from orbifield.discover.candidates.mixes import TRACE, Mixes, hash_rows
from orbifield.discover.candidates.parent import Parent
from orbifield.discover.candidates.series import Chunk, Series, fill
from orbifield.learning.model.model import Model, load
from orbifield.learning.model.predicting import predict_together
from orbifield.structures.building import concatenate

MAX_REMEMBERED = 200_000  # end members
# Of a candidate's weight. A few vacancies, whose end member may be mostly vacuum, then do no harm.
LEAST_ANSWERED = 0.75
MOST_PREDICTED, SAMPLE = 40_000, 10_000  # end members of one parent
MEAN_ERROR = 0.025  # of interpolated volumes, relatively; past it, all are predicted
log = logging.getLogger("orbifield")


class Terms(NamedTuple):
    """Each candidate as a weighted mean of end members."""

    owners: np.ndarray
    weights: np.ndarray
    members: np.ndarray  # indices into `species` and `hashes`
    species: np.ndarray  # (n_members, n_sublattices)
    hashes: np.ndarray


class Volumes:
    def __init__(self, series: Sequence[Series], n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        self.known: dict[tuple[Parent, int], float] = {}
        self.interpolations: dict[Parent, Callable[[np.ndarray], np.ndarray]] = {}
        for own in series:
            if own.parent.one.is_bulk[0] and len(own.numbers) > MOST_PREDICTED:
                self._interpolate(own.parent, own.numbers)

    @cached_property
    def model(self) -> Model:
        return load("volume")

    def ratios(self, chunks: Sequence[Chunk]) -> list[np.ndarray]:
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
            volumes = self._recall(parents[index], own)[own.members]
            n, answered = len(ratios[index]), weights * np.isfinite(volumes)
            totals = np.bincount(owners, answered, n)
            totals[totals < LEAST_ANSWERED * np.bincount(owners, weights, n)] = np.nan
            means = np.bincount(owners, weights * np.nan_to_num(volumes), n) / totals
            ratios[index] = means / parents[index].one.volumes
        return ratios

    def _recall(self, parent: Parent, terms: Terms) -> np.ndarray:
        return np.array([self.known[parent, key] for key in terms.hashes.tolist()])

    def _interpolate(self, parent: Parent, numbers: np.ndarray) -> None:
        """Keep an interpolation if it saves much, and does well on held-out end members."""
        sample = np.random.default_rng(0).choice(numbers, SAMPLE, replace=False)
        terms = _end_members(parent, parent.mixes(sample))
        if len(terms.hashes) < MOST_PREDICTED * -np.expm1(-len(terms.members) / MOST_PREDICTED):
            return  # they repeat as in draws from fewer
        terms = terms._replace(species=terms.species[:SAMPLE], hashes=terms.hashes[:SAMPLE])
        self._predict([(parent, terms)])
        edges = np.cbrt(self._recall(parent, terms))  # in the order of the hashes, so at random
        tested, fitted = np.split(np.flatnonzero(np.isfinite(edges)), [SAMPLE // 20])
        if len(fitted) < SAMPLE / 2:
            return
        unit = edges[fitted].mean()
        factors = fit_factors(terms.species[fitted], edges[fitted] / unit)
        misses = (unit * look_up(factors, terms.species[tested]) / edges[tested]) ** 3 - 1
        if (error := np.nanmean(np.abs(misses))) < MEAN_ERROR:
            self.interpolations[parent] = lambda species: (unit * look_up(factors, species)) ** 3
            log.info(
                f"Volumes from {parent.id} are interpolated from {len(fitted):,} predictions, "
                f"and differ from the model's by about {error:.1%}"
            )

    def _predict(self, wanted: list[tuple[Parent, Terms]]) -> None:
        keys, batches = [], []
        for parent, terms in wanted:
            own = [(parent, key) for key in terms.hashes.tolist()]
            new = np.flatnonzero([key not in self.known for key in own])
            found = np.full(len(new), np.nan)
            if parent in self.interpolations:
                found = self.interpolations[parent](terms.species[new])
            self.known.update(zip((own[row] for row in new), found.tolist(), strict=True))
            if len(new := new[np.isnan(found)]):
                keys += [own[row] for row in new]
                species = terms.species[new, :, None]
                amounts = (species > 0) * parent.capacities[:, None]
                batches.append(fill(parent, Mixes(species, amounts)))
        if batches:
            crystals = concatenate(batches)
            with tracking(None):
                (table,), _ = predict_together([self.model], crystals, self.n_jobs)
            self.known.update(
                zip(keys, (table["prediction"] * crystals.n_atoms).tolist(), strict=True)
            )


def _end_members(parent: Parent, mixes: Mixes) -> Terms:
    """One number, uniform on [0, 1), picks the species of all sublattices at once.

    So the end members of a candidate grow as the sum of its mixed sublattices, not their product.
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
    return Terms(owners, weights, members, picked[firsts], hashes)
