import numpy as np
import pytest
from samples import rock_salt, smco5, water
from sources.services import (
    KEY,
    Reply,
    dropped,
    edited,
    optimade_entry,
    optimade_provider,
    status,
)

import orbifield as of
from orbifield.errors import OrbifieldError, StructureError
from orbifield.sources import save, stream_optimade

ENTRIES = [optimade_entry(f"e{n}", rock_salt(), _x_gap=n) for n in range(5)]
IDS = [entry["id"] for entry in ENTRIES]


@pytest.fixture
def server(serve):
    return serve(optimade_provider(ENTRIES))


def test_pages_are_followed_with_their_fields(server):
    found = of.fetch_optimade(server.url, 'elements HAS "Na" AND x="a&b=c"', properties="_x_gap")
    assert found.ids.tolist() == IDS
    assert found.info["_x_gap"].tolist() == [0, 1, 2, 3, 4]
    assert server.requests[0].query["filter"] == 'elements HAS "Na" AND x="a&b=c"'


@pytest.mark.parametrize("suffix", ["/", "/v1", "/v1/", "/v1/structures"])
def test_the_address_may_be_given_in_any_usual_form(server, suffix):
    assert len(of.fetch_optimade(server.url + suffix)) == 5


def test_a_limit_asks_for_no_more_pages_than_it_needs(server):
    assert of.fetch_optimade(server.url, limit=4).ids.tolist() == IDS[:4]
    assert len(server.requests) == 2


def test_links_may_be_objects_relative_or_elsewhere_and_never_get_a_key(server, serve):
    other = serve(optimade_provider(ENTRIES))
    server.faults = {
        0: edited(links={"next": {"href": "structures?page_cursor=2"}}),
        1: edited(links={"next": f"{other.url}/v1/structures?page_cursor=4"}),
    }
    assert of.fetch_optimade(server.url).ids.tolist() == IDS
    assert len(other.requests) == 1
    assert KEY not in repr(server.requests + other.requests)


def test_faults_overlaps_and_empty_pages_lose_and_double_nothing(server, waits):
    server.faults = {
        0: edited(links={"next": "?page_cursor=1"}, meta={"request_delay": 2.5}),
        1: dropped,
        2: status(429, Retry_After="7"),
        4: edited(data=[], meta={}, links={"next": "?page_cursor=3&again=1"}),
    }
    assert of.fetch_optimade(server.url).ids.tolist() == IDS
    assert waits == [2.5, 0.5, 7]


def test_a_link_on_the_last_page_is_ignored(server):
    server.faults = {2: edited(links={"next": "?page_cursor=2"})}
    assert of.fetch_optimade(server.url).ids.tolist() == IDS


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (edited(links={"next": "?page_cursor=2"}), "loop after 4 entries"),
        (edited(links=None), "ended after 4 entries of 5"),
        (edited(links={}, meta={"more_data_available": False}), "ended after 4 entries of 5"),
        (edited(links={"next": 7}), "not an address"),
        (edited(data=[{"id": None}]), "has no id"),
        (edited(meta={"request_delay": 1e9}), "asks for a pause"),
        (status(500), "gave up"),
    ],
)
def test_broken_paging_leaves_no_file(server, tmp_path, fault, message):
    server.fail_always(fault, start=1)
    with pytest.raises(OrbifieldError, match=message):
        save(stream_optimade(server.url), tmp_path / "out.extxyz")
    assert not list(tmp_path.iterdir())


def test_a_provider_that_forbids_every_page_size_is_quoted(server):
    server.fail_always(status(403, {"errors": [{"detail": "members only"}]}))
    with pytest.raises(OrbifieldError, match="403: members only"):
        of.fetch_optimade(server.url)
    assert [request.query["page_limit"] for request in server.requests] == ["500", "100", "20", "5"]


def test_a_promise_of_more_needs_a_link(server):
    server.faults = {0: edited(links={}, meta={"more_data_available": True})}
    with pytest.raises(OrbifieldError, match="more were promised"):
        of.fetch_optimade(server.url)


def test_a_loop_of_ever_new_links_ends(serve):
    server = serve(
        lambda _: Reply({"data": ENTRIES, "links": {"next": f"?{len(server.requests)}"}})
    )
    with pytest.raises(OrbifieldError, match="loop after 5 entries"):
        of.fetch_optimade(server.url)


