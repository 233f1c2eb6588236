import gzip
import pickle

import ase.io
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from samples import random_atoms, water

import orbifield as of
from orbifield.structures import plan_reading, read_shard
from orbifield.structures.building import concatenate
from orbifield.structures.io import shards
from orbifield.structures.io.spans import parse_numbers, split_words
from orbifield.structures.io.xyz import frames as xyz_frames

BOX = 'Lattice="4 0 0 0 4 0 0 0 4"'
LAYOUT = "Properties=species:S:1:pos:R:3"


def frame(comment="", atoms="Fe 0 0 0"):
    return f"{atoms.count(chr(10)) + 1}\n{comment}\n{atoms}\n"


def parsed(words):
    text = np.frombuffer(" ".join(words).encode(), np.uint8)
    return parse_numbers(text, split_words(text, np.array([[0, len(text)]]))[0])


@given(st.lists(st.from_regex(r"[-+]?[0-9]{1,22}\.[0-9]{0,25}(e-?[0-9]{1,3})?", fullmatch=True)))
@example(["9007199254740993", "9007199254740993.0000001", "1e23", "5e-324", "-0.0", ".5", "1."])
def test_numbers_are_rounded_as_python_rounds_them(words):
    assert parsed(words)[0].tobytes() == np.array([float(word) for word in words]).tobytes()


@pytest.mark.parametrize("style", ["{!r}", "{:.18e}", "{:.16f}", "{:.8f}"])
def test_many_random_numbers_are_rounded_correctly(style):
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-20, 20, 20_000)
    words = [style.format(value) for value in values.tolist()]
    assert parsed(words)[0].tolist() == [float(word) for word in words]


def test_rare_spellings_and_words():
    values, failed = parsed(["1.5D2", "2*^-1", "nan", "1e", "1e+", "-", ".", "1.2.3", "1_0", "0x1"])
    assert values[:2].tolist() == [150, 0.2]
    assert failed.tolist() == [False] * 3 + [True] * 7


def test_agrees_with_ase(tmp_path):
    frames = [random_atoms(0), water(), random_atoms(1, pbc=(True, False, True))]
    frames[0].info = {"gap": 1.5, "note": 'say "a b" = c', "metal": True}
    frames[0].arrays["spin"] = np.arange(18.0).reshape(6, 3)
    frames[2].arrays["site"] = np.array(list("abcdef"))
    ase.io.write(tmp_path / "a.xyz", frames)
    found, twin = (
        of.read(tmp_path / "a.xyz"),
        of.as_structures(ase.io.read(tmp_path / "a.xyz", ":")),
    )
    for name in ("species", "positions", "cells", "pbc", "info", "arrays"):
        np.testing.assert_equal(getattr(found, name), getattr(twin, name))
    assert found.ids.tolist() == ["a@0", "a@1", "a@2"]


@pytest.mark.parametrize(
    ("comment", "keys"),
    [
        (f"{BOX} a = 1 b='x y' c={{1 2}} flag", {"a": 1, "b": "x y", "c": "1 2", "flag": True}),
        (f"{BOX} a= b=2 url=x=y", {"a": "", "b": 2, "url": "x=y"}),
        ("LATTICE=[[4,0,0],[0,4,0],[0,0,4]] pbc=[T,T,F] ID=007", {}),
        ("i = 3, E = -17.5", {"i": 3, "E": -17.5}),
        ("Bob's 'water", {"comment": "Bob's 'water"}),
    ],
)
def test_comment_lines(load, comment, keys):
    found = load("a.xyz", frame(comment))
    assert {key: values[0] for key, values in found.info.items()} == keys
    assert found.ids[0] == ("007" if "ID" in comment else "a")


