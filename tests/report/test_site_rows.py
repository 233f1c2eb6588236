import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from samples import smco5, water

import orbifield as of
from orbifield.report.site_rows import COUNT, LABEL, WYCKOFF, merge_equivalent, with_site_names
from orbifield.structures.composition import name_rows


def rows_of(batch, prediction):
    sites = pd.RangeIndex(len(batch.positions)).to_numpy()
    return pd.DataFrame(name_rows(batch, sites) | {"prediction": prediction})


@given(st.lists(st.sampled_from([1e-6, 2e-6, 2.0000001e-6, None]), min_size=1, max_size=30))
def test_each_site_is_in_one_row_with_its_value(values):
    rows = pd.DataFrame({"site": range(len(values)), "prediction": pd.Series(values, dtype=float)})
    merged = merge_equivalent(rows)
    assert len(merged) == len({value and round(value, 9) for value in values})
    found = []
    for text, count, value in merged[["site", COUNT, "prediction"]].itertuples(index=False):
        ends = [part.split("–") for part in text.split(", ")]
        sites = [site for end in ends for site in range(int(end[0]), int(end[-1]) + 1)]
        assert len(sites) == count
        assert {str(round(x, 9)) for x in rows["prediction"][sites]} == {str(round(value, 9))}
        found += sites
    assert sorted(found) == list(range(len(values)))


def test_orbits_stay_apart_though_their_values_agree(tmp_path):
    of.write([smco5().repeat((1, 1, 2)), water()], tmp_path / "p1.cif")
    batch = of.read(tmp_path / "p1.cif")
    merged = merge_equivalent(with_site_names(rows_of(batch, 1.5), batch))
    assert merged[WYCKOFF].tolist() == ["1a", "2c", "3g", "", ""]
    assert merged[LABEL].tolist() == [
        "Sm1, Sm7",
        "Co2–Co3, Co8–Co9",
        "Co4–Co6, Co10–Co12",
        "O1",
        "H2–H3",
    ]


def test_a_row_that_fits_two_structures_or_none_gets_no_names():
    twins = [smco5(), smco5()[::-1]]
    for atoms in twins:
        atoms.info["id"] = "twin"
    batch = of.as_structures(twins)
    for given_structures in (batch, of.as_structures(water())):
        assert set(with_site_names(rows_of(batch, 1.0), given_structures)[WYCKOFF]) == {""}
