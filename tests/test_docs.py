"""Every example in the README, the docs and the docstrings runs."""

import doctest
import pkgutil
import re
import shlex
import shutil
from importlib import import_module

import pytest
from samples import ROOT

import orbifield
from orbifield.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(orbifield.__path__, "orbifield.")
    if not module.name.endswith("__main__")
]


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, beside_examples):
    text, namespace = page.read_text(), {}
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(code, namespace)
            continue
        for line in re.findall(r"^orbifield .*", code.replace("\\\n", " "), re.M):
            with pytest.raises(SystemExit, match=r"^0$"):
                main(shlex.split(line, comments=True)[1:])


def test_docstrings(beside_examples):
    results = [doctest.testmod(import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)
