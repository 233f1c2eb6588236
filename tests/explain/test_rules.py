"""The element trees and their rules, on sites whose true rule is known."""

import numpy as np
import pytest
import scipy.sparse
from samples import random_atoms, shared

import orbifield as of
from orbifield.estimators.trees.element_trees import ElementTrees, ElementTreesClassifier
from orbifield.explain.rules import Leaf, tree_rules

ELEMENTS = ("Fe", "Fe", "Co", "Sm")
OFM = of.OrbitalFieldMatrix(distance="none", pooling="none")
NAMES = list(OFM.get_feature_names_out())


@pytest.fixture(scope="module")
def sites():
    """Fe has a moment only among enough Fe; the other elements' values are noise."""
    batch = of.as_structures([random_atoms(seed, 4, elements=ELEMENTS) for seed in range(60)])
    X = np.c_[batch.numbers, OFM.transform(batch)]
    iron = X[:, 1 + NAMES.index("(d6,d6)")]
    high = (batch.numbers == 26) & (iron > np.median(iron[batch.numbers == 26]))
    return X, 0.2 + 2 * high + np.random.default_rng(0).uniform(0, 0.1, len(X)), batch.owners


def test_finds_the_rule_and_nothing_else(sites):
    X, y, groups = sites
    model = ElementTrees().fit(X, y, groups)
    iron, cobalt, samarium = tree_rules(model, X, y, NAMES, ELEMENTS, "μB")
    root = iron.root
    assert (
        root.rule
        == f"(d6,d6) > {root.threshold}: weighted coordination by Fe above {root.threshold}"
    )
    assert (X[:, 1 + NAMES.index("(d6,d6)")] > root.threshold).sum() == root.above.positive == 60
    assert (root.above.label, root.above.negative) == ("2 to 2.5 μB", 0)
    assert root.below.mean == pytest.approx(0.25, abs=0.02)
    assert isinstance(cobalt.root, Leaf) and "no clear rule" in str(samarium)
    assert str(iron).splitlines()[:2] == ["Fe: 120 cases", f"├─ {root.rule}"]
    forced = tree_rules(ElementTrees(n_splits=3).fit(X, y, groups), X, y, NAMES, ELEMENTS)
    assert all(str(tree).count("→") == 4 for tree in forced)


def test_contributions_sparse_input_and_unseen_elements(sites):
    X, y, groups = sites
    model = ElementTrees(n_jobs=2).fit(scipy.sparse.csr_array(X), y, groups)
    np.testing.assert_array_equal(model.predict(X), ElementTrees().fit(X, y, groups).predict(X))
    unseen = np.c_[np.full(len(X), 44), X[:, 1:]]
    for rows in (X, unseen):
        baseline, shares = model.contributions(rows)
        np.testing.assert_allclose(baseline + shares.sum(axis=1), model.predict(rows))
        assert np.var(model.predict(rows) - y) < 0.01 * y.var()


def test_classes_of_whole_structures(sites):
    X, y, groups = sites
    X, classes = np.c_[np.zeros(len(X)), X[:, 1:]], (y > 1).astype(int)
    model = ElementTreesClassifier().fit(X, classes, groups)
    np.testing.assert_array_equal(model.predict(X), classes)
    (rules,) = tree_rules(model, X, classes, NAMES, ELEMENTS, class_names=["PM", "FM"])
    assert rules.element == "" and rules.root.meaning == "pooled coordination of Fe by Fe"
    assert str(rules.root.above) == "FM (P 60, N 0)"


def test_bad_input(sites):
    X, y, groups = sites
    with pytest.raises(of.OrbifieldError, match="atomic number"):
        ElementTrees().fit(X + 0.5, y)
    with pytest.raises(of.OrbifieldError, match="names do not fit"):
        tree_rules(ElementTrees().fit(X, y, groups), X, y, NAMES[:5], ELEMENTS)


def test_splits_that_do_not_hold_are_not_shown(alloys):
    noise = np.random.default_rng(0).normal(size=len(alloys))
    (tree,) = of.explain_target(alloys, noise)
    assert "no clear rule" in str(tree) and "held-out structures" in tree.doubt
    assert tree.unconfirmed.rule not in str(tree) and 1 < tree.n_structures <= len(alloys)
    assert of.figures.tree(tree).layout.title.text.startswith("Unconfirmed")
    (tree,) = of.explain_target(alloys[:6], noise[:6])
    assert tree.unconfirmed is None and "too few" in tree.doubt


def test_each_element_is_scored_alone_so_that_a_good_tree_hides_no_bad_one(alloys):
    cobalt = OFM.transform(alloys)[:, NAMES.index("(d7,d7)")]
    by_structure = np.random.default_rng(0).normal(size=len(alloys))[alloys.owners]
    y = np.where(alloys.numbers == 27, 8.0 * (cobalt > 4), 4 + 2 * by_structure)
    iron, cobalt = of.explain_target(alloys, y, elements="Fe,Co")
    assert cobalt.score > 0.9 and cobalt.root.column == "(d7,d7)"
    assert iron.score < 0.05 and isinstance(iron.root, Leaf)
    assert f"in {iron.n_structures} distinct structures; held-out R² " in str(iron)


def test_rules_that_the_fit_keeps_by_luck_are_withheld():
    lat = of.read(shared("data/site_moments_lat.extxyz.gz"))
    iron, cobalt = of.explain_target(lat, "magmom_dft", elements="Fe,Co", absolute=True)
    assert isinstance(iron.root, Leaf) and iron.unconfirmed and cobalt.score > 0.5
