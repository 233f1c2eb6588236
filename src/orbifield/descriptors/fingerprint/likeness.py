"""How far two sites count as like atoms."""

import numpy as np

from orbifield._jit import kernel
from orbifield.structures import Structures


def site_occupants(batch: Structures, version: int) -> np.ndarray:
    """(n_sites, k, 2): the atomic number of each of a site's elements, and its share of the site.

    Shares add up to 1, since vacancies already weigh on faces and shells.
    """
    shares = batch.occupancies / batch.filling[:, None]
    numbers = batch.elements.astype(float)
    if version == 1:  # one atom with the mean atomic number
        numbers = np.einsum("sk,sk->s", shares, numbers)[:, None]
        shares = np.ones_like(numbers)
    return np.stack([numbers, shares], axis=2)


@kernel(inline=True)
def likeness(occupants: np.ndarray, i: int, j: int) -> float:
    """The chance that two sites hold the same element.

    Sites are filled independently. So are a site and its images, or the cell's size would matter.
    """
    chance = 0.0
    for a in range(occupants.shape[1]):
        for b in range(occupants.shape[1]):
            same = max(0.0, 1.0 - abs(occupants[i, a, 0] - occupants[j, b, 0]))
            chance += same * occupants[i, a, 1] * occupants[j, b, 1]
    return chance
