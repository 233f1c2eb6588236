import re

import pytest
from samples import ROOT, toy_crystals

import orbifield as of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, toys = tmp_path_factory.mktemp("explain"), of.as_structures(toy_crystals())
    of.write(toys, folder / "toys.extxyz")
    of.write(toys[0], folder / "one.extxyz")
    of.train(toys, "energy", "ofm-krr", unit="eV").save(folder / "energy.orbi")
    of.train(toys, "kind", "ofm-tree").save(folder / "kind.orbi")
    (folder / "examples").symlink_to(ROOT / "examples")
    (folder / "bad.cif").write_text("data_bad\n")
    return folder


@pytest.fixture
def explain(monkeypatch, run_line, folder):
    monkeypatch.chdir(folder)
    return lambda line: run_line(f"explain {line}")


def test_the_printed_steps_lead_from_baseline_to_prediction(explain):
    status, out, _ = explain("one.extxyz --model energy.orbi")
    steps = re.search(r"baseline .*?prediction +\S+", out, re.DOTALL)[0]
    *terms, total = map(float, re.findall(r"  ([-+]?\d+\.\d+)", steps))
    assert status == 0 and len(terms) > 3
    assert sum(terms) == pytest.approx(total, abs=0.005 * len(terms))
    assert (
        "eV (90% interval" in out
        and "6 around U" in out
        and "neutral atoms" in " ".join(out.split())
    )


def test_a_tree_shows_its_rules_and_the_probability(explain):
    status, out, _ = explain("one.extxyz --model kind.orbi")
    assert status == 0 and "probability of oxide" in out and "(here " in out


def test_bundled_models_keep_their_caveats_and_blanks(explain):
    _, out, _ = explain("examples/SmCo5.cif --model site-moment")
    assert "collinear DFT spin moment" in out and "by Hund" in out
    assert out.count(" × ") == 3 and "all spins parallel" in out
    _, out, _ = explain("examples/SmCo5.cif examples/UO2.cif --model uranium-order")
    assert "model-labelled" in out and "not a uranium compound" in out
    assert out.count("Prediction:") == 1


def test_a_site_is_set_against_the_others_of_its_element(explain):
    out = " ".join(explain("examples/Nd2Fe14B.cif --model site-moment")[1].split())
    assert "The highest is Fe4 (8j)" in out and "Fe 3d – Fe 3d, 12 at 2.63–2.80 Å" in out
    assert "nearest Fe (2.63 Å against" in out and "no B neighbours" in out


def test_a_site_is_picked_by_label_position_or_number(explain):
    line = "examples/Nd2Fe14B.cif --model site-moment --site"
    assert len({explain(f"{line} {name}")[1] for name in ("Fe6", "4c", "61")}) == 1
    assert "\nFe6 (4c), site 60: the model" in explain(f"{line} 4c")[1]
    status, _, err = explain(f"{line} 8j")
    assert status == 1 and "several kinds of site called '8j'" in err and "Fe4 (8j)" in err
    assert "not for sites" in explain("examples/Fe.cif --model volume --site 0")[2]


def test_a_comparison_is_a_file_or_a_name(explain):
    for line in ("--against examples/UO2.cif", "examples/UO2.cif --against O2U"):
        status, out, _ = explain(f"--model formation-energy examples/UN.cif {line}")
        assert status == 0 and "it has N in place of O" in " ".join(out.split())
    assert (
        "Against SmFe5"
        in explain("examples/SmCo5.cif --model curie-temperature --against SmFe5")[1]
    )
    status, _, err = explain("examples/UN.cif --model volume --against missing.cif")
    assert status == 1 and "nothing called 'missing.cif'" in err


def test_many_structures_get_an_overview(explain):
    status, out, _ = explain("toys.extxyz --model kind.orbi")
    assert status == 0 and (out.count("Prediction:"), out.count("What if")) == (40, 20)
    assert "The bond that matters most" in " ".join(out.split())


def test_rules_of_a_target(explain):
    status, out, _ = explain("toys.extxyz --target spin --absolute --elements Fe,U --unit μB")
    assert status == 0 and re.findall(r"^(\w+): \d+ cases", out, re.MULTILINE) == ["Fe", "U"]
    assert re.search(r"μB \(mean .*; P \d+, N \d+\)", out)


def test_importance_warns_of_training_rows(explain):
    status, out, err = explain("toys.extxyz --model energy.orbi --target energy")
    assert status == 0 and "mean absolute error (eV)" in out and "around" in out
    assert "trained on 100%" in err


@pytest.mark.parametrize(
    "line",
    [
        "one.extxyz --model energy.orbi",
        "toys.extxyz --target kind",
        "toys.extxyz --target kind --model kind.orbi",
    ],
)
def test_each_form_writes_a_report(explain, tmp_path, line):
    assert explain(f"{line} --report {tmp_path / 'r.html'}")[0] == 0
    assert "--report" in (tmp_path / "r.html").read_text("utf-8")


def test_a_bad_file_fails_the_run_but_not_the_rest(explain):
    status, out, err = explain("bad.cif one.extxyz --model energy.orbi")
    assert status == 1 and "Prediction:" in out and "bad.cif" in err
    assert explain("bad.cif one.extxyz --model energy.orbi --skip-bad")[0] == 0
    assert explain("bad.cif --model energy.orbi --skip-bad")[0] == 1
    assert explain("bad.cif toys.extxyz --target energy")[:2] == (1, "")


@pytest.mark.parametrize(
    "options", ["", "--model energy.orbi --absolute", "--model energy.orbi --target x --unit K"]
)
def test_wrong_usage(explain, options):
    assert explain(f"one.extxyz {options}")[:2] == (2, "")
