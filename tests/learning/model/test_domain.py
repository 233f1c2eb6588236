from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, molecule
from samples import ROOT, toy_crystals

import orbifield as of
from orbifield.estimators.features import TableFeatures
from orbifield.learning.data.compounds import compound_hashes
from orbifield.learning.model.domain import SEEN
from orbifield.learning.model.space import fit_space


@pytest.mark.parametrize("n_columns", [30, 300])
def test_the_axes_are_those_of_an_exact_svd(n_columns):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(64, 12)) @ rng.normal(size=(12, n_columns))
    space = fit_space(TableFeatures(table))
    exact = np.linalg.svd((table - space.centre) * space.scales)[2][:8]
    np.testing.assert_allclose(np.abs(exact @ space.axes), np.eye(8), atol=1e-6)


def scaled(structures, volume):
    factor = np.cbrt(volume)
    return replace(
        structures, positions=structures.positions * factor, cells=structures.cells * factor
    )


@pytest.mark.parametrize("recipe", ["auto", "ofm-krr"])
def test_a_strained_cell_is_marked(recipe):
    radii = {"Li": 0.76, "Na": 1.02, "K": 1.38, "Rb": 1.52, "Cs": 1.67}
    anions = {"F": 1.33, "Cl": 1.81, "Br": 1.96, "I": 2.2}
    salts = of.as_structures(
        [bulk(a + b, "rocksalt", a=2 * (radii[a] + anions[b])) for a in radii for b in anions]
    )
    model, new = of.train(salts.without([5]), np.arange(19.0), recipe), salts[5]
    notes = [model.predict(scaled(new, volume)).note[0] for volume in (0.73, 1, 1.03, 1.4)]
    assert "unusually small" in notes[0] and "unusually large" in notes[3]
    assert "volume" not in notes[1] + notes[2]


def test_a_training_compound_is_marked_in_any_cell():
    toys = toy_crystals(12)
    probes = [toys[0].repeat(2), bulk("MgO", "rocksalt", a=4.2)]
    for keep, expected in ((True, [True, False]), (False, [False, False])):
        notes = of.train(toys, "energy", "ofm-tree", keep_examples=keep).predict(probes).note
        assert notes.str.contains(SEEN.text).tolist() == expected
    released = of.load(ROOT / "tests/released_models/format1/ofm-tree.orbi")
    assert released.predict(probes).note.str.contains(SEEN.text).tolist() == [True, False]


def test_hashes_tell_isomers_apart_and_never_change():
    ethanol, ether = molecule("CH3CH2OH"), molecule("CH3OCH3")
    shaken = ethanol[::-1]
    shaken.rattle(0.02)
    first, again, isomer = compound_hashes(of.as_structures([ethanol, shaken, ether]))
    assert first == again != isomer
    crystal, formula = compound_hashes(
        of.as_structures([bulk("NaCl", "rocksalt", a=5.6), "Cl2Na2"])
    )
    assert crystal == formula == 6628095785285606727 and first == 13575302502674599166
