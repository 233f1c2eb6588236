"""Save a small model of each kind with its predictions, for later versions to be tested against.

Run it once for a new model format: freeze_released_models.py tests/released_models/formatN
"""

import sys
from pathlib import Path

from ase.build import bulk, molecule

import orbifield as of
from orbifield.estimators.network.site_network import SiteNetwork
from orbifield.learning.recipes import RECIPES
from orbifield.learning.recipes.auto import auto_featurizer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from samples import toy_crystals

NETWORK = of.Recipe(
    "auto",
    auto_featurizer,
    lambda context: [SiteNetwork(n_networks=1, width=4, epochs=30, n_classes=context.n_classes)],
)


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    crystals = toy_crystals(12)
    molecules = [molecule("H2O") for _ in range(6)]
    for seed, atoms in enumerate(molecules):
        atoms.rattle(0.05, seed=seed)
        atoms.info["energy"] = atoms.get_distance(0, 1)
    probes = [*toy_crystals(15)[12:], bulk("FeO", "zincblende", a=4.6), molecule("H2O")]
    of.write(of.as_structures(probes), folder / "structures.extxyz")
    kinds = {name: (crystals, "energy", name) for name in RECIPES}
    kinds |= {
        f"{name}-classes": (crystals, "kind", name)
        for name in ("auto", "ofm-krr", "ofm-knn", "ofm-tree")
    }
    kinds |= {f"{name}-sites": (crystals, "spin", name) for name in ("auto", "coulomb-krr")}
    kinds |= {
        "auto-molecules": (molecules, "energy", "auto"),
        "network": (crystals, "energy", NETWORK),
    }
    for name, (structures, target, recipe) in kinds.items():
        model = of.train(structures, target, recipe, absolute=target == "spin")
        model.save(folder / f"{name}.orbi")
        table = model.predict(of.read(folder / "structures.extxyz"), errors="note")
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.10g")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
