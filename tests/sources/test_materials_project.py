import inspect
from collections import Counter

import numpy as np
import pytest
from ase import Atoms
from hypothesis import given
from hypothesis import strategies as st
from samples import rock_salt, shared, smco5
from sources.services import KEY, dropped, edited, materials_project, status, summary, truncated

import orbifield as of
from orbifield.errors import OrbifieldError, StructureError
from orbifield.sources import materials_project as module
from orbifield.sources import records, save, stream_mp
from orbifield.sources.mp_queries import PRESETS, canonical_id
from orbifield.structures.composition import systems

MOMENTS = [-0.31, 1.52, 1.53, 1.54, 1.55, 1.56]


def chain(formula):
    atoms = Atoms(formula, pbc=True)
    atoms.cell = [3, 3, 2.5 * len(atoms)]
    atoms.positions[:, 2] = 2.5 * np.arange(len(atoms))
    return atoms


DOCUMENTS = [
    summary("mp-aaaaaaft", smco5(), MOMENTS, bulk_modulus={"vrh": 120.5, "voigt": 121.0}),
    summary("mp-2", rock_salt(), ordering="NM", formation_energy_per_atom=None),
    summary("mp-3", chain("FeCo"), [2.7, 1.8], energy_above_hull=0.2),
    summary("mp-4", chain("NdFeB"), bulk_modulus=None),
    summary("mp-5", chain("TiNiO3")),
    summary("mp-6", chain("UO2"), ordering="AFM"),
    summary("mp-7", chain("SmHg")),
    summary("mp-8", chain("SmCo2")),
]
ALL = {"exclude_elements": "Xe", "properties": "ordering"}  # with no energy: a request a page


@pytest.fixture
def server(serve, monkeypatch):
    server = serve(materials_project(DOCUMENTS))
    monkeypatch.setenv("MP_API_ENDPOINT", server.url)
    return server


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(module, "PAGE_SIZE", 3)
    monkeypatch.setattr(records, "BATCH_SIZE", 3)


def numbers(structures):
    return sorted(int(id_.removeprefix("mp-")) for id_ in structures.ids)


def test_non_commercial_entries_are_left_out(serve):
    restricted = [
        summary(id_, chain("SmCo3"), builder_meta={"license": "BY-NC", "batch_id": batch})
        for id_, batch in (("mp-10", "gnome_r2scan_statics"), ("mp-11", "a later batch"))
    ]
    server, failures = serve(materials_project([*restricted, *DOCUMENTS])), []
    assert numbers(of.fetch_mp(chemsys="Sm-Co", base_url=server.url, limit=2)) == [8, 149]
    assert server.requests[0].query["batch_id_not_eq"] == "gnome_r2scan_statics"
    found = of.fetch_mp(ids="mp-8,mp-10,mp-11", base_url=server.url, on_failure=failures.append)
    assert numbers(found) == [8]
    assert [f.id for f in failures if "non-commercial" in f.cause] == ["mp-10", "mp-11"]


def test_a_material_with_only_r2scan_gets_no_energy(serve, caplog):
    caplog.set_level("INFO", "orbifield")
    newer = summary("mp-10", chain("SmCo3"), thermo_types=["GGA_GGA+U_R2SCAN", "r2SCAN"])
    url = serve(materials_project([newer, *DOCUMENTS])).url
    found = of.fetch_mp(ids="mp-10,mp-8", base_url=url)
    np.testing.assert_array_equal(found.info["formation_energy_per_atom"], [np.nan, -0.03])
    assert found.info["thermo_type"].tolist() == [None, "GGA_GGA+U"]
    assert "no GGA or GGA+U run get no energy: 1" in caplog.text
    near = of.fetch_mp(
        chemsys="Sm-Co", max_energy_above_hull=1, properties="ordering", base_url=url
    )
    assert numbers(near) == [8, 149] and list(near.info) == ["formula", "ordering"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (edited(data=[]), "lacks some of the energies"),
        (edited(data=[{"material_id": "mp-8", "thermo_type": "r2SCAN"}]), "are not GGA_GGA"),
    ],
)
def test_a_wrong_reply_about_energies_is_refused(server, fault, message):
    server.faults = {1: fault}
    with pytest.raises(OrbifieldError, match=message):
        of.fetch_mp(ids="mp-8")


