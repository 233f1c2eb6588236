"""The names in `orbifield` load lazily, and yet have their types."""

import inspect
import re
import subprocess
import sys

import pytest

import orbifield


@pytest.mark.parametrize("name", orbifield.__all__)
def test_a_public_name_loads_and_is_documented(name):
    assert inspect.getdoc(getattr(orbifield, name))


def test_importing_the_package_loads_none_of_them():
    script = "import sys, orbifield; print([m for m in sys.modules if m.startswith('orbifield.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(orbifield, "trian")


def test_the_types_that_public_functions_return_are_public():
    functions = filter(inspect.isfunction, (getattr(orbifield, n) for n in orbifield.__all__))
    returned = " ".join(str(each.__annotations__.get("return")) for each in functions)
    ours = set(re.findall(r"orbifield[\w.]*\.(\w+)", returned))
    assert "Faces" in ours and ours <= set(orbifield.__all__)


def test_a_model_shows_only_the_methods_that_users_need():
    methods = {name for name, _ in inspect.getmembers(orbifield.Model, inspect.isfunction)}
    assert {name for name in methods if name[0] != "_"} == {"predict", "save", "with_reference"}
