import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from samples import random_atoms, rock_salt, smco5, water
from sklearn.exceptions import NotFittedError

from orbifield import SOAP, OrbifieldError, StructureError, as_structures
from orbifield.descriptors.soap import spectrum as soap_spectrum

POOLINGS = ["none", "auto", "mean", "sum", "inner"]


def small(**options):
    return SOAP(**{"r_cut": 4.0, "n_max": 3, "l_max": 2, "sigma": 0.5, **options})


def assert_close(found, expected, share=1e-10):
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max())


def mixture():
    return [water(), rock_salt(), smco5(), Atoms("He"), random_atoms(0, 5)]


def test_poolings():
    atoms = [water(), smco5()]
    sites, sums, means, auto = (
        small(pooling=pooling).fit_transform(atoms) for pooling in ("none", "sum", "mean", "auto")
    )
    assert_close(sums, [sites[:3].sum(axis=0), sites[3:].sum(axis=0)])
    assert_close(means, sums / [[3], [6]])
    assert_close(auto, [sums[0], means[1]])


def test_each_structure_follows_its_own_periodicity():
    slab = fcc111("Cu", (1, 2, 3))
    boxed = slab.copy()
    boxed.center(vacuum=10, axis=2)
    boxed.pbc = True
    cramped = water()
    cramped.cell = [2, 2, 2]
    rows = small().fit_transform([slab, cramped, boxed, water()])
    assert_close(rows[:2], rows[2:])


@pytest.mark.parametrize("pooling", ["none", "auto", "inner"])
@pytest.mark.parametrize("compression", ["off", "crossover", "mu1nu1", "mu2"])
def test_sparse_equals_dense(pooling, compression):
    options = {"pooling": pooling, "compression": compression}
    rows = small(sparse=True, **options).fit_transform(mixture())
    assert rows.format == "csr" and rows.has_canonical_format
    np.testing.assert_array_equal(rows.toarray(), small(**options).fit_transform(mixture()))


def test_sparse_rows_do_not_pay_for_absent_species():
    soap = SOAP(species=range(1, 101), pooling="none", sparse=True)
    soap.transform(water())
    tracemalloc.start()
    rows = soap.transform([water()] * 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.shape == (300, 901_500) and peak < 20e6
    assert soap.transform([]).shape == (0, 901_500)


def test_sparse_rows_of_a_bad_structure_hold_nan():
    soap = small(sparse=True).fit(mixture())
    rows = soap.transform([water(), bulk("Cu")], errors="nan").toarray()
    assert np.isnan(rows).any(axis=1).tolist() == [False, True]


def test_float32_is_the_rounded_result():
    single = small(dtype=np.float32).fit_transform(mixture())
    assert single.dtype == np.float32
    np.testing.assert_array_equal(single, small().fit_transform(mixture()).astype(np.float32))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_large_cell_is_cut_into_tasks(monkeypatch, pooling):
    atoms = [water(), random_atoms(0).repeat((2, 2, 1)), water()]
    whole = small(pooling=pooling).fit_transform(atoms)
    monkeypatch.setattr(soap_spectrum, "CENTRES_PER_TASK", 5)
    monkeypatch.setattr(soap_spectrum, "FIRST_CAPACITY", 8)
    pieces = small(pooling=pooling).fit_transform(atoms)
    assert_close(pieces, whole)
    np.testing.assert_array_equal(small(pooling=pooling, n_jobs=2).fit_transform(atoms), pieces)


def test_centres_by_element_index_and_position():
    atoms = smco5()
    rows = small(pooling="none").fit_transform(atoms)
    assert_close(small(centres="Co", pooling="none").fit_transform(atoms), rows[1:])
    assert_close(small(centres=["Co"]).fit_transform(atoms)[0], rows[1:].mean(axis=0))
    far = atoms.positions[[4, 0]] + 7 * atoms.cell[1]
    for centres in ([4, 0], np.array([-2, 0]), far):
        assert_close(small(centres=centres, pooling="none").fit_transform(atoms), rows[[4, 0]])
    assert not small(centres=[[50, 0, 0]]).fit_transform(water()).any()


@pytest.mark.parametrize("sparse", [False, True])
def test_centres_of_each_structure(sparse):
    atoms = [water(), rock_salt(), smco5()]
    rows = small(pooling="none").fit_transform(atoms)
    found = small(pooling="none", sparse=sparse).fit_transform(
        atoms, centres=[[2, [0, 0, 0]], [], [1]]
    )
    assert_close(found.toarray() if sparse else found, rows[[2, 0, 6]])


@pytest.mark.parametrize("centres", [[0, 1], [[0]], "Fe", 3, [["H"], ["H"]]])
def test_centres_must_match_the_structures(centres):
    with pytest.raises(OrbifieldError, match="for each of the 2 structures"):
        small().fit_transform([water(), water()], centres=centres)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "element Na was not seen in fit"),
        ({"species": "H,O,Na"}, "element Cl is not among the species"),
        ({"compression": "mu2", "centres": [2]}, "index is past its 2 sites"),
        ({"compression": "mu2", "centres": [-3], "pooling": "none"}, "index is past its 2 sites"),
        ({"compression": "mu2", "centres": "H"}, "none of the chosen centres"),
        (
            {"compression": {"mode": "mu2", "species_weighting": {"H": 1, 8: 2}}},
            "Na has no weight",
        ),
    ],
)
def test_a_structure_that_does_not_fit_is_named(options, cause):
    soap, atoms = small(**options).fit(water()), [water(), rock_salt()]
    with pytest.raises(StructureError, match=f"'1'.*{cause}"):
        soap.transform(atoms)
    assert np.isnan(soap.transform(atoms, errors="nan")).all(axis=1).tolist() == [False, True]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("atoms", [Atoms(), Atoms("X")])