def test_a_material_arrives_whole(server):
    found = of.fetch_mp(ids="mp-149", site_moments=True)
    assert found.ids.tolist() == ["mp-149"]
    assert found.numbers.tolist() == smco5().numbers.tolist()
    np.testing.assert_allclose(found.positions, smco5().positions, atol=1e-12)
    np.testing.assert_allclose(found.cells[0], smco5().cell)
    assert found.arrays["magmom"].tolist() == MOMENTS
    assert {key: values[0] for key, values in found.info.items()} == {
        "formula": "SmCo5",
        "formation_energy_per_atom": -0.06,
        "energy_above_hull": 0,
        "ordering": "FM",
        "total_magnetization": 1.5,
        "thermo_type": "GGA_GGA+U",
    }
    assert not of.fetch_mp(ids="mp-149").arrays


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"elements": "Co"}, [3, 8, 149]),
        ({"elements": ["co", "Sm"]}, [8, 149]),
        ({"elements": "Fe", "exclude_elements": "B"}, [3]),
        ({"exclude_elements": "transition-metals,lanthanides"}, [2, 6]),
        ({"chemsys": "sm-co,Na-Cl"}, [2, 8, 149]),
        ({"chemsys": ["Sm-*", "*-Co", "O-U"]}, [3, 6, 7, 8, 149]),
        ({"formula": "Sm2Co10,UO2"}, [6, 149]),
        ({"formula": "SmCo5,UO2", "elements": "Sm"}, [149]),
        ({"ids": ["mp-ft", "mp-149", "mp-c"]}, [2, 149]),
        ({"ordering": "AFM"}, [6]),
        ({"elements": "Co", "max_energy_above_hull": 0}, [8, 149]),
        ({"preset": "uranium"}, [6]),
        ({"preset": "binaries"}, [8, 149]),
        ({"preset": "alloys", "elements": "Fe"}, [3, 4]),
    ],
)
def test_selections(server, selection, expected):
    assert numbers(of.fetch_mp(**selection)) == expected


def test_presets_bring_families_and_moments(server):
    alloys = of.fetch_mp(preset="alloys")
    families = dict(zip(alloys.info["formula"], alloys.info["family"], strict=True))
    assert families == {
        "SmCo5": "LAT",
        "SmCo2": "LAT",
        "FeCo": "TT",
        "NdFeB": "LATX",
        "NiTiO3": "TTX",
    }
    moments = of.fetch_mp(preset="binaries").arrays["magmom"]
    np.testing.assert_array_equal(moments, [np.nan] * 3 + MOMENTS)


def test_the_alloy_families_have_the_sizes_of_the_papers_sets():
    pairs = 28 * 27 // 2
    expected = {"LAT": 15 * 28, "TT": pairs, "LATX": 15 * 28 * 4, "TTX": pairs * 4}
    assert Counter(PRESETS["alloys"].families.values()) == expected


def test_the_alloy_families_match_the_development_data():
    alloys = of.read(shared("data/latx.extxyz.gz"))
    families = [PRESETS["alloys"].families[system] for system in systems(alloys)]
    assert families == alloys.info["family"].tolist()


def test_elements_are_not_sent_beside_a_formula(server):
    of.fetch_mp(formula="SmCo5", elements="Co")
    assert "elements" not in server.requests[0].query


def test_long_lists_and_many_pages(serve):
    atoms = chain("Fe")
    server = serve(materials_project([summary(f"mp-{n}", atoms) for n in range(2001)]))
    assert numbers(of.fetch_mp(elements="Fe", base_url=server.url)) == list(range(2001))
    assert len(server.requests) == 3 + 21  # pages, and lists of ids for energies
    assert len(of.fetch_mp(limit=7, base_url=server.url)) == 7
    assert len(server.requests) == 26
    server = serve(materials_project([summary(f"mp-{n}", atoms) for n in range(250)]))
    ids = [f"mp-{n}" for n in range(250)]
    assert numbers(of.fetch_mp(ids=ids, base_url=server.url)) == list(range(250))


