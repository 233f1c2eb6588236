"""From the trained relaxation network to its six calibrated models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

import orbifield as of
from bundled.calibration import Labelled, calibrate, fit_odds, predict
from bundled.crystals import Crystals
from bundled.more_crystals import MoreCrystals, Split, heights, unseen
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.data.featurizers import describe_in_chunks
from orbifield.learning.data.targets import Target
from orbifield.learning.ensemble.ensemble import Ensemble
from orbifield.learning.model.domain import Domain
from orbifield.learning.model.space import fit_space
from orbifield.properties.bond_features import NetworkFeatures
from orbifield.properties.catalogue import BUNDLED
from orbifield.properties.crystals.band_gap import BandGapModel, metal_evidence
from orbifield.properties.crystals.hull import Hull
from orbifield.properties.crystals.learned_hull import LearnedHull
from orbifield.properties.crystals.moduli import ModuliFeaturizer
from orbifield.properties.crystals.relaxation import GAINS, RelaxationFeaturizer
from orbifield.properties.crystals.stability import StabilityModel, stability_evidence
from orbifield.properties.network_model import NetworkModel
from orbifield.structures import Structures
from orbifield.structures.building import concatenate
from orbifield.structures.composition import element_amounts, elements_in
from orbifield.structures.elements import element_property

STRIDE = 25  # one training crystal in so many maps the domain, and the odds of a known compound
# In eV/atom: a known compound this near the hull counts as stable. The Materials Project's own
# releases differ by as much, and so reorder such polymorphs.
KNOWN_STABLE = 0.01
DEEPEST = -0.15  # eV/atom; hardly a new compound lies further below a well-studied hull
SHARES = np.linspace(0, 0.9, 10)  # of the vote, which are tried for the second opinion on a modulus
MODULI = 0.1, 700.0  # GPa; that of any solid lies between
LN_10 = np.log(10)
METAL_GAP = 0.01  # eV; a smaller computed gap is noise


def assemble(
    crystals: Crystals,
    more: MoreCrystals,
    networks: BondNetworks,
    small_networks: BondNetworks,
    learned: LearnedHull,
    exact: Hull,
) -> list[of.Model]:
    featurizer = RelaxationFeaturizer(networks)
    training = concatenate(
        [crystals.relaxed, more.missing, more.later.training, crystals.unrelaxed]
    )
    maker = _Maker(featurizer, training)
    relaxed = maker.answerable(unseen(crystals.relaxed_calibration, crystals.relaxed))
    unrelaxed, later, substituted = map(
        maker.answerable,
        (crystals.unrelaxed_calibration, more.later.calibration, more.substituted.calibration),
    )
    sources = unrelaxed, relaxed, later
    energies = [Labelled(found, cells.info["formation_energy"]) for cells, found in sources]
    volumes = [Labelled(found, cells.volumes / cells.n_atoms) for cells, found in (relaxed, later)]
    volumes.insert(0, Labelled(substituted[1], substituted[0].info["volume"]))
    energy = calibrate({"energy": 1.0}, energies, ["volume_error"])
    volume = calibrate(
        {"volume": 1 / GAINS["volume"], "log_volume": 1.0}, volumes, ["energy_error"], "log"
    )
    of_moduli = ModuliFeaturizer(networks, small_networks=small_networks)
    known = concatenate([crystals.relaxed, more.missing])[:: STRIDE // 5]
    return [
        NetworkModel(**maker.fields("formation-energy", energy, energies[0])),
        _stability(maker, sources, maker.answerable(known), learned, exact),
        NetworkModel(**maker.fields("volume", volume, volumes[0])),
        _band_gap(maker, more.gaps),
        _modulus(maker, of_moduli, more.moduli, "bulk", "log_kvrh"),
        _modulus(maker, of_moduli, more.moduli, "shear", "log_gvrh"),
    ]


def describe_crystals(featurizer: RelaxationFeaturizer, cells: Structures) -> NetworkFeatures:
    return cast(NetworkFeatures, describe_in_chunks(featurizer, cells, None, None)[0])


Described = tuple[Structures, NetworkFeatures]


class _Maker:
    """What the six models have in common."""

    def __init__(self, featurizer: RelaxationFeaturizer, training: Structures) -> None:
        self.featurizer, self.n_training = featurizer, len(training)
        noble = element_property("group") == 18  # a few hundred crystals, and no hull
        self.domain = Domain(
            [number for number in elements_in(training) if not noble[number]],
            unlabelled_elements=[],
            has_crystals=True,
            has_molecules=False,
            has_disorder=False,
            averages_disorder=True,
            space=fit_space(describe_crystals(self.featurizer, training[::STRIDE])),
            compounds=np.unique(compound_hashes(training)),
        )

    def answerable(self, cells: Structures) -> Described:
        features = describe_crystals(self.featurizer, cells)
        is_known = cells.sum_sites(~np.isin(cells.numbers, self.domain.elements)) == 0
        rows = np.flatnonzero(is_known & ~features.has_vacuum)
        return cells[rows], features.take(rows)

    def fields(
        self, name: str, ensemble: Ensemble, tested: Labelled, training: Structures | None = None
    ) -> dict[str, Any]:
        """`training` holds the crystals with this label, if not all had one."""
        domain, n = self.domain, self.n_training
        if training is not None:
            domain, n = (
                replace(domain, compounds=np.unique(compound_hashes(training))),
                len(training),
            )
        return {
            "name": name,
            "target": Target(name.replace("-", "_"), False, [], [], False, BUNDLED[name].unit),
            "featurizer": self.featurizer,
            "ensemble": ensemble,
            "domain": domain,
            "recipe": "bond-network",
            "scores": {"recipe": "bond-network", "n": n, "group_by": "system"}
            | _scores(ensemble, tested),
            "examples": None,
        }


def _stability(
    maker: _Maker, sources: Sequence[Described], known: Described, learned: LearnedHull, exact: Hull
) -> StabilityModel:
    """The first source is WBM. The odds of a `known` compound come from training crystals, since
    they serve only for those formulas.
    """
    by_learned, by_exact = [], []
    for cells, features in (*sources, known):
        amounts = element_amounts(cells)
        lowest, (guesses, errors) = exact.mixtures(amounts).energies, learned.predict(amounts)
        y = cells.info["e_above_hull"] if cells is sources[0][0] else heights(cells, exact)
        by_learned.append(Labelled(features.with_values(hull=guesses, hull_error=errors), y))
        by_exact.append(Labelled(features.with_values(hull=lowest), y))

    def fit(rows: list[Labelled], errors: list[str]) -> tuple[Ensemble, Any]:
        ensemble, odds = calibrate({"energy": 1.0, "hull": -1.0}, rows[:-1], errors), []
        for (features, y), limit in ((rows[0], 0.0), (rows[-1], KNOWN_STABLE)):
            evidence = stability_evidence(predict(ensemble, features))
            odds.append(fit_odds(evidence, y <= limit))
        return ensemble, np.array(odds)

    ensemble, odds = fit(by_learned, ["volume_error", "hull_error"])
    exact_ensemble, exact_odds = fit(by_exact, ["volume_error"])
    fields = maker.fields("stability", ensemble, by_learned[0])
    fields["featurizer"] = replace(maker.featurizer, hull=learned)
    return StabilityModel(
        **fields,
        odds=odds,
        deepest=DEEPEST,
        known_floor=0.0,
        exact_ensemble=exact_ensemble,
        exact_odds=exact_odds,
    )


def _band_gap(maker: _Maker, gaps: Split) -> BandGapModel:
    """Metals are easy, and would leave the intervals of the others too narrow."""
    cells, features = maker.answerable(gaps.calibration)
    rows = Labelled(features, cells.info["gap_hse"])
    terms = {"hse_gap": 1 / GAINS["hse_gap"]}
    ensemble = calibrate(
        terms, [rows.take((features["hse_gap"] > 0) | (rows.y >= METAL_GAP))], floor=0.0
    )
    odds = fit_odds(metal_evidence(features), rows.y < METAL_GAP)
    return BandGapModel(**maker.fields("band-gap", ensemble, rows, gaps.training), odds=odds)


def _modulus(
    maker: _Maker, featurizer: ModuliFeaturizer, moduli: Split, kind: str, key: str
) -> NetworkModel:
    cells, output = maker.answerable(moduli.calibration)[0], f"{kind}_modulus"
    features = describe_crystals(featurizer, cells)
    first, second = features[output] / GAINS[output], features[f"second_{output}"]
    share = min(SHARES, key=lambda s: np.abs((1 - s) * first + s * second - cells.info[key]).mean())
    terms = {output: (1 - share) * LN_10 / GAINS[output], f"second_{output}": share * LN_10}
    rows = Labelled(features, 10 ** cells.info[key])
    ensemble = calibrate(terms, [rows], ["energy_error"], "log")
    ensemble.limits = np.log(MODULI).tolist()
    fields = maker.fields(f"{kind}-modulus", ensemble, rows, moduli.training)
    fields["featurizer"] = featurizer
    return NetworkModel(**fields)


def _scores(ensemble: Ensemble, tested: Labelled) -> dict[str, Any]:
    (values, intervals), y = predict(ensemble, tested.features), tested.y
    assert intervals is not None
    return {
        "mae": np.abs(values - y).mean(),
        "rmse": np.sqrt(np.mean((values - y) ** 2)),
        "r2": 1 - np.mean((values - y) ** 2) / y.var(),
        "baseline_mae": np.abs(y - y.mean()).mean(),
        "coverage": np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1])),
        "held_out": len(y),
    }