def test_fit_leaves_bad_structures_to_transform(atoms, sparse):
    soap = small(sparse=sparse).fit(atoms)
    with pytest.raises(StructureError, match=r"no atoms|unknown element"):
        soap.transform(atoms)


def test_species_are_needed():
    with pytest.raises(NotFittedError, match="call fit"):
        SOAP().transform(water())


def test_saved_parameters_are_plain():
    soap = small(
        n_max=np.int64(2),
        centres=np.ones((2, 3)),
        dtype=np.dtype("float64"),
        weighting={"w0": np.float32(0.5)},
        compression={"species_weighting": {np.int64(1): 2, "O": 0.5}},
    )
    rows = soap.fit_transform(water())
    saved = json.loads(json.dumps(soap.fitted_params()))
    np.testing.assert_array_equal(SOAP(**saved).transform(water()), rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"r_cut": 0.5}, "r_cut must be"),
        ({"r_cut": np.nan}, "r_cut must be"),
        ({"n_max": 2.5}, "n_max must be a whole"),
        ({"l_max": 21}, "l_max must be"),
        ({"sigma": 0}, "sigma must be"),
        ({"pooling": "outer"}, "unknown pooling"),
        ({"dtype": "int8"}, "unknown dtype"),
        ({"species": []}, "species is empty"),
        ({"species": ["Xx"]}, "unknown element"),
        ({"compression": "mu3"}, "unknown compression"),
        ({"compression": {"mod": "mu2"}}, "Did you mean 'mode'"),
        ({"compression": {"species_weighting": {"H": np.nan}}}, "map elements to numbers"),
        ({"weighting": "poly"}, "must be a dictionary"),
        ({"weighting": {"function": "cos"}}, "unknown weighting function"),
        ({"weighting": {"r0": 3}}, "unknown key of weighting"),
        ({"weighting": {"w0": -1}}, "'w0' as a number"),
        ({"weighting": {"function": "poly", "r0": 3, "c": 1}}, "needs 'm'"),
        ({"weighting": {"function": "poly", "r0": 0, "c": 1, "m": 1}}, "'r0' above 0"),
        ({"weighting": {"function": "pow", "r0": 1, "c": 1, "m": 1, "d": 0}}, "give 'w0'"),
        ({"weighting": {"function": "exp", "r0": 1, "c": 1, "d": 200}}, "weighting gives nan"),
        ({"centres": []}, "centres is empty"),
        ({"centres": [0.5, 0.5, 0.5]}, "centres must be"),
        ({"centres": [[0, 0, np.nan]]}, "centres must be"),
        ({"centres": [[0, 0, [1]]]}, "centres must be"),
        ({"centres": [True, False]}, "centres must be"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(OrbifieldError, match=message):
        SOAP(**options).fit(water())


def occupied(atoms, occupancies):
    return replace(as_structures(atoms), occupancies=np.array(occupancies)[:, None])


@pytest.mark.parametrize("pooling", POOLINGS[1:])
def test_a_vacancy_tends_to_the_ordered_structures(pooling):
    atoms = smco5()
    soap = small(pooling=pooling).fit(atoms)
    for share, ordered in [(1e-7, atoms[:5]), (1 - 1e-7, atoms)]:
        assert_close(
            soap.transform(occupied(atoms, [1] * 5 + [share])), soap.transform(ordered), 1e-5
        )


def test_alternatives_are_not_each_others_neighbours():
    one, other = water(), water()
    other.positions[2, 2] += 0.3
    soap = small(pooling="none").fit(one)
    rows = soap.transform(occupied(one + other[2], [1, 1, 0.7, 0.3]))
    assert_close(rows[2], 0.7 * soap.transform(one)[2])
    assert_close(rows[3], 0.3 * soap.transform(other)[2])


def test_a_mixed_site_is_the_weighted_sum_of_its_elements():
    sulfane = water()
    sulfane.numbers[0] = 16
    mixed = replace(
        as_structures(water()),
        species=np.array([[8, 16], [1, 0], [1, 0]]),
        occupancies=np.array([[0.75, 0.25], [1, 0], [1, 0]]),
    )
    soap = small(pooling="none").fit(mixed)
    rows, pure = soap.transform(mixed), soap.transform([water(), sulfane])
    assert_close(rows[0], 0.75 * pure[0] + 0.25 * pure[3])
    linear = [name.startswith("soap(H,") for name in soap.get_feature_names_out()]
    assert_close(rows[1, linear], (0.75 * pure[1] + 0.25 * pure[4])[linear])
    assert_close(soap.set_params(centres="S").transform(mixed)[0], 0.25 * pure[3])
