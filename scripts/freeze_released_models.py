"""Save a small model of each kind with its predictions, for later versions to be tested against.

Run it once for a new model format: freeze_released_models.py tests/released_models/formatN
"""

import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from ase.build import bulk, molecule

import orbifield as of
from orbifield.estimators.kernels.informed import InformedKernel
from orbifield.estimators.network import layers
from orbifield.estimators.network.bond_layers import Shape, Widths, initial_weights
from orbifield.estimators.network.bond_networks import BondNetworks
from orbifield.estimators.network.element_network import ElementNetwork
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.data.featurizers import CompositionFeaturizer
from orbifield.learning.ensemble.ensemble import Refinement
from orbifield.learning.model.space import fit_space
from orbifield.learning.recipes import RECIPES
from orbifield.learning.recipes.auto import COMPOSITION, auto_featurizer
from orbifield.properties.bond_features import bond_widths
from orbifield.properties.crystals.learned_hull import HULL_WIDTHS, LearnedHull
from orbifield.properties.crystals.moduli import SECOND_OUTPUTS, SECOND_WIDTHS
from orbifield.properties.magnetism.order.featurizer import OrderFeaturizer
from orbifield.properties.magnetism.order.models import CurieModel
from orbifield.properties.magnetism.order.trees import EvidenceTrees

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from samples import toy_crystals

BUNDLED = ["volume", "stability", "band-gap", "bulk-modulus"]
BUNDLED += ["magnetization", "site-moment", "ordering-temperature"]
ENERGIES = [-1.5, -1.3, -1.2, -3.8, -0.7]
NETWORK = of.Recipe(
    "auto",
    auto_featurizer,
    lambda context: [SiteNetwork(n_networks=1, width=4, epochs=30, n_classes=context.n_classes)],
)
FINGERPRINTS = of.Recipe(
    "fingerprints",
    of.table_of(lambda structures, pooling: [of.VoronoiFingerprint(), of.CompositionFingerprint()]),
    lambda context: [of.ForestRegressor(n_trees=3)],
)


def from_tables(crystals: list) -> dict[str, of.Model]:
    """Formulas with an input, repeats or two targets; and formulas that structures refine."""
    rng = np.random.default_rng(0)
    formulas = [metal + other for metal in ("Fe", "Co", "Ni", "U") for other in ("O", "Al", "S")]
    table = pd.DataFrame({"formula": 3 * formulas, "temperature": np.repeat([300, 300, 500], 12)})
    table = table.assign(gap=rng.random(36), hardness=rng.random(36))
    refined, structural = of.train(table, "gap"), of.train(crystals, "energy", NETWORK)
    members = refined.ensemble.members
    members[1] = cast(Any, members[1]).without_fold(0)  # one network, for a small file
    members[2] = informed_kernel(table)
    refined.ensemble.refinement = Refinement(structural.featurizer, structural.ensemble, 0.5, 0.9)
    trees = replace(COMPOSITION, estimators=FINGERPRINTS.estimators)
    alloys = [
        f"{a}{b}{n}" for a in ("Fe", "Co", "Ni", "U") for b in ("O", "S") for n in range(1, 9)
    ]
    repeats = pd.DataFrame({"formula": [*alloys, "FeO"], "gap": [*rng.random(64), 9.0]})
    return {
        "repeats": of.train(repeats, "gap", trees),  # no interval covers the last
        "formulas": refined,
        "inputs": of.train(
            table, ["gap", "hardness"], trees, inputs="temperature", keep_examples=True
        ),
    }


def informed_kernel(table: pd.DataFrame) -> InformedKernel:
    """With a tiny random network in place of the pretrained one."""
    features = CompositionFeaturizer().describe(of.as_structures(table), None)[0]
    kernel, rng = InformedKernel(), np.random.default_rng(0)
    kernel.network_ = ElementNetwork.frozen()
    n_inputs, n_outputs = len(kernel.network_.networks_[0]["input"]), len(kernel.network_.mean_)
    weights = layers.initial_weights(n_inputs, n_outputs, 4, 1, rng)
    kernel.network_.networks_ = [{k: rng.normal(0, 0.1, v.shape) for k, v in weights.items()}]
    return kernel.fit(features, table.gap)


def tiny_networks(widths: Widths, outputs: list[str]) -> BondNetworks:
    rng = np.random.default_rng(0)
    angular, head = (0,) * bool(widths.l_max), int(not widths.per_node)
    weights = initial_weights(Shape(4, 4, 4, 1, angular, head), widths, rng)
    return BondNetworks([{k: rng.normal(0.05, 0.1, v.shape) for k, v in weights.items()}], outputs)


