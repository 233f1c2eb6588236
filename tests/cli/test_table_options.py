"""--formula-column and --amounts reach the reader from every command."""

from pathlib import Path

import pytest

ROWS = [f"Fe-{n}Si,MgO,{2 * n}" for n in range(1, 13)]


@pytest.mark.parametrize(
    "line",
    [
        "inspect t.csv",
        "featurize t.csv --descriptor composition -o out.csv",
        "predict t.csv --model curie-temperature",
        "screen t.csv --maximize curie-temperature",
        "substitute t.csv --replace Si=Al -o out.csv",
        "explain t.csv --target z",
        "train t.csv --target z -o m.orbi",
        "evaluate t.csv --target z",
    ],
)
def test_each_command_says_which_column_it_read(run_line, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("\n".join(["Layer,Under,y", *ROWS]))
    status, _, err = run_line(f"{line} --formula-column layer --amounts wt")
    assert "t.csv: formulas from the column 'Layer', as weight percent" in err
    assert status == ("--target z" in line)  # which is missing, to stop before the training


def test_a_typed_formula_takes_the_amounts(run_line):
    status, out, _ = run_line("inspect Ti-48Al Fe3Pt --amounts at")
    assert status == 0 and "Ti52Al48" in out and "Fe3Pt" in out
    status, _, err = run_line("inspect Ti-48Al")
    assert status == 1 and "--amounts wt" in err
