import os
import random
import time
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pytest

import orbifield as of

SINE = of.SineMatrix()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def parts(folder):
    return sorted(folder.glob("part-*"))


def featurize(library, folder, descriptor=SINE):
    return of.featurize_files(library, folder, descriptor, n_jobs=2, on_failure=lambda _: None)


def test_killing_at_random_and_resuming_equals_one_clean_run(
    library, crystals, tmp_path, small_shards, fork, wait_until
):
    of.write(crystals * 8, library / "long.extxyz")
    (library / "bad.cif").write_text("data_x\n")
    descriptor, folder = of.SineMatrix(n_atoms_max=6), tmp_path / "killed"
    clean = featurize(library, tmp_path / "clean", descriptor)
    rng, n_killed = random.Random(0), 0
    for wanted in [0, *sorted(rng.sample(range(len(parts(tmp_path / "clean")) // 2), 7))]:
        process = fork(featurize, library, folder, descriptor)
        wait_until(lambda: folder.exists() and len(parts(folder)) >= wanted)  # noqa: B023
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        process.join()
        n_killed += not (folder / "_SUCCESS").exists()
    resumed = featurize(library, folder, descriptor)
    assert n_killed >= 2
    assert resumed.n_resumed > 0
    assert (resumed.n_rows, resumed.failures) == (clean.n_rows, clean.failures)
    assert contents(folder) == contents(tmp_path / "clean")


def test_a_finished_run_computes_nothing_and_repeats_its_report(
    library, model, tmp_path, small_shards, monkeypatch
):
    (library / "bad.cif").write_text("data_x\n")
    rows, failures = ([], []), ([], [])
    for run in range(2):
        summary = of.predict_files(
            library,
            tmp_path / "p",
            model,
            on_rows=rows[run].append,
            on_failure=failures[run].append,
        )
        monkeypatch.setattr(of.Model, "_answer", None)
    assert summary.n_resumed == summary.n_rows == 48
    assert pa.concat_tables(rows[1]).equals(pa.concat_tables(rows[0]))
    assert failures[1] == failures[0] != []


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100)])
def test_a_lost_or_cut_part_is_made_again(library, tmp_path, small_shards, harm):
    folder = tmp_path / "out"
    featurize(library, folder)
    before = contents(folder)
    harm(next(path for path in parts(folder)[2:] if path.stem.endswith("1")))
    (folder / ".0a1b2c3d.part-0000003-00000.parquet").write_text("half")
    assert 0 < featurize(library, folder).n_resumed < 48
    assert contents(folder) == before


def test_changed_inputs_are_refused_whatever_their_size_and_date(library, tmp_path):
    folder, path = tmp_path / "out", library / "a.extxyz"
    featurize(library, folder)
    before, text, status = contents(folder), path.read_text(), path.stat()
    path.write_text(text.replace("Na", "Li"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(of.OrbifieldError, match="the input files changed"):
        featurize(library, folder)
    path.write_text(text)
    assert featurize(library, folder).n_resumed == 48
    (library / "c47.cif").rename(library / "c48.cif")
    with pytest.raises(of.OrbifieldError, match="the input files changed"):
        featurize(library, folder)
    assert contents(folder) == before


def test_changed_settings_model_or_version_are_refused(
    library, crystals, model, tmp_path, monkeypatch
):
    featurize(library, tmp_path / "features")
    for other in (of.SineMatrix(permutation="none"), of.CoulombMatrix()):
        with pytest.raises(of.OrbifieldError, match="the settings or the model changed"):
            featurize(library, tmp_path / "features", other)
    assert featurize(library, tmp_path / "features", of.SineMatrix(n_jobs=3)).n_resumed == 48

    (tmp_path / "m.orbi").write_bytes(model.read_bytes())
    of.predict_files(library, tmp_path / "predictions", tmp_path / "m.orbi")
    of.train(crystals[:30], "energy", recipe="ofm-krr").save(tmp_path / "m.orbi")
    with pytest.raises(of.OrbifieldError, match="the settings or the model changed"):
        of.predict_files(library, tmp_path / "predictions", tmp_path / "m.orbi")

    monkeypatch.setattr(of, "__version__", "99")
    with pytest.raises(of.OrbifieldError, match="version changed"):
        featurize(library, tmp_path / "features")


def test_a_run_that_wrote_no_row_does_not_block_the_folder(library, tmp_path):
    (tmp_path / "bad.cif").write_text("data_x\n")
    for source, descriptor in [(tmp_path / "bad.cif", SINE), (library, of.SOAP(n_max=-1))]:
        with suppress(of.OrbifieldError):
            featurize(source, tmp_path / "out", descriptor)
        assert list(contents(tmp_path / "out")) == ["_orbifield.json"]
    featurize(library, tmp_path / "out")
    assert len(pd.read_parquet(tmp_path / "out")) == 48


def test_a_damaged_manifest_is_refused(library, tmp_path):
    featurize(library, tmp_path / "out")
    (tmp_path / "out" / "_orbifield.json").write_text("{")
    with pytest.raises(of.OrbifieldError, match="is damaged"):
        featurize(library, tmp_path / "out")


def test_a_setting_that_cannot_be_compared_is_refused(library, tmp_path):
    with pytest.raises(of.OrbifieldError, match="cannot be a folder"):
        featurize(library, tmp_path / "out", of.OrbitalFieldMatrix(distance=lambda r: r**-2))
