import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import orbifield as of
from orbifield.discover.ranking.criteria import parse_criteria, parse_requirement
from orbifield.discover.ranking.quantities import Quantities


def parsed(*texts):
    return [str(each) for each in parse_criteria(None, None, texts).requirements]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("hard.orbi<0.05", "hard < 0.05"),
        (" hard.orbi >= −1e-2 GPa ", "hard ≥ -0.01"),
        ("hard.orbi≤.5", "hard ≤ 0.5"),
        ("1<hard.orbi<=2", "1 < hard ≤ 2"),
        ("2 >= hard.orbi > -1", "-1 < hard ≤ 2"),
        ("0.05>hard.orbi", "hard < 0.05"),
        ("hard.orbi=1..2.5", "1 ≤ hard ≤ 2.5"),
        ("all.orbi:soft>1", "soft > 1"),
        ("hard.orbi:hard>1", "hard > 1"),
        ("kind.orbi==Magnet", "kind = magnet"),
        ("all.orbi:kind!=magnet", "kind = a<b, or =c"),
        ("kind.orbi=a<b, or =c", "kind = a<b, or =c"),
    ],
)
def test_requirements_as_people_write_them(files, text, meaning):
    assert parsed(text) == [meaning]


@pytest.mark.parametrize("name", ["a<1.orbi", "1<T=2: b>.orbi", "x:y/α ≥ 3.orbi", "hard.orbi<2"])
def test_a_path_may_hold_signs_and_colons(files, name):
    os.renames("hard.orbi", name)
    for text, low in ((f"{name}<5", -np.inf), (f"1<{name}<5", 1)):
        (found,) = parse_criteria(name, None, text).requirements
        assert (found.low, found.high) == (low, 5)


def test_a_model_is_one_quantity_however_it_is_named(files):
    criteria = parse_criteria(
        files / "hard.orbi", None, ["hard.orbi>1", "./hard.orbi<3", "hard.orbi<2"]
    )
    assert [each.name for each in criteria.quantities] == ["hard"]
    assert list(map(str, criteria.requirements)) == ["1 < hard < 2"]


def test_columns_never_collide(files, models):
    os.rename("kind.orbi", "chance.orbi")
    criteria = parse_criteria(
        ["hard.orbi", "all.orbi:hard", models["hard"]], "chance.orbi:magnet", None
    )
    assert [each.name for each in criteria.quantities] == ["hard", "hard_2", "hard_3", "chance_2"]


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"require": "formation-enrgy<0"}, "Did you mean 'formation-energy'"),
        ({"require": "0<hard"}, "Did you mean 'hard.orbi'"),
        ({"require": "hard.orbi"}, "in quotes"),
        ({"require": "<3"}, "compares no model"),
        ({"require": "hard.orbi<0,05"}, "decimal point"),
        ({"require": "hard.orbi<50 MPa"}, "not a plain number in GPa"),
        ({"require": "hard.orbi<nan"}, "not a plain number"),
        ({"require": "hard.orbi<1e999"}, "not a plain number"),
        ({"require": "hard.orbi=<1"}, "a limit or a range"),
        ({"require": "hard.orbi<1 and hard.orbi>0"}, "one to a requirement"),
        ({"require": "hard.orbi<open('made','w')"}, "not a plain number"),
        ({"require": "2<hard.orbi<1"}, "nothing can meet"),
        ({"require": ["hard.orbi>2", "hard.orbi<1"]}, "nothing can meet both"),
        ({"require": "kind.orbi<1"}, "takes = or !="),
        ({"require": "kind.orbi=magent"}, "no class 'magent'"),
        ({"require": "kind.orbi:magnet>0.9"}, "the class itself"),
        ({"require": "all.orbi:hrad>1"}, "no target 'hrad'"),
        ({"maximize": "all.orbi"}, "as in all.orbi:hard"),
        ({"maximize": "kind.orbi"}, "probability of one"),
        ({"maximize": "site-moment"}, "each site.*such as magnetization"),
        ({"maximize": "hard.orbi", "minimize": "hard.orbi"}, "both maximized and minimized"),
        ({"maximize": "hard.orbi", "reference": "hull.csv"}, "for the model stability"),
        ({"maximize": "hard.orbi", "inputs": {"T": [1]}}, "no input 'T'"),
        ({"maximize": 3}, "a model, its file or its name"),
        ({}, "something to maximize"),
    ],
)
def test_a_mistake_is_named_before_any_file_is_read(files, wishes, message):
    with pytest.raises(of.OrbifieldError, match=message):
        of.screen("absent.extxyz", **wishes)
    assert not os.path.exists("made")


def test_any_text_is_a_requirement_or_a_clear_error(files):
    quantities = Quantities()
    words = ["hard.orbi", "kind.orbi", "all.orbi", "magnet", "soft", "1", "..", *"<>=!:,.-e ~\0\n"]

    @settings(
        max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(st.lists(st.sampled_from(words), max_size=6).map("".join))
    def check(text):
        try:
            assert parse_requirement(text, quantities).is_possible
        except of.OrbifieldError as error:
            assert str(error)

    check()
