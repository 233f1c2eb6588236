import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import settings

from orbifield.structures import as_structures
from orbifield.structures.elements import SPECIES

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def mixed():
    def mix(atoms, **mixes):
        """`Fe={"Fe": 0.7, "Cr": 0.3}` puts that on every Fe site."""
        batch = as_structures(atoms)
        species, shares = np.zeros((len(atoms), 3), np.uint8), np.zeros((len(atoms), 3))
        for site, symbol in enumerate(atoms.symbols):
            held = sorted(mixes.get(symbol, {symbol: 1.0}).items(), key=lambda item: -item[1])
            species[site, : len(held)] = [SPECIES[name] for name, _ in held]
            shares[site, : len(held)] = [share for _, share in held]
        return replace(batch, species=species, occupancies=shares)

    return mix
