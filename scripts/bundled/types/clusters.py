"""Sort crystals into clusters of one geometry, each in the setting of its first member.

The overlay tries every origin and choice of axes, and so covers the normaliser of the space group.
It also keeps apart the different geometries that one Wyckoff sequence can hold.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import properties
from orbifield.geometry.overlay import Tolerance, as_shapes, overlay, room_for
from orbifield.structures import Structures

FEWEST = 3  # compounds that a type is fitted over
SAME = Tolerance(0.13, 6.0, 0.22)
RELATED = Tolerance(0.3, 11.0, 0.45), Tolerance(0.4, 15.0, 0.6)  # the second if the first fails
MOST_TRIED, MOST_RELATED = 40, 16  # clusters for one crystal, the nearest first
CHEMISTRY = 0.02  # the misfit for each mean square by which electronegativities differ
MOST_UNLIKE = 1.6  # in electronegativity, between the elements on one site of relatives


class Member(NamedTuple):
    row: int
    numbers: np.ndarray  # the element on each site of the cluster's first member
    cell: np.ndarray  # in the first member's setting, at a volume of 1 a site
    shifts: np.ndarray  # from the first member's sites, in fractions
    is_relative: bool = False  # a distortion of the type, or another ordering


Cluster = list[Member]


class Sorter:
    """Takes standard cells. Those that come first lead the clusters."""

    def __init__(self, crystals: Structures) -> None:
        self.crystals, self.formulas = crystals, crystals.info["formula"]
        orbit_sizes = _class_sizes(crystals, crystals.arrays["orbit"].astype(int))
        kinds = 1000 * _class_sizes(crystals, crystals.numbers) + orbit_sizes
        self.by_wyckoff = as_shapes(crystals.offsets, crystals.cells, crystals.positions, kinds)
        self.pulls = properties()["electronegativity"][crystals.numbers]
        strongest = np.maximum.reduceat(self.pulls, crystals.offsets[:-1])[crystals.owners]
        is_anion = (properties()["group"][crystals.numbers] > 14) & (self.pulls > strongest - 0.5)
        self.by_charge = self.by_wyckoff._replace(kinds=is_anion + 1000 * (crystals.numbers == 1))
        self.log_edges = np.log(self.by_charge.edges)
        self.room = room_for(crystals.sizes.max())
        # From each reduced cell back to the standard one
        scales = np.cbrt(crystals.sizes / crystals.volumes)[:, None, None]
        self.steps = np.rint(scales * crystals.cells @ np.linalg.inv(self.by_charge.cells))

    def sort(self) -> list[Cluster]:
        """Clusters of one space group, the same Wyckoff sites, and one ordering of elements."""
        by_key: dict[object, dict[int, Cluster]] = defaultdict(dict)
        for row, space_group in enumerate(self.crystals.info["space_group"].tolist()):
            own = by_key[space_group, np.sort(self.by_wyckoff.kinds[self._sites(row)]).tobytes()]
            firsts = np.fromiter(own, int)
            strains = np.abs(self.log_edges[firsts] - self.log_edges[row]).max(axis=1)
            near = np.argsort(strains)[: min(MOST_TRIED, np.sum(strains < SAME.strain))]
            for first in firsts[near].tolist():
                if member := self._lay(first, row, False, SAME)[1]:
                    own[first].append(member)
                    break
            else:
                numbers = self.crystals.numbers[self._sites(row)].astype(np.uint8)
                cell = self.steps[row] @ self.by_charge.cells[row]
                own[row] = [Member(row, numbers, cell, np.zeros((len(numbers), 3), np.float32))]
        return [cluster for own in by_key.values() for cluster in own.values()]

    def add_relatives(
        self,
        clusters: list[Cluster],
        is_worth: np.ndarray,
        may_help: np.ndarray,
        tolerance: Tolerance,
    ) -> list[Cluster]:
        """Make up the number of each rare cluster whose first crystal `is_worth` it.

        Only crystals that `may_help` are counted or added. They must have come first.
        """
        by_size, found = defaultdict(list), []
        for cluster in clusters:
            kinds = self.by_charge.kinds[self._sites(cluster[0].row)]
            by_size[len(kinds), kinds.sum()].append(cluster)
        for peers in by_size.values():
            helpers = [[member for member in each if may_help[member.row]] for each in peers]
            firsts = [cluster[0].row for cluster in peers]
            pulls = np.sort([self.pulls[self._sites(row)] for row in firsts])
            log_edges = self.log_edges[firsts]
            for index, cluster in enumerate(peers):
                own = helpers[index] if may_help[firsts[index]] else cluster
                if self.count(own) < FEWEST and is_worth[firsts[index]]:
                    strains = np.abs(log_edges - log_edges[index]).max(axis=1)
                    unlike = np.abs(pulls - pulls[index]).mean(axis=1)
                    near = np.flatnonzero(may_help[firsts] & (strains < np.log1p(tolerance.strain)))
                    near = near[np.argsort((strains + unlike / 2)[near])[:MOST_RELATED]]
                    others = [
                        [m for m in helpers[i] if not m.is_relative] for i in near if i != index
                    ]
                    cluster = cluster + self._with_relatives(own, others, tolerance)[len(own) :]
                found.append(cluster)
        return found

    def are_one_type(self, first: int, row: int, tolerance: Tolerance) -> bool:
        return self._lay(first, row, False, tolerance)[1] is not None

    def count(self, cluster: Cluster) -> int:
        return len({self.formulas[member.row] for member in cluster})

    def _with_relatives(
        self, cluster: Cluster, others: list[Cluster], tolerance: Tolerance
    ) -> Cluster:
        laid = []
        for other in others:
            for member in other[: FEWEST - 1]:
                misfit, relative = self._lay(cluster[0].row, member.row, True, tolerance)
                if not relative:
                    break
                laid.append((misfit, relative))
            if len(laid) >= FEWEST:
                break
        cluster = list(cluster)
        for _, relative in sorted(laid, key=lambda pair: pair[0]):
            if self.count(cluster) < min(FEWEST, self.count([*cluster, relative])):
                cluster.append(relative)
        return cluster

    def _sites(self, row: int) -> slice:
        return slice(self.crystals.offsets[row], self.crystals.offsets[row + 1])

    def _lay(
        self, first: int, row: int, is_relative: bool, tolerance: Tolerance
    ) -> tuple[float, Member | None]:
        shapes = self.by_charge if is_relative else self.by_wyckoff
        unlike = np.abs(self.pulls[self._sites(first), None] - self.pulls[self._sites(row)])
        n = len(unlike)
        # Where the geometry leaves open which site is which, chemistry decides.
        costs = np.where(is_relative & (unlike > MOST_UNLIKE), np.inf, CHEMISTRY / n * unlike**2)
        misfit = overlay(shapes, first, row, tolerance, costs, self.room)
        if misfit == np.inf:
            return misfit, None
        own = self.crystals.numbers[self._sites(first)]
        numbers = self.crystals.numbers[self._sites(row)][self.room.partners[:n]]
        if not is_relative and len(set((128 * own + numbers).tolist())) > len(set(own.tolist())):
            return misfit, None
        cell = self.steps[first] @ self.room.cell
        shifts = (self.room.shifts[:n] @ np.linalg.inv(self.steps[first])).astype(np.float32)
        return misfit, Member(row, numbers.astype(np.uint8), cell, shifts, is_relative)


def _class_sizes(crystals: Structures, classes: np.ndarray) -> np.ndarray:
    """For each site, how many of its crystal's sites are of its class."""
    keys = crystals.owners * 1000 + classes
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[inverse]
