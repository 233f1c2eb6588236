import pandas as pd
import pytest
from samples import ROOT, toy_crystals

import orbifield as of


@pytest.fixture(scope="module")
def trained():
    crystals = toy_crystals()
    for index, atoms in enumerate(crystals):
        atoms.info["T"] = 100.0 * (1 + index % 5)
        atoms.info["power"] = atoms.info["energy"] + atoms.info["T"] / 100
    both = of.train(crystals, ["energy", "kind"], "ofm-krr")
    return both, of.train(crystals, "power", "composition", inputs=["T"])


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained[0].save("toy.orbi")
    trained[1].save("power.orbi")
    of.write(toy_crystals(), "toy.extxyz")
    return tmp_path


def test_the_list_goes_to_a_table_a_folder_and_a_page(run_line, folder):
    status, out, _ = run_line(
        "screen toy.extxyz --require toy.orbi:kind=oxide --minimize toy.orbi:energy --top 3 "
        "-o best.csv --structures best/ --structure-format poscar --report best.html"
    )
    table = pd.read_csv("best.csv")
    assert status == 0 and "20 of 40 candidates pass" in out
    assert list(table)[:3] == ["id", "formula", "rank"] and table["formula"].str.endswith("O").all()
    assert {"energy", "energy_low", "energy_high", "kind", "chance", "in_training"} <= set(table)
    assert sorted(path.name for path in (folder / "best").glob("*.vasp")) == table["file"].tolist()
    page = (folder / "best.html").read_text()
    assert all(f"<h2>{name}</h2>" in page for name in ("The list", "Funnel", "Structures"))


def test_an_empty_list_is_a_result(run_line):
    status, out, _ = run_line(
        "screen toy.extxyz --require toy.orbi:energy<-50 -o o.csv --report o.html"
    )
    assert status == 0 and "“energy < -50” cuts the most: 40 of 40" in out and "<1%" in out
    assert pd.read_csv("o.csv").empty


def test_a_compound_ranks_at_its_best_input(run_line):
    assert run_line("screen toy.extxyz --maximize power.orbi --input T=100,500 -o o.csv")[0] == 0
    assert pd.read_csv("o.csv")["T"].tolist() == [500] * 8


def test_a_bad_file_is_named_and_the_rest_are_ranked(run_line, folder):
    (folder / "bad.cif").write_text("data_x\n")
    status, _, err = run_line("screen toy.extxyz bad.cif --minimize toy.orbi:energy -o o.csv")
    assert status == 1 and "bad.cif" in err and len(pd.read_csv("o.csv")) == 8
    assert run_line("screen bad.cif --minimize toy.orbi:energy -o o.csv")[0] == 1
    assert len(pd.read_csv("o.csv")) == 8


def test_a_table_that_fails_throughout_does_not_flood_the_terminal(run_line, folder):
    (folder / "in.csv").write_text("formula\n" + "".join(f"Fe{n}O\n" for n in range(1, 300)))
    status, _, err = run_line("screen in.csv toy.extxyz --minimize toy.orbi:energy")
    assert status == 1 and err.count("only a formula") == 100
    assert "more with this cause" in err and "299 of the inputs failed" in err


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "give --maximize"),
        ("--minimize toy.orbi:energy --structure-format cif", 2, "needs --structures"),
        ("--minimize toy.orbi:energy --structures toy.orbi", 1, "not a folder"),
        ("--minimize toy.orbi:energy --structures absent/best", 1, "no folder"),
        ("--minimize toy.orbi:energy -o best.txt", 1, "must end in"),
        ("in.csv --minimize toy.orbi:energy -o in.csv", 1, "overwrite an input"),
        ("--require p_stable>0.5", 1, 'as in "stability<0"'),
        ("--maximize site-momnet", 1, "Did you mean 'site-moment'"),
    ],
)
def test_mistakes_stop_it_before_any_work(run_line, folder, words, status, message):
    (folder / "in.csv").write_text("formula\nFeO\n")
    found, out, err = run_line(f"screen toy.extxyz {words}")
    assert (found, out) == (status, "") and message in err


def test_a_wide_list_gives_up_the_columns_that_only_repeat_requirements(run_line):
    made = of.substitute(ROOT / "examples" / "Nd2Fe14B.cif", {"Fe": "Co"}, fraction=[0.25, 1])
    of.write(made, "magnets.extxyz")
    status, out, _ = run_line(
        "screen magnets.extxyz --require stability<0.2 --require magnetic-order=FM --require "
        "symmetry=uniaxial --require price<99 --maximize magnetization --maximize curie-temperature"
    )
    assert status == 0 and max(map(len, out.splitlines())) <= 100
    assert "T Curie" in out and "Only in the table of -o: order, symmetry" in out
