import pytest
from samples import ROOT

import orbifield as of
from orbifield.learning.data.targets import find_target
from orbifield.workflows.labelled import read_labelled

IRON = ROOT / "examples" / "Fe.cif"


def test_a_target_keeps_the_unit_of_its_column(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("formula,Tc [K],field\nFe,1043,1 T\nFe,1045,2 T\nCo2MnSi,985,1 T\n")
    attached = read_labelled(IRON, "tc", table, inputs=["field"], keep_formulas=True)
    assert attached.is_formula.tolist() == [False, False, True]
    for batch in (attached, read_labelled(table, "tc")):
        target, values = find_target(batch, "tc")
        assert (target.name.lower(), target.unit, values.tolist()) == ("tc", "K", [1043, 1045, 985])
        assert batch.info["field (T)"].tolist() == [1, 2, 1]


def test_groups_alone_do_not_repeat_a_structure(tmp_path):
    (tmp_path / "a.xyz").write_text("1\ny=1\nFe 0 0 0\n")
    (tmp_path / "t.csv").write_text("id,fold\na,1\na,2\n")
    with pytest.raises(of.OrbifieldError, match=r"row 2 \(a\) and row 3 \(a\) give different"):
        read_labelled(tmp_path / "a.xyz", "y", tmp_path / "t.csv", fold_key="fold")
