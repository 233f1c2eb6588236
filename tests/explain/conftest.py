import numpy as np
import pytest
from ase.build import bulk
from samples import toy_crystals

import orbifield as of
from orbifield.estimators.kernels.relevance import RelevanceKernel
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.estimators.trees.forest import ForestClassifier, ForestRegressor
from orbifield.learning.recipes.auto import auto_featurizer


@pytest.fixture(scope="session")
def toys():
    return of.as_structures(toy_crystals())


@pytest.fixture(scope="session")
def alloys():
    """Random ternary decorations of a strained bcc cell, whose orbital pairs all vary."""
    rng, found = np.random.default_rng(0), []
    for _ in range(120):
        atoms = bulk("Fe", a=rng.uniform(2.7, 3.3), cubic=True).repeat((2, 1, 1))
        atoms.symbols = rng.choice(rng.choice(["Fe", "Co", "Ni", "Al"], 3, replace=False), 4)
        atoms.rattle(0.05, rng=rng)
        found.append(atoms)
    return of.as_structures(found)


@pytest.fixture(scope="session")
def recipes():
    """Small versions of what `auto` combines on data sets too large for a test."""

    def network(job):
        return [SiteNetwork(n_networks=1, width=16, epochs=12, n_classes=job.n_classes)]

    def ensemble(job):
        forest = ForestClassifier if job.n_classes else ForestRegressor
        return [forest(n_trees=10), RelevanceKernel(n_classes=job.n_classes), *network(job)]

    return {
        members.__name__: of.Recipe(members.__name__, auto_featurizer, members, adapts_target=True)
        for members in (network, ensemble)
    }
