from dataclasses import replace

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, fcc111
from samples import random_atoms, rock_salt, shared, smco5, water
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score

import orbifield as of


def describe(atoms, centre="U"):
    descriptor = of.SublatticeOverlaps(centre=centre)
    return dict(
        zip(descriptor.get_feature_names_out(), descriptor.transform(atoms)[0], strict=True)
    )


def test_composition_and_cell_of_rock_salt():
    row = describe(bulk("NaCl", "rocksalt", a=5.64, cubic=True))
    assert len(row) == 163
    assert {name: value for name, value in row.items() if value} == {
        "fraction(Na)": 0.5,
        "fraction(Cl)": 0.5,
        "space_group": 225,
        "atoms": 2,
        "volume": pytest.approx(5.64**3 / 4),
        "density": pytest.approx(2.164, abs=1e-3),
    }


def test_overlaps_are_equation_1_by_dscribe():
    peer = pytest.importorskip("dscribe.descriptors").SOAP
    atoms = random_atoms(0, 7, elements=("Fe", "O", "U", "Ni", "Ce"))
    symbols = ["Fe", "Ni", "U"]
    sublattice = atoms[[atom.symbol in symbols for atom in atoms]]
    soap = peer(5.0, 5, 3, species=symbols, periodic=True)
    spectra, row = soap.create(sublattice), describe(atoms)
    for symbol, name in zip(
        symbols, ["overlap(Fe)", "overlap(Ni)", "centre_overlap(U)"], strict=True
    ):
        own = spectra[sublattice.symbols == symbol]
        expected = sum(own[:, soap.get_location((symbol, other))].sum() for other in symbols)
        assert row[name] == pytest.approx(expected, rel=1e-9)
    assert sum(value != 0 for name, value in row.items() if "overlap" in name) == 3


def test_rows_do_not_depend_on_the_cell_or_the_batch():
    cells = [bulk("UN", "rocksalt", a=4.89, cubic=cubic) for cubic in (False, True)]
    rows = of.SublatticeOverlaps(centre="U").transform(
        [cells[0], rock_salt(), cells[1], smco5(), cells[1].repeat((1, 2, 3)), rock_salt()]
    )
    np.testing.assert_allclose(rows[[0, 2, 4]], [list(describe(cells[0]).values())] * 3, rtol=1e-10)
    np.testing.assert_allclose(rows[3], list(describe(smco5()).values()), rtol=1e-10)
    assert rows[0, 124] > 0 and not rows[[1, 5], 124:].any()


def test_an_absent_centre_has_no_overlap():
    row = describe(smco5())
    assert row["centre_overlap(U)"] == 0 and row["overlap(Co)"] > 0


def test_a_transition_metal_as_the_centre():
    row = describe(smco5(), "Co")
    assert row["centre_overlap(Co)"] == row["overlap(Co)"] == describe(smco5())["overlap(Co)"]


def test_occupancies():
    atoms = smco5()
    thinned = replace(of.as_structures(atoms), occupancies=np.array([[1e-8]] + [[1.0]] * 5))
    assert describe(thinned, "Sm") == pytest.approx(describe(atoms[1:], "Sm"), rel=1e-5, abs=1e-3)


@pytest.mark.parametrize(
    ("formulas", "centre"),
    [(["CeFe", "UFe", "CeFe2"], "Ce"), (["Fe2O", "NiO", "XO"], "O"), (["U", "Ce"], "U")],
)
def test_the_centre_is_learned(formulas, centre):
    fitted = of.SublatticeOverlaps().fit([Atoms(formula) for formula in formulas])
    assert fitted.fitted_params()["centre"] == centre


def test_the_centre_is_one_known_element():
    with pytest.raises(NotFittedError, match="call fit"):
        of.SublatticeOverlaps().transform(smco5())
    with pytest.raises(of.OrbifieldError, match="one element"):
        of.SublatticeOverlaps(centre="actinides").fit(smco5())


@pytest.mark.parametrize(
    ("atoms", "cause"),
    [
        (water(), "molecule"),
        (fcc111("Cu", (1, 1, 2)), "periodic in three"),
        (bulk("Fe").repeat(13), "2,000"),
        (Atoms("Rf", cell=[3, 3, 3], pbc=True), "past Lr"),
    ],
)
def test_what_cannot_be_described_is_named(atoms, cause):
    with pytest.raises(of.StructureError, match=f"'1'.*{cause}"):
        of.SublatticeOverlaps().fit_transform([smco5(), atoms])


def test_the_forest_scores_as_in_the_paper():
    structures = of.read(shared("data/uranium_order.extxyz.gz"))
    X = of.SublatticeOverlaps().fit_transform(structures)
    forest = RandomForestClassifier(100, max_features=10, random_state=0)
    splits = StratifiedShuffleSplit(6, test_size=0.3, random_state=0)
    assert 0.55 < cross_val_score(forest, X, structures.info["order"], cv=splits).mean() < 0.66
