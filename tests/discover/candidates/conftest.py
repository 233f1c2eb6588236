from functools import partial

import pytest
from ase.spacegroup import crystal
from samples import ROOT

import orbifield as of


@pytest.fixture
def make():
    """`substitute` without the volume model."""
    return partial(of.substitute, keep_volume=True)


@pytest.fixture
def example():
    return lambda *names: of.read([ROOT / "examples" / f"{name}.cif" for name in names])


@pytest.fixture
def sm2fe17():
    """In the Th2Zn17 structure: Sm on 6c, and Fe on 6c, 9d, 18f and 18h."""
    sites = [(0, 0, 0.343), (0, 0, 0.096), (0.5, 0, 0.5), (0.29, 0, 0), (0.502, 0.498, 0.156)]
    cell = [8.55, 8.55, 12.44, 90, 90, 120]
    return crystal(["Sm", *["Fe"] * 4], sites, spacegroup=166, cellpar=cell)
