"""Pham et al. (2017), "Machine learning reveals orbital interaction in materials"."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.express as px
from ase.build import bulk
from common import Study, titled
from orbital_rules import BLIND_TREES, OWN_ENTRIES, check_papers_rules, list_splits, unpruned_trees

import orbifield as of
from orbifield.report import figures

TABLE_1 = {
    "euclidean": "0.26 (0.86)",
    "manhattan": "0.21 (0.90)",
    "cosine": "0.23 (0.89)",
    "braycurtis": "0.21 (0.90)",
    "canberra": "0.21 (0.90)",
    "correlation": "0.23 (0.90)",
}
SPLITS = {"by structure": None, "sites shuffled": "none"}
LABELS = (
    "The DFT moments are of structures that a model chose; the parallel ones have no opposed "
    "transition-metal moments. The model-labelled moments are CHGNet's predictions, and support "
    "no claim about accuracy against DFT."
)


def recipe(name, descriptor, estimator):
    return of.Recipe(name, of.table_of(lambda *_: [descriptor]), lambda _: [estimator])


def scores(predictions, per=1.0):
    """The paper's three scores, of values divided by `per`, and the MAE's spread over folds."""
    true = predictions.true / per
    errors = predictions.prediction / per - true
    by_fold = errors.abs().groupby(predictions.split).mean()
    return {
        "RMSE": f"{np.sqrt((errors**2).mean()):.3f}",
        "MAE": f"{errors.abs().mean():.3f} ± {by_fold.std():.3f}",
        "R²": f"{1 - (errors**2).mean() / true.var(ddof=0):.3f}",
    }


def compare(evaluation, papers, per=1.0):
    """A row a recipe. The first is the OFM, which the others meet fold by fold."""
    first, rows = evaluation.held_out[0], []
    for tested, paper in zip(evaluation.held_out, papers, strict=True):
        predictions = evaluation.predictions.query("recipe == @tested.recipe")
        wins = f"{(first.by_split < tested.by_split).sum()} of {len(first.by_split)}"
        rows.append(
            {"recipe": tested.recipe}
            | scores(predictions, per)
            | {"folds won by ofm-krr": "" if tested is first else wins, "paper": paper}
        )
    return pd.DataFrame(rows)


def stack(tables, *names):
    return pd.concat(tables, names=names).reset_index(list(names))


def has_opposed_metals(structures):
    """Which structures have transition-metal moments of both signs, beyond 0.1 μB."""
    is_metal = (structures.numbers < 57) | (structures.numbers > 71)
    moments = structures.arrays["magmom_dft"] * is_metal
    return (structures.sum_sites(moments > 0.1) > 0) & (structures.sum_sites(moments < -0.1) > 0)


def sodium(study):
    ofm = of.OrbitalFieldMatrix(distance="none", pooling="none")
    matrix = ofm.transform(bulk("NaCl", "rocksalt", a=5.64))[0].reshape(32, 32)
    vectors = {"Na": matrix.any(axis=1) * 1.0, "its six Cl": matrix.sum(axis=0)}
    bars = px.bar(pd.DataFrame(vectors, ofm.slots), labels={"index": "subshell", "variable": ""})
    entries = pd.Series(matrix.ravel(), ofm.get_feature_names_out())
    study.add(
        "Fig. 1: Na among six Cl",
        "The matrix of Eq. 1 is the product of the two vectors. Its entries are "
        + " and ".join(f"{name} = {value:.3g}" for name, value in entries[entries > 0].items())
        + ".",
        titled(bars, "Valence vectors").update_layout(
            yaxis_title="count", xaxis={"dtick": 1, "tickangle": -90}
        ),
        titled(figures.ofm_heat_map(matrix, ""), "The matrix of the Na site"),
    )


def trees(study, moment_sets, evaluate):
    rows, checks, drawings = [], {}, []
    options = {"elements": list(OWN_ENTRIES), "absolute": True, "unit": "μB"}
    for name, (structures, target) in moment_sets.items():
        tested = evaluate(structures, target, ["ofm-tree", BLIND_TREES], **options)
        held_out = tested.predictions.groupby(["element", "recipe"])
        checks[name] = check_papers_rules(structures, target)
        pruned = of.explain_target(structures, target, n_jobs=study.jobs, **options)
        for tree, unpruned in zip(pruned, unpruned_trees(structures, target, 4), strict=True):
            own, blind = (held_out.get_group((tree.element, o.recipe)) for o in tested.held_out)
            rows.append(
                {
                    "moments": name,
                    "element": tree.element,
                    "structures": own.id.nunique(),
                    "splits that hold": list_splits(tree),
                    "best four splits": list_splits(unpruned),
                    "R²": scores(own)["R²"],
                    "R², no lanthanide entries": scores(blind)["R²"],
                }
            )
            drawings.append(titled(figures.tree(tree), f"{tree.element}: {name}"))
    study.add(
        "Fig. 2: decision trees",
        "A tree keeps the splits that hold on structures it did not see, and R² is on such "
        f"structures too. The best four splits face no such test. {LABELS}",
        pd.DataFrame(rows),
        *drawings,
    )
    study.add(
        "The paper's rules on these data",
        "Moments are in μB. A rule informs only if it holds more often than on the element's other "
        f"sites. {LABELS}",
        stack(checks, "moments"),
    )


def site_moments(study, moment_sets, evaluate):
    ofm = of.OrbitalFieldMatrix(pooling="none", sparse=True)
    nearest = [recipe(name, ofm, of.NeighboursRegressor(metric=name)) for name in TABLE_1]
    spectrum = of.LocalCoulombMatrix(permutation="eigenspectrum", pooling="none")
    periods = of.OrbitalFieldMatrix(pooling="none", periods=True, sparse=True)
    ridges = {
        "ofm-krr": "0.18, 0.05, 0.93",
        "coulomb-krr": "0.21, 0.11, 0.90",
        recipe("Coulomb spectrum", spectrum, of.KernelRidge()): "",
        recipe("OFM with periods", periods, of.KernelRidge()): "",
    }
    table_1, table_2 = {("paper", ""): pd.DataFrame([TABLE_1])}, {}
    for name, (structures, target) in moment_sets.items():
        run = partial(evaluate, structures, target, elements="transition-metals", absolute=True)
        for split, group_by in SPLITS.items():
            found = run(nearest, group_by=group_by).scores.itertuples()
            row = {each.recipe: f"{each.rmse:.3f} ({each.r2:.2f})" for each in found}
            table_1[name, split] = pd.DataFrame([row])
            table_2[name, split] = compare(run(list(ridges), group_by=group_by), ridges.values())
    study.add(
        "Table 1: moments from the nearest neighbours",
        f"RMSE in μB, with R² in brackets, on transition-metal sites. {LABELS} Shuffling puts a "
        "site's equivalent sites in training; a new compound has the error by structure.",
        stack(table_1, "moments", "split"),
    )
    study.add(
        "Table 2: moments by kernel ridge regression",
        f"In μB; ± is the standard deviation over folds. {LABELS} coulomb-krr uses the sorted "
        "Coulomb matrix of a site and its neighbours. The paper's are RMSE, MAE and R².",
        stack(table_2, "moments", "split"),
    )


def energies(study, crystals, molecules, evaluate):
    laplacian, spectrum = of.KernelRidge(kernel="laplacian"), "eigenspectrum"
    recipes = {
        "ofm-krr": "",
        recipe(
            "OFM, Laplacian only", of.OrbitalFieldMatrix(sparse=True), laplacian
        ): "0.190, 0.112, 0.98",
        "ewald-krr": "",
        recipe(
            "Ewald spectrum, Laplacian only", of.EwaldMatrix(None, spectrum), laplacian
        ): "0.470, 0.390, 0.87",
        recipe("Ewald sorted", of.EwaldMatrix(sparse=True), of.KernelRidge()): "",
    }
    formation = evaluate(crystals, "formation_energy", list(recipes), unit="eV/atom")
    atomization = evaluate(molecules, "atomization_energy", ["ofm-krr", "coulomb-krr"], unit="eV")
    n_atoms = molecules.n_atoms[atomization.held_out[0].rows]
    tables = {
        ("latx", "eV/atom"): compare(formation, recipes.values()),
        ("QM7", "eV/atom"): compare(
            atomization, ["0.043, 0.027, 0.98", "0.040, 0.020, 0.99"], n_atoms
        ),
        ("QM7", "eV"): compare(atomization, ["", ""]),
    }
    study.add(
        "Table 3: formation and atomization energies",
        f"{len(crystals):,} crystals and {len(molecules):,} molecules; the paper has 4,220 and "
        "6,915. ± is the standard deviation over folds. The paper's are RMSE, MAE and R².",
        stack(tables, "data", "unit"),
    )
    study.add(
        "Fig. 3: formation energies against DFT",
        *(figures.parity(formation, name) for name in ("ofm-krr", "ewald-krr")),
    )


def deviations(study, **data_sets):
    ofm = of.OrbitalFieldMatrix(pooling="none", sparse=True, n_jobs=study.jobs)
    rows, maps = [], []
    for name, structures in data_sets.items():
        X = ofm.transform(structures)
        spread = np.sqrt((X.power(2).mean(axis=0) - X.mean(axis=0) ** 2).clip(0))
        rows.append(
            {
                "data": name,
                "sites": X.shape[0],
                "non-zero entries": len(np.unique(X.indices)),
                "largest deviation (1/Å)": spread.max().round(2),
                "root of the summed variance (1/Å)": np.linalg.norm(spread).round(2),
            }
        )
        reading = "The standard deviation of each entry over all sites."
        heat_map = titled(figures.ofm_heat_map(spread), name, reading)
        maps.append(heat_map.update_traces(colorbar_title_text="standard deviation (1/Å)"))
    study.add(
        "Fig. 4: how the sites' matrices vary",
        "The paper has 25 non-zero entries for QM7, and larger deviations for the alloys.",
        pd.DataFrame(rows),
        *maps,
    )


def main():
    names = ["site_moments_lat", "site_moments_lat_chgnet", "latx", "qm7"]
    study = Study("The orbital-field matrix", "Pham et al. (2017)", names)
    dft, chgnet, crystals, molecules = (study.sample(name, 70) for name in names)
    moment_sets = {
        "DFT": (dft, "magmom_dft"),
        "DFT, parallel": (dft[~has_opposed_metals(dft)], "magmom_dft"),
        "DFT, ferromagnets": (dft[dft.info["ordering"] == "FM"], "magmom_dft"),
        "model-labelled": (chgnet, "magmom_chgnet"),
    }
    evaluate = partial(of.evaluate, folds=2 if study.quick else None, n_jobs=study.jobs)
    sodium(study)
    # The ferromagnets hold a single Fe compound, and a single Mn one.
    trees(study, {k: v for k, v in moment_sets.items() if "ferromagnets" not in k}, evaluate)
    site_moments(study, moment_sets, evaluate)
    energies(study, crystals, molecules, evaluate)
    deviations(study, QM7=molecules, latx=crystals)
    study.write("orbital_field.html")


if __name__ == "__main__":
    main()
