"""A candidate in the wrong structure loses its chance."""

import pandas as pd
from ase.build import bulk

import orbifield as of


def test_a_candidate_far_above_another_structure_comes_last_and_names_it():
    crystals = [bulk("MgO", "cesiumchloride", a=2.66), bulk("CaO", "rocksalt", a=4.8)]
    table = of.screen(crystals, require="stability<5", minimize="volume").table
    assert table["formula"].tolist() == ["CaO", "MgO"] and "another structure" not in table.note[0]
    assert "another structure is" in table.note[1] and "(225)" in table.note[1]
    assert table["p_stable"][1] < 0.01


def test_its_chance_falls_even_where_the_hull_has_a_hole():
    known = {"formula": ["Mg", "O2", "MgO2"], "formation_energy": [0, 0, -2.0]}
    wrong = bulk("MgO", "cesiumchloride", a=2.66)
    found = of.screen([wrong], require="stability<0.05", reference=pd.DataFrame(known))
    assert found.table["stability"][0] < 0 and found.table["chance"][0] < 0.02