def test_faults_between_pages_lose_and_double_nothing(server, small_pages, waits):
    server.faults = {1: dropped, 2: status(429, Retry_After="3"), 4: status(504), 5: truncated}
    assert numbers(of.fetch_mp(**ALL)) == [*range(2, 9), 149]
    assert waits == [0.5, 3, 0.5, 1]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (edited(data=[]), "ended after 3 of 8"),
        (edited(data=DOCUMENTS[1:4]), "mp-2 came twice"),
        (edited(meta={"total_doc": 9}), "went from 8 to 9"),
        (edited(meta=None), "does not say how many"),
        (edited(data=[{"material_id": None}]), "not a Materials Project id"),
        (status(503), "gave up"),
    ],
)
def test_broken_paging_leaves_the_old_file(server, small_pages, tmp_path, fault, message):
    path = tmp_path / "out.extxyz"
    path.write_text("old")
    server.fail_always(fault, start=1)
    with pytest.raises(OrbifieldError, match=message):
        save(stream_mp(**ALL), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_batches_come_before_later_pages_are_asked_for(server, small_pages):
    stream = stream_mp(**ALL)
    assert len(next(stream)) == 3
    assert len(server.requests) == 1


def test_null_properties_stay_missing_in_the_file(server, small_pages, tmp_path):
    names = "formation_energy_per_atom,bulk_modulus.vrh"
    saved = save(
        stream_mp(**ALL | {"properties": names}, site_moments=True), tmp_path / "out.extxyz.gz"
    )
    keys = {"formula": 8, "formation_energy_per_atom": 7, "bulk_modulus.vrh": 1, "thermo_type": 8}
    assert saved == (8, keys, {"magmom": 2})
    found = of.read(tmp_path / "out.extxyz.gz")
    assert found.ids[np.isnan(found.info["formation_energy_per_atom"])].tolist() == ["mp-2"]
    np.testing.assert_array_equal(found.info["bulk_modulus.vrh"], [np.nan] * 7 + [120.5])
    moments = found.arrays["magmom"]
    assert moments[~np.isnan(moments)].tolist() == [2.7, 1.8, *MOMENTS]


def test_a_property_that_nothing_has_is_pointed_out(server, caplog):
    of.fetch_mp(ids="mp-2", properties="bandgap", site_moments=True)
    assert caplog.messages == ["Materials Project: no structure has 'bandgap', 'magmom'"]


def test_a_nested_property_lists_its_parts(server):
    with pytest.raises(OrbifieldError, match=r"bulk_modulus\.vrh, bulk_modulus\.voigt"):
        of.fetch_mp(ids="mp-149", properties="bulk_modulus")


def test_unusable_and_unknown_entries_are_named(serve):
    flat = summary("mp-11", chain("FeCo"))
    flat["structure"]["lattice"]["matrix"][2] = [0, 0, 0]
    documents = [DOCUMENTS[2], summary("mp-10", chain("Fe"), structure=None), flat]
    documents.append(summary("mp-12", chain("Fe"), chemsys=None))
    options = {
        "ids": "mp-3,mp-10,mp-11,mp-12,mp-99",
        "elements": "Fe",
        "base_url": serve(materials_project(documents)).url,
    }
    with pytest.raises(StructureError, match="Materials Project: structure 'mp-"):
        of.fetch_mp(**options)
    failures = []
    assert numbers(of.fetch_mp(**options, on_failure=failures.append)) == [3]
    causes = {failure.id: failure.cause for failure in failures}
    expected = {"mp-10": "null", "mp-11": "flat", "mp-12": "system is null", "mp-99": "not found"}
    assert causes.keys() == expected.keys()
    assert all(expected[id_] in causes[id_] for id_ in causes)


def test_an_empty_result_says_so_and_writes_nothing(server, tmp_path):
    with pytest.raises(OrbifieldError, match="no structure matches"):
        save(stream_mp(chemsys="He-Ne"), tmp_path / "out.extxyz")
    assert not list(tmp_path.iterdir())


def test_a_wrong_key(server):
    with pytest.raises(OrbifieldError, match=r"401: Invalid auth.*\n.*MP_API_KEY") as caught:
        of.fetch_mp(**ALL, api_key=KEY[::-1])
    assert KEY[::-1] not in str(caught.value)
    assert len(server.requests) == 1


@pytest.mark.parametrize("key", ["", " ", "secret\nsecret", "secreté"])
def test_a_missing_or_malformed_key_is_not_sent_or_shown(server, monkeypatch, key):
    monkeypatch.setenv("MP_API_KEY", key)
    with pytest.raises(OrbifieldError, match="set MP_API_KEY") as caught:
        of.fetch_mp(**ALL)
    assert "secret" not in str(caught.value)
    assert not server.requests


def test_a_bad_formula_gets_the_servers_reason(server):
    with pytest.raises(OrbifieldError, match="400: Problem processing"):
        of.fetch_mp(formula="Fe&_limit=1")
    assert server.requests[0].query["formula"] == "Fe&_limit=1"


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({}, "say what to fetch"),
        ({"elements": "Fe,Qq"}, "unknown element 'Qq'"),
        ({"chemsys": "SmCo"}, "write Sm-Co"),
        ({"ids": "149"}, "not a Materials Project id"),
        ({"preset": "alloy"}, "Did you mean 'alloys'"),
        ({"ordering": "PM"}, "unknown ordering"),
        ({"preset": "alloys", "formula": "SmCo5"}, "only one of"),
        ({"limit": 0}, "at least 1"),
    ],
)
def test_a_bad_selection_is_refused_before_any_request(server, selection, message):
    with pytest.raises(OrbifieldError, match=message):
        of.fetch_mp(**selection)
    assert not server.requests


@given(st.integers(0, 26**8 - 1) | st.integers(3_347_527, 3_347_532))
def test_both_spellings_of_an_id_agree(value):
    letters = "".join(chr(97 + int(digit, 26)) for digit in np.base_repr(value, 26))
    expected = f"mp-{value}" if value <= 3_347_529 else f"mp-{letters:a>8}"
    assert {canonical_id(f"mp-{form}") for form in (value, letters, f"{letters:a>8}")} == {expected}


def test_fetch_shows_its_parameters():
    signature = inspect.signature(of.fetch_mp)
    assert "chemsys" in signature.parameters
    assert signature.return_annotation is of.Structures
