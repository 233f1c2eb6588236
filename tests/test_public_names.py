"""The names in `orbifield` load lazily, and yet have their types."""

import inspect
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
