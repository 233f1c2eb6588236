from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms

import orbifield as of
from orbifield.estimators.inputs import sample_groups
from orbifield.learning.data.copies import find_copies
from orbifield.learning.data.grouping import group_structures
from orbifield.learning.data.splits import assign_folds, draw_test_sets
from orbifield.structures.composition import formulas


def stays_together(groups, sides):
    return all(len(set(sides[groups == group])) == 1 for group in set(groups))


@given(seed=st.integers(0, 999), n_folds=st.integers(2, 10))
def test_folds_keep_groups_whole_and_classes_even(seed, n_folds):
    groups = np.random.default_rng(seed).permutation(120) // 2
    folds = assign_folds(groups, groups % 3, n_folds, seed)
    assert stays_together(groups, folds)
    counts = np.array([np.bincount(folds[groups % 3 == c], minlength=n_folds) for c in range(3)])
    assert np.ptp(counts, axis=1).max() <= 2 and np.ptp(counts.sum(axis=0)) <= 2


@given(seed=st.integers(0, 999), share=st.floats(0.1, 0.6))
def test_random_splits_are_stratified(seed, share):
    classes = np.repeat([0, 1, 2], [100, 30, 1])
    masks = list(draw_test_sets(np.arange(131), classes, 3, share, seed))
    for mask in masks:
        np.testing.assert_allclose(
            np.bincount(classes, mask), share * np.array([100, 30, 1]), atol=1.01
        )
    assert (masks[0] != masks[1]).any()


@given(seed=st.integers(0, 999))
def test_random_splits_keep_uneven_groups_whole(seed):
    groups = np.random.default_rng(seed).geometric(0.3, 80)
    (mask,) = draw_test_sets(groups, None, 1, 0.3, seed)
    assert stays_together(groups, mask) and 0 < mask.sum() < 80


def test_one_large_group_does_not_fill_a_sample():
    groups = np.append(np.zeros(5000, int), np.arange(1, 200))
    assert len(set(groups[sample_groups(groups, 300, np.random.default_rng(0))])) > 100


def test_groupings():
    moved = bulk("Fe", cubic=True).repeat(2)
    moved.rotate(20, "x", rotate_cell=True)
    atoms = [
        bulk("Fe"),
        moved,
        bulk("Fe", "fcc", a=3.6),
        bulk("Cu"),
        bulk("FeO", "rocksalt", a=4.3),
        bulk("FeO2", "fluorite", a=4.9),
    ]
    for item, batch in zip(atoms, "abbcdd", strict=True):
        item.info["batch"] = batch

    def partition(group_by):
        batch = of.as_structures(atoms)
        groups = group_structures(batch, group_by, find_copies(batch))[0].tolist()
        return "".join(str(groups.index(group)) for group in groups)

    assert partition(None) == "002345"
    assert partition("formula") == "000345"
    assert partition("system") == "000344"
    assert partition("prototype") == "002245"
    assert partition("batch") == "000344"  # the copies tie "a" to "b"
    with pytest.raises(of.OrbifieldError, match="Did you mean 'batch'"):
        partition("bach")


@given(seed=st.integers(0, 999))
def test_a_copy_that_a_file_has_rounded_is_still_a_copy(seed):
    atoms = random_atoms(seed, 6)
    cell, fractions = atoms.cell.cellpar().round(3), atoms.get_scaled_positions().round(4)
    rounded = Atoms(atoms.numbers, scaled_positions=fractions, cell=cell, pbc=True)
    assert find_copies(of.as_structures([atoms, rounded])).exact.tolist() == [0, 0]


def test_every_cell_of_a_disordered_crystal_has_one_formula():
    cells = of.as_structures([bulk("Fe").repeat((n, 1, 1)) for n in (1, 2, 10)])
    mixed = replace(
        cells, species=np.tile([26, 27], (13, 1)), occupancies=np.tile([0.7, 0.3], (13, 1))
    )
    assert formulas(mixed).tolist() == ["Fe0.7Co0.3"] * 3
    assert find_copies(mixed).exact.tolist() == [0, 0, 0]
