"""The future work that Broyles et al. propose, as recipes to compare with their forest."""

import numpy as np
import optuna
import pandas as pd
import spglib

import orbifield as of

URANIUM = 92
PAPERS = ["fractions", "cell", "overlaps"]
VARIANTS = {
    "Wyckoff positions added": [*PAPERS, "wyckoff"],
    "condensed composition in place of the fractions": ["condensed", "cell", "overlaps"],
    "condensed composition added": [*PAPERS, "condensed"],
    "l = 3 on U alone in place of the overlaps": ["fractions", "cell", "l3"],
    "l = 3 on U alone added": [*PAPERS, "l3"],
    "OFM added": [*PAPERS, "ofm"],
    "condensed composition in place of the fractions, OFM added": [
        "condensed",
        "cell",
        "overlaps",
        "ofm",
    ],
    "no overlaps": ["fractions", "cell"],
    "fractions alone": ["fractions"],
}


def describe(structures, n_jobs):
    """Every column that an experiment may use: a row an id, under the name of its block."""
    paper = of.SublatticeOverlaps(centre="U", n_jobs=n_jobs).transform(structures)
    fractions, cell, overlaps = np.split(paper, [120, 124], axis=1)
    ofm = of.OrbitalFieldMatrix(n_jobs=n_jobs).transform(structures)
    n_uranium = fractions[:, URANIUM - 1] * cell[:, 1]
    blocks = {
        "fractions": fractions,
        "cell": cell,
        "overlaps": overlaps,
        "wyckoff": [wyckoff(structure) for structure in structures],
        "condensed": condense(fractions),
        "l3": l3_overlap(structures, n_jobs) * n_uranium,
        "ofm": ofm[:, ofm.any(axis=0)],
    }
    return pd.concat({k: pd.DataFrame(v, structures.ids) for k, v in blocks.items()}, axis=1)


def wyckoff(structure):
    """The letter, multiplicity and symmetry of the commonest U site, and the number of sites."""
    cell, numbers = structure.cells[0], structure.numbers
    crystal = (cell, structure.positions @ np.linalg.inv(cell), numbers)
    found = spglib.get_symmetry_dataset(crystal, 0.1)
    orbits = found.crystallographic_orbits
    sites, counts = np.unique(orbits[numbers == URANIUM], return_counts=True)
    site, multiplicity = sites[counts.argmax()], counts.max() * len(found.std_types) / len(numbers)
    n_operations = len(spglib.get_symmetry_from_database(found.hall_number)["rotations"])
    letter = "abcdefghijklmnopqrstuvwxyzA".index(found.wyckoffs[site])
    return letter, multiplicity, n_operations / multiplicity, len(sites), len(set(orbits))


def condense(fractions):
    """13 columns for 120: the share of U, and the mean and range of four traits of the rest."""
    others = fractions * (np.arange(1, 121) != URANIUM)
    columns = [fractions[:, URANIUM - 1]]
    for name in ("group", "period", "electronegativity", "covalent_radius"):
        trait = np.nan_to_num(of.element_property(name))[1:]
        held = np.ma.masked_where(others[:, : len(trait)] == 0, np.tile(trait, (len(others), 1)))
        mean = np.ma.average(held, axis=1, weights=others[:, : len(trait)])
        columns += [column.filled(0) for column in (mean, held.min(axis=1), held.max(axis=1))]
    return np.column_stack(columns)


def l3_overlap(structures, n_jobs):
    """The sum of the l = 3 entries of SOAP between U and U, as a mean over the U sites."""
    soap = of.SOAP(n_max=5, l_max=3, centres="U", compression="crossover", n_jobs=n_jobs)
    spectra = soap.fit_transform(structures)
    wanted = [name.startswith("soap(U,U,l=3") for name in soap.get_feature_names_out()]
    # An inversion centre makes every odd l vanish; what is left there is rounding.
    return spectra[:, wanted].sum(axis=1).round(6)


class Lookup:
    """A featurizer that reads its rows from a table by id, so that recipes share the work."""

    def __init__(self, table):
        self.table = table

    def find_failures(self, structures):
        return {}

    def describe(self, structures, sites, n_jobs=None, cache=None):
        rows = self.table.loc[structures.ids].to_numpy()
        return of.TableFeatures(rows), np.arange(len(rows))


class TunedForest(of.Estimator):
    """A forest whose blocks of columns and settings Optuna picks, from its training rows alone.

    A trial is judged by the squared error of its out-of-bag probabilities, which is smoother than
    accuracy. The first trial is the paper's forest. `blocks` names the block of each column.
    """

    def __init__(self, blocks, n_trials, seed):
        self.blocks, self.n_trials, self.seed = blocks, n_trials, seed

    def fit(self, X, y, groups=None, sample_weight=None):
        optional = [block for block in dict.fromkeys(self.blocks) if block != "cell"]

        def grow(trial):
            used = [block for block in optional if trial.suggest_categorical(block, [False, True])]
            columns = np.isin(self.blocks, ["cell", *used])
            forest = of.ForestClassifier(
                max_features=trial.suggest_int("max_features", 2, 40, log=True),
                min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 5),
                oob=True,
                seed=self.seed,
            )
            return columns, forest.fit(X[:, columns], y, groups, sample_weight)

        def error(trial):
            forest = grow(trial)[1]
            return np.nanmean((forest.oob_prediction_ - (y[:, None] == forest.classes_)) ** 2)

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        search = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=self.seed))
        papers = {block: block in PAPERS for block in optional}
        search.enqueue_trial(papers | {"max_features": 10, "min_samples_leaf": 1})
        search.optimize(error, self.n_trials)
        self.columns_, self.forest_ = grow(search.best_trial)
        self.classes_ = self.forest_.classes_
        return self

    def predict_proba(self, X):
        return self.forest_.predict_proba(X[:, self.columns_])


def forest_on(name, table):
    """The paper's forest on other columns."""
    return of.Recipe(
        name, lambda *_: Lookup(table), lambda job: [of.ForestClassifier(seed=job.seed)]
    )


def tuned_on(name, table, n_trials):
    blocks = list(table.columns.get_level_values(0))
    return of.Recipe(
        name, lambda *_: Lookup(table), lambda job: [TunedForest(blocks, n_trials, job.seed)]
    )
