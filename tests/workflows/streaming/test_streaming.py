import os
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from ase import Atoms
from ase.build import bulk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import water

import orbifield as of
from orbifield._progress import tracking
from orbifield.errors import GeometryError
from orbifield.properties.catalogue import BUNDLED
from orbifield.structures.io import shards
from orbifield.workflows.streaming import chunks, jobs

OFM = of.OrbitalFieldMatrix()
TABLES = ["out.csv", "out.parquet", "out.json", "out"]


def ignore(failure):
    pass


def assert_features(table, descriptor, structures):
    X = descriptor.fit_transform(structures)
    names = list(descriptor.get_feature_names_out())
    assert list(table.columns[-len(names) :]) == names
    assert table.shape[1] == len(names) + (4 if descriptor.per_site else 2)
    assert np.any(X)
    np.testing.assert_allclose(table[names].to_numpy(float), X, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("name", [*TABLES, "out.npz"])
@pytest.mark.parametrize(("pooling", "n_jobs"), [("auto", 3), ("none", 1)])
def test_every_format_holds_the_descriptors_rows(
    library, tmp_path, read_back, monkeypatch, name, pooling, n_jobs
):
    monkeypatch.setattr(shards, "SHARD_BYTES", 12_000)
    monkeypatch.setattr(chunks, "CHUNK_SITES", 30)
    descriptor, structures = of.OrbitalFieldMatrix(pooling=pooling), of.read(library)
    summary = of.featurize_files(library, tmp_path / name, descriptor, n_jobs=n_jobs)
    table = read_back(tmp_path / name)
    assert_features(table, descriptor, structures)
    assert summary.n_rows == len(table)
    repeats = structures.sizes if descriptor.per_site else 1
    assert table["id"].tolist() == structures.ids.repeat(repeats).tolist()
    if descriptor.per_site:
        assert table["site"].tolist() == [site for n in structures.sizes for site in range(n)]


@pytest.mark.parametrize("name", TABLES)
def test_predictions_are_the_models(library, tmp_path, model, read_back, small_shards, name):
    seen = []
    of.predict_files(library, tmp_path / name, model, n_jobs=2, on_rows=seen.append)
    expected = of.load(model).predict(of.read(library)).drop(columns="note")
    for table in (read_back(tmp_path / name), pa.concat_tables(seen).to_pandas()):
        pd.testing.assert_frame_equal(table.drop(columns="note"), expected, rtol=1e-7)


def test_all_bundled_models_give_the_same_rows_for_any_layout(library, tmp_path, request):
    (library / "b0.cif").write_text("nonsense")
    (library / "b1.cif").write_text("nonsense")
    (library / "b2.cif").write_text("nonsense")
    of.predict_files(library, tmp_path / "whole.parquet", on_failure=ignore)
    request.getfixturevalue("small_shards")
    of.predict_files(library, tmp_path / "parts", on_failure=ignore)
    whole = pd.read_parquet(tmp_path / "whole.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "parts"), whole, rtol=1e-4, atol=1e-4)
    assert set(whole["model"]) == set(BUNDLED)
    assert whole["id"].unique().tolist() == of.read(library, on_failure=ignore).ids.tolist()


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(300, 20_000), st.integers(1, 4), st.integers(3, 200), st.integers(1, 3))
def test_any_layout_gives_the_same_rows_and_failures(
    library, crystals, overlapping, monkeypatch, shard_bytes, n_files, sites, n_jobs
):
    of.write([overlapping] * 3 + [crystals[0]], library / "ab.extxyz")
    for name in ("0.cif", "1.cif", "z.cif"):
        (library / name).write_text("")
    monkeypatch.setattr(shards, "SHARD_BYTES", shard_bytes)
    monkeypatch.setattr(shards, "FILES_PER_SHARD", n_files)
    monkeypatch.setattr(chunks, "CHUNK_SITES", sites)
    seen, descriptor = [], of.SineMatrix()
    summary = of.featurize_files(
        library, None, descriptor, n_jobs=n_jobs, on_rows=seen.append, on_failure=ignore
    )
    structures = of.read(library, on_failure=ignore)
    good = structures[structures.ids != "overlapping"]
    assert_features(pa.concat_tables(seen).to_pandas(), descriptor, good)
    assert len(summary.failures) == 6


@pytest.mark.parametrize("name", TABLES)
def test_wholly_bad_shards_leave_the_columns_alone(
    library, tmp_path, model, overlapping, read_back, small_shards, name
):
    for job in (of.inspect_files, lambda *a, **k: of.predict_files(*a, model, **k)):
        job(library, tmp_path / "clean.parquet")
        bad = [tmp_path / f"{number}.cif" for number in range(4)]
        for path in bad:
            path.write_text("data_x\n")
        output = tmp_path / f"{job.__name__[1:3]}{name}"
        summary = job([*bad, library, *bad], output, on_failure=ignore)
        assert len(summary.failures) == 8
        table, clean = read_back(output), read_back(tmp_path / "clean.parquet")
        assert list(table.columns) == list(clean.columns)
        assert table["id"].tolist() == clean["id"].tolist()


@pytest.mark.parametrize(
    "descriptor",
    [
        of.SOAP(n_max=1, l_max=1),
        of.SOAP(n_max=1, l_max=0, pooling="none", dtype="float32"),
        of.CoulombMatrix(),
        of.LocalCoulombMatrix(),
    ],
    ids=repr,
)
def test_first_pass_finds_the_columns_of_the_usable_structures(
    crystals, overlapping, tmp_path, small_shards, descriptor
):
    good = [water(), *crystals[::5], water()]
    of.write([overlapping] * 9 + good, tmp_path / "in.extxyz")
    output = tmp_path / "out.parquet"
    summary = of.featurize_files(tmp_path / "in.extxyz", output, descriptor, on_failure=ignore)
    assert len(summary.failures) == 9
    assert not [name for name in vars(descriptor) if name.endswith("_")]
    structures = of.read(tmp_path / "in.extxyz")[9:]
    assert_features(pd.read_parquet(output), descriptor, structures)


def test_first_pass_counts_structures_and_not_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "FILES_PER_SHARD", 1)
    of.write([bulk("SmN", "rocksalt", a=5)] * 5, tmp_path / "a.extxyz")
    for name in "bcd":
        of.write(bulk("UN", "rocksalt", a=4.9), tmp_path / f"{name}.extxyz")
    of.featurize_files(tmp_path, tmp_path / "out.csv", of.SublatticeOverlaps())
    table = pd.read_csv(tmp_path / "out.csv")
    assert_features(table, of.SublatticeOverlaps(centre="Sm"), of.read(tmp_path))


