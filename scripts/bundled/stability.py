"""The stages of the six models of a relaxed crystal, which share their network."""

from functools import cache, partial
from pathlib import Path

import scipy.sparse

import orbifield as of
from bundled import hull, more_crystals, relaxation, second_opinion, six_properties, substitution
from bundled.assembly import assemble, describe_crystals
from bundled.crystals import Crystals, read_crystals
from bundled.hull import Phases
from bundled.more_crystals import ON_HULL, heights, read_hull, read_more_crystals
from bundled.stages import halve, keep
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.layers import Weights
from orbifield.properties.crystals.declarations import DECLARATIONS
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.properties.crystals.moduli import SECOND_OUTPUTS
from orbifield.properties.crystals.relaxation import RelaxationFeaturizer

NAMES = tuple(each.name for each in DECLARATIONS)


def make(data: Path, work: Path) -> list[of.Model]:
    crystals, (phases, exact) = read_crystals(data), read_hull(data)
    more = read_more_crystals(data, crystals)
    second = _train_energies(crystals, work)
    last = keep(
        work / "relaxation-third.npz",
        lambda: six_properties.train(six_properties.prepare(crystals, more, exact, second), second),
        *(crystals, more, phases, second, six_properties, more_crystals, substitution),
    )
    networks = BondNetworks([halve(last)], six_properties.OUTPUTS)
    small = _train_second_opinion(more.moduli.training, networks, work)
    learned = halve(_train_hull(crystals, Phases.of(phases), second, work))
    return assemble(
        crystals, more, networks, small, LearnedHull(BondNetworks([learned], ["hull"])), exact
    )


def _train_second_opinion(cells: of.Structures, networks: BondNetworks, work: Path) -> BondNetworks:
    features = describe_crystals(RelaxationFeaturizer(networks), cells)
    trained = [
        keep(
            work / f"second-opinion-{seed}.npz",
            partial(second_opinion.train, cells, features, seed),
            *(cells, networks, second_opinion),
        )
        for seed in range(second_opinion.N_NETWORKS)
    ]
    return BondNetworks(list(map(halve, trained)), SECOND_OUTPUTS)


def _train_energies(crystals: Crystals, work: Path) -> Weights:
    training = cache(lambda: relaxation.prepare(crystals.relaxed, crystals.unrelaxed))
    inputs = crystals, relaxation
    first = keep(
        work / "relaxation.npz", lambda: relaxation.train(training(), relaxation.SCHEDULE), inputs
    )
    second = keep(
        work / "relaxation-second.npz", lambda: relaxation.train_on(training(), first), inputs
    )
    return halve(second)


def _train_hull(crystals: Crystals, known: Phases, energies: Weights, work: Path) -> Weights:
    """First the Materials Project's hull, and then that with its holes filled by the network."""
    exact = Hull(*known)

    def seeds(phases: Phases) -> scipy.sparse.csr_array:
        others = map(Phases.of, (crystals.unrelaxed, crystals.relaxed[::2]))
        return Phases.join([*others, phases, phases]).amounts

    def train_on() -> Weights:
        stable = crystals.relaxed[heights(crystals.relaxed, exact) <= ON_HULL]
        found = hull.find_binaries(stable, BondNetworks([energies], relaxation.OUTPUTS))
        filled = hull.fill_holes(known, found)
        return hull.train_on(Hull(*filled), seeds(filled), halve(first))

    inputs = crystals, known, hull
    first = keep(work / "hull.npz", lambda: hull.train(exact, seeds(known)), inputs)
    return keep(work / "hull-filled.npz", train_on, inputs, energies, substitution)