def test_plain_xyz_as_programs_write_it(load):
    text = "\ufeff 3\r\n5\r\n26 0 0 0 .1\r\ncl1\t2 0 0 .1\r\nD 4 0 1*^-1 .1\r\n"
    text += "1.5 2.5 3.5 4.5\r\nC C\r\n\r\n"
    found = load("a.xyz", text)
    assert found.species[:, 0].tolist() == [26, 17, 119]
    assert found.positions[2].tolist() == [4, 0, 0.1]
    assert found.is_molecule.all()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("2\n\nFe 0 0 0\n", "line 4: it promises 2 atoms but ends"),
        ("1\n\nFe 0 0 0\nFe 2 0 0\n", "lists more"),
        (f"1x\n{BOX}\nFe 0 0 0\n", "expected the number of atoms"),
        ("0\n\n", "no atoms"),
        ("9999999999\n\nFe 0 0 0\n", "limit of 5,000,000"),
        (frame(atoms="Fe 0 0,5 0"), "line 6: 'Fe 0 0,5 0' has text where a number"),
        (frame(atoms="Fe 0 0"), "should have 4 columns"),
        (frame(LAYOUT, "Fe 0 0 0 1"), "should have 4 columns"),
        (frame(atoms="Qq 0 0 0"), "no known element"),
        (frame(atoms="Fe 0 nan 0"), "NaN"),
        (frame('Lattice="4 0 0"'), "9 numbers"),
        (frame(BOX + ' a="b'), "not closed"),
        (frame('pbc="T T T"'), "no Lattice"),
        (frame(BOX + ' pbc="T T"'), "three of T or F"),
        (frame("Properties=species:S:1:pos"), "not a list"),
        (frame("Properties=species:S:1"), "should name"),
        (frame(BOX + ' occupancy="_JSON {"'), "occupancy key is damaged"),
    ],
)
def test_a_bad_frame_costs_only_itself(load, bad, cause):
    failures = []
    found = load("a.xyz", frame("e=1") + bad + frame("e=3"), on_failure=failures.append)
    assert found.ids.tolist() == ["a@0", "a@2"]
    assert found.info["e"].tolist() == [1, 3]
    assert [failure.id for failure in failures] == ["a@1"]
    assert cause in failures[0].cause


def test_a_file_cut_within_its_last_number_is_refused(load):
    text = frame(atoms="O 0.000000 0.000000 0.117300\nH 0.000000 0.757200 -0.469200")
    assert load("a.xyz", text[:-1]).positions[1, 2] == -0.4692
    with pytest.raises(of.StructureError, match="cut short"):
        load("a.xyz", text[:-5])


@pytest.mark.parametrize("name", ["a.xyz", "a.xyz.gz"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_nothing_depends_on_where_shards_are_cut(tmp_path, monkeypatch, name, encoding):
    frames = [frame(f"{BOX} code=00{i} e={i}", f"Fe 0 0 {i}\nO 2 0 0") for i in range(40)]
    frames[17], frames[30] = frame(atoms="Fe 0 0"), frame(f"{BOX} code=x id=own")
    data, path = "".join(frames).encode(encoding), tmp_path / name
    path.write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    whole_failures, failures = [], []
    whole = of.read(path, on_failure=whole_failures.append)
    monkeypatch.setattr(shards, "SHARD_BYTES", 200)
    found = of.read(path, on_failure=failures.append, n_jobs=2)
    assert failures == whole_failures
    for field in ("ids", "positions", "info"):
        np.testing.assert_equal(getattr(found, field), getattr(whole, field))
    assert found.info["code"][7] == "007"
    plan = pickle.loads(pickle.dumps(list(plan_reading(path))))
    assert len(plan) > 8
    assert concatenate([read_shard(shard)[0] for shard in plan]).ids.tolist() == found.ids.tolist()
    carried = any(segment.data for shard in plan for segment in shard.segments)
    assert carried == (name.endswith("gz") or encoding == "utf-16")


@pytest.mark.parametrize("limit", ["MAX_FRAME_BYTES", "MAX_STREAM_BYTES"])
def test_limits_of_a_stream(load, monkeypatch, limit):
    monkeypatch.setattr(shards, "SHARD_BYTES", 200)
    monkeypatch.setattr(xyz_frames, limit, 100)
    with pytest.raises(of.StructureError, match="past the limit"):
        load("a.xyz.gz", gzip.compress(frame().encode() * 100))


def test_too_many_keys(load):
    with pytest.raises(of.StructureError, match="distinct keys"):
        load("a.xyz", "".join(frame(f"k{i}=1") for i in range(2001)))


def test_a_bad_occupancy_is_named_by_its_row_in_the_file(load):
    text = "2\nProperties=species:S:1:pos:R:3:occupancy:R:1\nFe 0 0 0 0\nO 2 0 0 -1\n"
    with pytest.raises(of.OrbifieldError, match="site 1 has a negative"):
        load("a.xyz", text)