def test_a_fitted_descriptor_keeps_its_columns(library, crystals, tmp_path):
    fitted = of.SOAP(n_max=1, l_max=0, sparse=True).fit(crystals[:12])
    summary = of.featurize_files(library, tmp_path / "out.csv", fitted, on_failure=ignore)
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns[2:]) == list(fitted.get_feature_names_out())
    assert (summary.n_rows, len(summary.failures)) == (12, 36)


@pytest.mark.parametrize(
    ("centres", "sites", "elements"),
    [("H", [1, 2], ["H", "H"]), ([2, [0.0, 1.0, 0.0]], [2, None], ["H", None])],
)
def test_chosen_centres_name_their_sites(tmp_path, centres, sites, elements):
    of.write(water(), tmp_path / "water.xyz")
    seen, soap = [], of.SOAP(n_max=1, l_max=0, pooling="none", centres=centres)
    of.featurize_files(tmp_path / "water.xyz", tmp_path / "out.npz", soap, on_rows=seen.append)
    assert (seen[0]["site"].to_pylist(), seen[0]["element"].to_pylist()) == (sites, elements)
    assert np.load(tmp_path / "out.npz")["site"].tolist() == [site or -1 for site in sites]


def test_a_chunk_is_bounded_by_its_cells(library, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 20 * 1024)
    seen = []
    of.featurize_files(library, None, of.OrbitalFieldMatrix(pooling="none"), on_rows=seen.append)
    assert sum(map(len, seen)) == 192
    assert max(map(len, seen)) <= 20 + 6


