import pytest
from ase.build import bulk

from orbifield import as_structures
from orbifield.properties.bond_features import find_bonds
from orbifield.properties.crystals.chemistry import classify


@pytest.mark.parametrize(
    ("formula", "classes"),
    [
        ("NiAl", {"intermetallic"}),
        ("NiO", {"oxide", "3d_oxide"}),
        ("MgO", {"oxide"}),
        ("NaCl", {"halide"}),
        ("CeH", {"hydride", "f_element"}),
    ],
)
def test_classes(formula, classes):
    cells = as_structures([bulk("Cu"), bulk(formula, "rocksalt", a=5)])
    found = {name: shares[1] for name, shares in classify(find_bonds(cells).graph).items()}
    assert found == {name: float(name in classes) for name in found}