def test_entries_without_a_structure_are_named_and_do_not_count_towards_the_limit(serve):
    entries = [
        optimade_entry("no-sites", smco5(), cartesian_site_positions=None),
        optimade_entry("no-cell", smco5(), lattice_vectors=None),
        optimade_entry("no-species", smco5(), species=None),
        optimade_entry("hole", rock_salt(), cartesian_site_positions=[[0, 0, 0], [1, None, 1]]),
        optimade_entry("implicit", smco5(), structure_features=["implicit_atoms"]),
        optimade_entry("water", water(), lattice_vectors=[[None] * 3] * 3),
        *ENTRIES,
    ]
    url = serve(optimade_provider(entries)).url
    with pytest.raises(StructureError, match="structure 'no-sites'"):
        of.fetch_optimade(url)
    failures = []
    found = of.fetch_optimade(url, limit=2, on_failure=failures.append)
    assert found.info["formula"].tolist() == ["H2O", "NaCl"]
    assert sorted(failure.id for failure in failures) == sorted(e["id"] for e in entries[:5])
    with pytest.raises(OrbifieldError, match="none of the 2 matches can be used"):
        of.fetch_optimade(serve(optimade_provider(entries[:2])).url, on_failure=failures.append)


def test_site_values_disorder_and_odd_text_survive_the_file(serve, tmp_path):
    text = 'a "b"=c\\ d\nLattice="1"'
    mixed = optimade_entry("odd id=1", rock_salt(), _x_note=text, _x_moments=[0.5, None])
    mixed["attributes"]["species"][0] |= {
        "chemical_symbols": ["Cl", "Br", "vacancy"],
        "concentration": [0.5, 0.25, 0.25],
    }
    url = serve(optimade_provider([mixed, ENTRIES[0]])).url
    save(stream_optimade(url, properties="_x_note,_x_moments"), tmp_path / "out.extxyz")
    found = of.read(tmp_path / "out.extxyz")
    assert found.ids.tolist() == ["odd id=1", "e0"]
    assert found.info["_x_note"].tolist() == [text, None]
    assert found.n_atoms.tolist() == [1.75, 2]
    np.testing.assert_array_equal(found.arrays["_x_moments"], [0.5, np.nan, np.nan, np.nan])


def test_a_list_of_the_wrong_length_fails_its_structure(serve):
    entries = [optimade_entry(str(n), rock_salt(), _x_list=[n] * n) for n in (3, 2)]
    url, failures = serve(optimade_provider(entries)).url, []
    found = of.fetch_optimade(url, properties="_x_list", on_failure=failures.append)
    assert found.arrays["_x_list"].tolist() == [2, 2]
    assert [(each.id, each.cause) for each in failures] == [
        ("3", "its _x_list has 3 values for 2 sites")
    ]


@pytest.mark.parametrize("value", [["Cl", "Na"], [[1], [2, 3]]])
def test_other_lists_are_refused(serve, value):
    url = serve(optimade_provider([optimade_entry("a", rock_salt(), _x_list=value)])).url
    with pytest.raises(OrbifieldError, match="'_x_list' of 'a' is a list"):
        of.fetch_optimade(url, properties="_x_list")


@pytest.mark.parametrize("version", ["1.2.0", "1.3.0"])
def test_an_asymmetric_unit_is_asked_for_only_where_it_is_known_and_fills_the_cell(serve, version):
    entry = optimade_entry("unit", rock_salt())
    fields = entry["attributes"]
    fields["lattice_vectors"] = (9 * np.eye(3)).tolist()
    if version == "1.3.0":
        fields["cartesian_site_positions"] = None
        fields["fractional_site_positions"] = [[0, 0, 0], [0.1, 0.2, 0.3]]
        fields["site_coordinate_span"] = "asymmetric_unit"
        fields["space_group_symmetry_operations_xyz"] = ["x,y,z", "-x,-y,-z"]
    server = serve(optimade_provider([entry]))
    server.faults = {0: edited(meta={"api_version": version})}
    assert of.fetch_optimade(server.url).sizes.tolist() == [3 if version == "1.3.0" else 2]
    assert "site_coordinate_span" not in server.requests[0].query["response_fields"]
