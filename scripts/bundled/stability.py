"""`formation-energy`, `stability` and `volume`, which share their network."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import orbifield as of
from bundled import hull, relaxation
from bundled.calibration import Labelled, calibrate, fit_odds, predict
from bundled.crystals import Crystals, distort, read_crystals
from bundled.stages import keep
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.layers import Weights
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import describe_in_chunks
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.space import fit_space
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.properties.crystals.models import RelaxedModel, StabilityModel
from orbifield.properties.crystals.relaxation import Relaxation, RelaxationFeaturizer
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts, elements_in
from orbifield.structures.elements import element_property

NAMES = ("formation-energy", "stability", "volume")
DOMAIN_STRIDE = 25  # one training crystal in so many maps the applicability domain


def make(data: Path, work: Path) -> list[of.Model]:
    crystals = read_crystals(data)
    phases = of.read(data / "mp_hull.csv")
    exact = Hull(element_amounts(phases), phases.info["formation_energy"])
    learned = keep(work / "hull.npz", lambda: hull.train(exact, _compositions(crystals, phases)))
    lessons = cache(lambda: relaxation.prepare(crystals.relaxed, crystals.unrelaxed))
    first = keep(work / "relaxation.npz", lambda: relaxation.train(lessons()))
    last = keep(work / "relaxation-last.npz", lambda: relaxation.train_on(lessons(), first))
    lessons.cache_clear()
    return _assemble(crystals, halve([last]), LearnedHull(halve([learned])), exact)


def halve(networks: list[Weights]) -> BondNetworks:
    """In half precision, which costs no accuracy."""
    return BondNetworks([{k: v.astype(np.float16) for k, v in each.items()} for each in networks])


def _compositions(crystals: Crystals, phases: Structures) -> scipy.sparse.csr_array:
    sources = (crystals.unrelaxed, crystals.relaxed[::2], phases, phases)
    return scipy.sparse.vstack([scipy.sparse.csr_array(element_amounts(s)) for s in sources], "csr")


def _assemble(
    crystals: Crystals, networks: BondNetworks, learned: LearnedHull, exact: Hull
) -> list[of.Model]:
    featurizer = RelaxationFeaturizer(networks)
    training = concatenate([crystals.relaxed, crystals.unrelaxed])
    domain = _domain(featurizer, training)
    relaxed, known = _answerable(featurizer, domain, crystals.relaxed_calibration)
    unrelaxed, new = _answerable(featurizer, domain, crystals.unrelaxed_calibration)

    def common(name: str, unit: str, ensemble: Ensemble, tested: Labelled) -> dict[str, Any]:
        return {
            "name": name,
            "target": Target(name.replace("-", "_"), False, [], [], False, unit),
            "ensemble": ensemble,
            "domain": domain,
            "recipe": "bond-network",
            "scores": {"recipe": "bond-network", "n": len(training)} | _scores(ensemble, tested),
            "examples": None,
        }

    energies = [
        Labelled(features, cells.info["formation_energy"])
        for features, cells in ((known, relaxed), (new, unrelaxed))
    ]
    energy = common("formation-energy", "eV/atom", calibrate(*energies), energies[1])
    energy["scores"]["group_by"] = "system"

    # Only relaxed crystals have a known volume, so distorted copies stand in for unrelaxed ones.
    distorted = _describe(featurizer, distort(relaxed, np.random.default_rng(0)))
    volumes = [Labelled(each, relaxed.volumes / relaxed.n_atoms) for each in (known, distorted)]
    volume = common("volume", "Å³/atom", calibrate(*volumes, is_volume=True), volumes[0])
    volume["scores"]["group_by"] = "formula"

    by_learned, by_exact = [], []
    for features, cells in ((known, relaxed), (new, unrelaxed)):
        amounts = element_amounts(cells)
        lowest, (guesses, errors) = exact.mixtures(amounts).energies, learned.predict(amounts)
        # The Materials Project's own distances are older than its energies.
        y = (
            cells.info["formation_energy"] - lowest
            if cells is relaxed
            else cells.info["e_above_hull"]
        )
        by_learned.append(Labelled(replace(features, hull=guesses, hull_errors=errors), y))
        by_exact.append(Labelled(replace(features, hull=lowest), y))
    ensemble, exact_ensemble = calibrate(*by_learned), calibrate(*by_exact)
    stability = common("stability", "eV/atom", ensemble, by_learned[1])
    stability["scores"]["group_by"] = "system"
    return [
        RelaxedModel(featurizer=featurizer, **energy),
        StabilityModel(
            featurizer=replace(featurizer, hull=learned),
            odds=fit_odds(ensemble, *by_learned),
            exact_ensemble=exact_ensemble,
            exact_odds=fit_odds(exact_ensemble, *by_exact),
            **stability,
        ),
        RelaxedModel(featurizer=featurizer, **volume),
    ]


def _domain(featurizer: RelaxationFeaturizer, training: Structures) -> Domain:
    noble = element_property("group") == 18  # a few hundred crystals, and no hull
    return Domain(
        [number for number in elements_in(training) if not noble[number]],
        unlabelled_elements=[],
        has_crystals=True,
        has_molecules=False,
        has_disorder=False,
        averages_disorder=True,
        space=fit_space(_describe(featurizer, training[::DOMAIN_STRIDE])),
        compounds=np.unique(compound_hashes(training)),
    )


def _describe(featurizer: RelaxationFeaturizer, structures: Structures) -> Relaxation:
    return describe_in_chunks(featurizer, structures, None, None)[0]


def _answerable(
    featurizer: RelaxationFeaturizer, domain: Domain, structures: Structures
) -> tuple[Structures, Relaxation]:
    features = _describe(featurizer, structures)
    is_known = structures.sum_sites(~np.isin(structures.numbers, domain.elements)) == 0
    rows = np.flatnonzero(is_known & ~features.has_vacuum)
    return structures[rows], features.take(rows)


def _scores(ensemble: Ensemble, tested: Labelled) -> dict[str, Any]:
    (values, intervals), y = predict(ensemble, tested.features), tested.y
    return {
        "mae": np.abs(values - y).mean(),
        "rmse": np.sqrt(np.mean((values - y) ** 2)),
        "r2": 1 - np.mean((values - y) ** 2) / y.var(),
        "baseline_mae": np.abs(y - y.mean()).mean(),
        "coverage": np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1])),
        "held_out": len(y),
    }
