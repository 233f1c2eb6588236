import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from hypothesis import given
from hypothesis import strategies as st
from samples import random_atoms, rock_salt, shared, smco5, water

import orbifield as of
from orbifield.structures.elements import SPECIES, SUBSHELLS, valence

OFM = of.OrbitalFieldMatrix


def entries(atoms, **params):
    ofm = OFM(**params)
    return {
        k: v for k, v in zip(ofm.get_feature_names_out(), ofm.transform(atoms)[0], strict=True) if v
    }


def test_smco5_has_the_centre_in_rows():
    slots = [SUBSHELLS.index(slot) for slot in ("s2", "d7", "f6")]
    matrix = OFM().transform(smco5()).reshape(32, 32)
    expected = [
        [3.797517639, 3.277547640, 0.519969999],
        [3.053293393, 2.549754685, 0.503538708],
        [0.744224246, 0.727792955, 0.016431291],
    ]
    np.testing.assert_allclose(matrix[np.ix_(slots, slots)], expected, atol=1e-9)
    assert np.count_nonzero(matrix) == 9


def test_the_papers_first_figure():
    assert entries(rock_salt(), distance="none", pooling="none") == pytest.approx(
        {"(s1,s2)": 6, "(s1,p5)": 6}
    )


def test_distance_functions_and_periods():
    iron = bulk("Fe", a=2.8665)
    assert entries(iron)["(d6,d6)"] == pytest.approx(3.976352346)
    assert entries(rock_salt(), distance=np.square)["(s1,p5)"] == pytest.approx(3 * 2.82**2)
    with_periods = entries(iron, periods=True)
    assert len(with_periods) == 9 and with_periods["(period4,d6)"] == pytest.approx(3.976352346)
    with pytest.raises(of.OrbifieldError, match="NaN"):
        OFM(distance=lambda r: r * np.nan).transform(iron)
    with pytest.raises(of.OrbifieldError, match="unknown pooling 'avg'"):
        OFM(pooling="avg").fit(iron)


def test_every_element_holds_its_electrons_after_the_core():
    for number in range(1, 104):
        core = max(z for z in (0, 2, 10, 18, 36, 54, 86) if z < number)
        assert sum(int(subshell[1:]) for subshell in valence(number)) == number - core


def test_ground_states_that_break_the_filling_order():
    expected = (
        "Cr s1d5, Cu s1d10, Nb s1d4, Mo s1d5, Ru s1d7, Rh s1d8, Pd d10, Ag s1d10, La s2d1, "
        "Ce s2d1f1, Gd s2d1f7, Lu s2d1f14, Pt s1d9f14, Au s1d10f14, Ac s2d1, Th s2d2, Pa s2d1f2, "
        "U s2d1f3, Np s2d1f4, Pu s2f6, Cm s2d1f7, Lr s2p1f14, Fe s2d6, Ga s2p1d10, Sm s2f6"
    )
    for symbol, slots in map(str.split, expected.split(", ")):
        assert "".join(valence(SPECIES[symbol])) == slots


def test_elements_past_lawrencium_are_named():
    with pytest.raises(of.StructureError, match="site 1 is of an element past Lr"):
        OFM().transform(Atoms("ORf", [(0, 0, 0), (0, 0, 2)]))


@given(seed=st.integers(0, 999), pbc=st.booleans())
def test_equals_a_plain_sum_over_faces(seed, pbc):
    symbols = np.random.default_rng(seed).choice(list(SPECIES)[:103], 4).tolist()
    atoms = random_atoms(seed, 6, pbc, symbols)
    vectors = np.array([np.isin(SUBSHELLS, valence(z)) for z in atoms.numbers], float)
    faces, sites = of.voronoi(atoms), np.zeros((6, 32, 32))
    for i, j, angle, vector in zip(*faces[:2], faces.solid_angle, faces.vector, strict=True):
        largest = faces.solid_angle[faces.centre == i].max()
        sites[i] += np.outer(vectors[i], vectors[j]) * angle / largest / np.linalg.norm(vector)
    sites = sites.reshape(6, -1)
    pooled = {
        "none": sites,
        "sum": sites.sum(0),
        "mean": sites.mean(0),
        "auto": sites.sum(0) / (6 if pbc else 1),
    }
    for pooling, expected in pooled.items():
        np.testing.assert_allclose(OFM(pooling=pooling).transform(atoms).squeeze(), expected)
    np.testing.assert_allclose(OFM(pooling="none", sparse=True).transform(atoms).toarray(), sites)


def test_one_large_cell_on_threads():
    large = smco5().repeat(15)
    X = OFM().transform([water(), large, smco5()])
    np.testing.assert_allclose(X[1], X[2], atol=1e-10)
    np.testing.assert_array_equal(OFM(n_jobs=2).transform(large)[0], X[1])


def test_equals_matminer_where_its_vectors_are_right():
    featurizers = pytest.importorskip("matminer.featurizers.structure.matrix")
    from pymatgen.io.ase import AseAtomsAdaptor

    structure = AseAtomsAdaptor.get_structure(random_atoms(3, 4, elements=("Na", "O", "Si")))
    theirs = featurizers.OrbitalFieldMatrix().featurize(structure).reshape(32, 32)
    np.testing.assert_allclose(
        OFM().transform(structure).reshape(32, 32), 1.8897543773133647 * theirs.T, atol=1e-10
    )


def test_qm7_fills_25_columns():
    X = OFM(sparse=True).transform(of.read(shared("data/qm7.extxyz.gz")))
    assert X.shape[0] == 7165 and len(np.unique(X.indices)) == 25
