import inspect
import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, toy_crystals

import orbifield as of
from orbifield.learning.model.file import FORMAT
from orbifield.learning.model.schema import PARTS
from orbifield.properties import catalogue  # noqa: F401 (it registers its parts)
from orbifield.structures.composition import alphabetical

RELEASED = ROOT / "tests" / "released_models"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "toy.orbi"
    model = of.train(toy_crystals(), "energy", "ofm-krr", unit="eV")
    model.save(path)
    return path, model.predict(of.read(ROOT / "examples"))


def rewritten(path, folder, change):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(folder / "changed.orbi", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, change(name, source.read(name)))
    return folder / "changed.orbi"


def test_a_new_process_predicts_the_same_numbers(saved, tmp_path):
    path, expected = saved
    command = ["predict", ROOT / "examples", "--model", path, "-o", tmp_path / "p.parquet"]
    subprocess.run([sys.executable, "-m", "orbifield", *command], check=True, capture_output=True)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "p.parquet"), expected, check_exact=True
    )


def test_the_manifest_says_what_the_model_is(saved, tmp_path):
    manifest = json.loads(zipfile.ZipFile(saved[0]).read("manifest.json"))
    assert (manifest["format"], manifest["recipe"], manifest["target"]) == (
        FORMAT,
        "ofm-krr",
        "energy",
    )
    assert (
        manifest["elements"] == ["O", "Al", "Fe", "Co", "Ni", "U"] and manifest["scores"]["mae"] > 0
    )
    of.load(saved[0]).save(tmp_path / "again.orbi")
    assert (tmp_path / "again.orbi").read_bytes() == saved[0].read_bytes()


def test_a_newer_format_asks_for_an_upgrade(saved, tmp_path):
    newer = rewritten(
        saved[0], tmp_path, lambda _, data: data.replace(b'"format": %d' % FORMAT, b'"format": 99')
    )
    with pytest.raises(of.OrbifieldError, match=r"changed\.orbi.*format 99.*Upgrade"):
        of.load(newer)


@given(place=st.floats(0, 0.999), cut=st.booleans())
def test_damage_is_an_error_or_harmless(saved, place, cut):
    path, expected = saved
    data = bytearray(path.read_bytes())
    index = int(place * len(data))
    data[index] ^= 0x55
    damaged = path.with_name("damaged.orbi")
    damaged.write_bytes(data[:index] if cut else data)
    try:
        model = of.load(damaged)
    except of.OrbifieldError as error:
        assert "damaged.orbi: not an orbifield model, or a damaged one" in str(error)
    else:
        pd.testing.assert_frame_equal(model.predict(of.read(ROOT / "examples")), expected)


def test_a_file_cannot_name_other_classes_or_hold_pickles(saved, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    objects = (tmp_path / "objects.npy").read_bytes()
    for change, message in (
        (lambda _, data: data.replace(b'"target-transform"', b'"fetch_mp"'), "unknown part"),
        (lambda name, data: objects if name == "arrays/0.npy" else data, "allow_pickle"),
    ):
        with pytest.raises(of.OrbifieldError, match=message):
            of.load(rewritten(saved[0], tmp_path, change))


def test_a_missing_model_lists_the_bundled_ones():
    with pytest.raises(of.OrbifieldError, match=r"no such model file.*site-moment"):
        of.load("site-moments")


def parts_in(value):
    """Each part of a manifest, as its tag and its fields."""
    if isinstance(value, dict):
        yield from (
            (tag, fields) for tag, fields in value.items() if tag in PARTS and len(value) == 1
        )
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from parts_in(item)


@pytest.mark.parametrize("name", ["auto", "network", "ofm-knn-classes", "ofm-tree"])
def test_a_missing_or_wrong_field_is_refused_on_load(name, tmp_path):
    path = tmp_path / "new.orbi"
    of.load(RELEASED / "format1" / f"{name}.orbi").save(path)
    manifest = json.loads(zipfile.ZipFile(path).read("manifest.json"))

    def load():
        text = json.dumps(manifest)
        return of.load(rewritten(path, tmp_path, lambda n, data: text if "json" in n else data))

    for tag, fields in dict(parts_in(manifest["model"])).items():
        for field in list(fields):
            value = fields.pop(field)
            with pytest.raises(of.OrbifieldError, match=f"its {tag} lacks the field '{field}'"):
                load()
            if isinstance(value, dict) and "array" in value:
                fields[field] = 1.5
                with pytest.raises(of.OrbifieldError, match=f"'{field}' of its {tag} must be"):
                    load()
            fields[field] = value
    load()


def test_arrays_of_one_part_must_fit_together(saved, tmp_path):
    model = of.load(saved[0])
    model.ensemble.members[0].dual_ = model.ensemble.members[0].dual_[1:]
    with pytest.raises(of.OrbifieldError, match="'dual' of its kernel-ridge"):
        model.save(tmp_path / "short.orbi")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tag", PARTS)
def test_the_schema_holds_every_argument_of_its_class(tag):
    arguments = set(inspect.signature(PARTS[tag].build_class()).parameters)
    stored = {attribute for _, attribute, _ in PARTS[tag].named_fields() if attribute[-1] != "_"}
    assert stored == arguments - {"n_jobs", "title", "validation", "declaration", "saves_examples"}


def test_a_stored_model_keeps_the_fingerprint_that_it_learned_on(tmp_path):
    of.load(RELEASED / "format1" / "auto.orbi").save(tmp_path / "again.orbi")
    assert of.load(tmp_path / "again.orbi").featurizer.version == 1
    assert of.train(toy_crystals(8), "energy").featurizer.version == of.VoronoiFingerprint().version


@pytest.mark.parametrize("recipe", ["auto", "soap-krr"])
def test_models_pickle(recipe):
    toys = toy_crystals(12)
    model = of.train(toys, "energy", recipe)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(model)).predict(toys), model.predict(toys)
    )
    assert model.validation is not None


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/*.orbi")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_released_models_still_predict_what_they_did(path, tmp_path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    structures = of.read(path.parent / "structures.extxyz")
    found = of.load(path).predict(structures, errors="note")
    of.load(path).save(tmp_path / "again.orbi")
    pd.testing.assert_frame_equal(
        of.load(tmp_path / "again.orbi").predict(structures, errors="note"), found
    )
    assert alphabetical(found.formula).tolist() == alphabetical(expected.formula).tolist()
    for column in expected.columns.drop(["note", "formula"]):
        if found[column].dtype.kind == "f":
            limit = 1e-4 if path.stem.startswith("bonds") else 1e-6  # those run in single precision
            np.testing.assert_allclose(found[column], expected[column], limit, limit / 10)
        else:
            assert (
                found[column].fillna("").astype(str).tolist()
                == expected[column].fillna("").astype(str).tolist()
            )


def test_every_part_is_frozen_in_the_newest_format():
    if not (paths := list((RELEASED / f"format{FORMAT}").glob("*.orbi"))):
        pytest.skip("this format is not frozen yet")
    text = "".join(zipfile.ZipFile(path).read("manifest.json").decode() for path in paths)
    assert [tag for tag in PARTS if f'{{"{tag}": ' not in text] == []