def test_too_many_columns_are_refused(library, tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_COLUMNS", 1000)
    with pytest.raises(of.OrbifieldError, match="1,024 columns are past the limit"):
        of.featurize_files(library, tmp_path / "out.csv", OFM)


def test_a_limit_met_midway_costs_only_its_structure(library, tmp_path):
    class Fussy(of.OrbitalFieldMatrix):
        def _fill(self, batch, out):
            if "c17" in batch.ids:
                raise GeometryError(batch.ids.tolist().index("c17"), "too intricate")
            super()._fill(batch, out)

    summary = of.featurize_files(library, tmp_path / "out.csv", Fussy(), on_failure=ignore)
    assert [(failure.id, failure.cause) for failure in summary.failures] == [
        ("c17", "too intricate")
    ]
    structures = of.read(library)
    assert_features(pd.read_csv(tmp_path / "out.csv"), OFM, structures[structures.ids != "c17"])


def test_a_structure_that_the_model_refuses_keeps_a_blank_row(crystals, model, tmp_path):
    of.write([crystals[0], water(), crystals[1]], tmp_path / "in.extxyz")
    summary = of.predict_files(tmp_path / "in.extxyz", tmp_path / "p.csv", model, on_failure=ignore)
    table = pd.read_csv(tmp_path / "p.csv")
    assert table["prediction"].isna().tolist() == [False, True, False]
    assert "molecule" in table["note"][1]
    assert len(summary.failures) == 1


def test_python_raises_by_default_and_writes_nothing(library, tmp_path):
    (library / "bad.cif").write_text("data_x\n")
    with pytest.raises(of.StructureError, match=r"bad\.cif"):
        of.featurize_files(library, tmp_path / "out.csv", OFM)
    assert [path.name for path in tmp_path.iterdir()] == ["library"]


@pytest.mark.parametrize("descriptor", [OFM, of.SOAP()], ids=repr)
def test_reading_nothing_keeps_the_earlier_output(tmp_path, overlapping, descriptor):
    (tmp_path / "bad.cif").write_text("data_x\n")
    of.write(overlapping, tmp_path / "worse.xyz")
    (tmp_path / "out.csv").write_text("earlier")
    failures = []
    with pytest.raises(of.OrbifieldError, match="no structure could be used"):
        of.featurize_files(tmp_path, tmp_path / "out.csv", descriptor, on_failure=failures.append)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert len(failures) == 2


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "in").mkdir()
    path = tmp_path / "in" / "fe.json"
    bulk("Fe").write(path)
    before = path.read_bytes()
    (tmp_path / "link.json").symlink_to(path)
    for source, output in [(path, path), (path.parent, path), (tmp_path / "link.json", path)]:
        with pytest.raises(of.OrbifieldError, match="would overwrite an input"):
            of.inspect_files(source, output)
    with pytest.raises(of.OrbifieldError, match="holds other files"):
        of.inspect_files(path.parent, path.parent)
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", TABLES)
def test_an_output_among_the_inputs_is_not_read_by_the_next_run(library, name):
    for _ in range(2):
        assert of.inspect_files(library, library / name).n_rows == 48


@pytest.mark.parametrize(
    ("name", "cause"),
    [("out.txt", "must end in"), ("no/out.csv", "no folder"), ("no/out", "cannot use the output")],
)
def test_a_bad_output_is_refused_before_the_first_pass(library, tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(of.SOAP, "fit", None)
    with pytest.raises(of.OrbifieldError, match=cause):
        of.featurize_files(library, tmp_path / name, of.SOAP())


def test_bad_arguments_are_refused(library, tmp_path):
    with pytest.raises(of.OrbifieldError, match="must end in"):
        of.inspect_files(library, tmp_path / "out.npz")
    with pytest.raises(of.OrbifieldError, match="no input files"):
        of.inspect_files([], tmp_path / "out.csv")
    with pytest.raises(of.OrbifieldError, match="expected the path"):
        of.inspect_files([Atoms("H")], tmp_path / "out.csv")
    with pytest.raises(of.OrbifieldError, match="unknown pooling"):
        of.featurize_files(library, tmp_path / "out.csv", of.SOAP(pooling="most"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
@pytest.mark.parametrize("name", TABLES)
def test_a_file_name_need_not_be_utf8(tmp_path, read_back, name):
    path = tmp_path / os.fsdecode(b"caf\xe9.xyz")
    path.write_text("2\n\nH 0 0 0\nH 0 0 0.74\n")
    of.inspect_files(path, tmp_path / name)
    assert read_back(tmp_path / name)["id"].tolist() == [r"caf\udce9"]


def test_progress_counts_structures(library, tmp_path, small_shards):
    counts = {}

    def tracker(items, label, total):
        for item in items:
            counts[label] = counts.get(label, 0) + 1
            yield item

    with tracking(tracker):
        of.featurize_files(library, tmp_path / "out.csv", of.SineMatrix())
    assert counts == {"First pass": 48, "Structures": 48}