def shrink_featurizer(featurizer: Any) -> Any:
    if isinstance(featurizer, OrderFeaturizer):
        return replace(featurizer, spins=shrink_featurizer(featurizer.spins))
    if not hasattr(featurizer, "networks"):
        return featurizer
    outputs = featurizer.networks.outputs
    changes: dict[str, Any] = {
        "networks": tiny_networks(bond_widths(outputs, featurizer.per_node), outputs)
    }
    if getattr(featurizer, "hull", None):
        changes["hull"] = LearnedHull(tiny_networks(HULL_WIDTHS, ["hull"]))
    if hasattr(featurizer, "small_networks"):
        changes["small_networks"] = tiny_networks(SECOND_WIDTHS, SECOND_OUTPUTS)
    return replace(featurizer, **changes)


def shrink_member(member: Any) -> Any:
    """Of boosted trees, the first of each sum."""
    if not isinstance(member, EvidenceTrees):
        return member
    small: Any = type(member)()
    starts = member.as_trees().starts
    small.n_features_in_ = member.n_features_in_
    small.centres_, small.votes_ = member.centres_, member.votes_
    small.tree_sums_, kept = np.unique(member.tree_sums_, return_index=True)
    small.tree_starts_ = np.append(0, np.diff(starts)[kept].cumsum())
    nodes = np.concatenate([np.arange(starts[tree], starts[tree + 1]) for tree in kept])
    for name in ("tree_columns_", "tree_thresholds_", "tree_children_", "tree_values_"):
        setattr(small, name, getattr(member, name)[nodes])
    return small


def shrink(model: Any, crystals: of.Structures) -> of.Model:
    """A bundled model with tiny random networks and a few trees in place of its own."""
    model.featurizer = shrink_featurizer(model.featurizer)
    model.ensemble.members = list(map(shrink_member, model.ensemble.members))
    if isinstance(model, CurieModel):
        trees = replace(COMPOSITION, estimators=FINGERPRINTS.estimators)
        table = pd.DataFrame({"formula": ["Fe", "Co", "Ni", "FeO", "CoAl", "NiO"], "T": range(6)})
        model.ensemble = of.train(table, "T", trees).ensemble
    space = fit_space(model.featurizer.describe(crystals, None)[0])
    model.domain = replace(model.domain, space=space, compounds=model.domain.compounds[:3])
    for name in ("order", "curie"):
        if inner := getattr(model, name, None):
            setattr(model, name, shrink(deepcopy(inner), crystals))
    return model


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    crystals = toy_crystals(12)
    molecules = [molecule("H2O") for _ in range(6)]
    for seed, atoms in enumerate(molecules):
        atoms.rattle(0.05, seed=seed)
        atoms.info["energy"] = atoms.get_distance(0, 1)
    probes = [*toy_crystals(15)[12:], bulk("FeO", "zincblende", a=4.6), molecule("H2O")]
    for atoms in probes:
        atoms.info["temperature"] = 412.5
    of.write(of.as_structures(probes), folder / "structures.extxyz")
    kinds: dict[str, tuple] = {
        name: (crystals, "energy", name) for name in RECIPES if name != "composition"
    }
    kinds |= {
        f"{name}-classes": (crystals, "kind", name)
        for name in ("auto", "ofm-krr", "ofm-knn", "ofm-tree")
    }
    kinds |= {f"{name}-sites": (crystals, "spin", name) for name in ("auto", "coulomb-krr")}
    kinds |= {
        "auto-molecules": (molecules, "energy", "auto"),
        "network": (crystals, "energy", NETWORK),
        "fingerprints": (crystals, "energy", FINGERPRINTS),
    }
    models = from_tables(crystals) | {
        name: of.train(structures, target, recipe, absolute=target == "spin", keep_examples=True)
        for name, (structures, target, recipe) in kinds.items()
    }
    bundled = {name: of.load(name) for name in BUNDLED}
    known = {"formula": ["FeO", "CoO", "NiO", "UO2", "NiAl"], "formation_energy": ENERGIES}
    bundled["stability"] = bundled["stability"].with_reference(pd.DataFrame(known))
    for name, model in bundled.items():
        models[f"bonds-{name}"] = shrink(model, of.as_structures(crystals))
    for name, model in models.items():
        model.save(folder / f"{name}.orbi")
        table = model.predict(of.read(folder / "structures.extxyz"), errors="note")
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.10g")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
