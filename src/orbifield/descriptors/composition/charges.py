"""Formal charges: how far a composition is from a closed shell, as an ionic compound."""

from functools import cache

import numpy as np

from orbifield.descriptors.fingerprint.chemistry import NUMBERS, properties
from orbifield.structures.elements import SPECIES

# A cation's lowest, commonest and highest usual charge, where they are not its valence electrons
_CATIONS = {
    (1, 1, 1): "Ag",
    (1, 1, 2): "Cu",
    (1, 1, 3): "Au Tl",
    (1, 2, 2): "Hg",
    (1, 3, 3): "In",
    (2, 2, 2): "Zn Cd",
    (2, 2, 3): "Co Ni Eu Yb",
    (2, 2, 4): "Pd Pt Pb",
    (2, 2, 7): "Mn",
    (2, 3, 3): "Fe Sm",
    (2, 3, 6): "Cr",
    (2, 4, 4): "Ti Ge Sn",
    (2, 4, 5): "Ru",
    (2, 4, 8): "Os",
    (2, 5, 5): "V",
    (3, 3, 4): "Rh Ce",
    (3, 3, 5): "As Sb Bi",
    (3, 4, 5): "Ir",
    (3, 4, 6): "U Np Pu",
    (3, 4, 7): "Re",
    (3, 5, 5): "N P Nb",
    (3, 6, 6): "Mo",
    (4, 4, 4): "Th",
    (4, 4, 6): "Se Te",
    (4, 4, 7): "Tc",
    (4, 5, 5): "Ta",
    (4, 6, 6): "S W",
}
DOPANT = 0.05  # an element with a lower fraction counts less, down to nothing
SLIGHT = 0.01  # a charge for each atom, as a light doping gives


@cache
def valence_electrons() -> np.ndarray:
    group = properties()["group"]
    return np.where(SPECIES["He"] == NUMBERS, 2, np.where(group > 12, group - 10, group))


@cache
def _states() -> tuple[np.ndarray, np.ndarray]:
    """By atomic number: the three charges as a cation, and that as an anion or else 0."""
    group = properties()["group"]
    cations = np.where(group == 18, 0.0, valence_electrons())[:, None].repeat(3, axis=1)
    for states, symbols in _CATIONS.items():
        cations[[SPECIES[symbol] for symbol in symbols.split()]] = states
    return cations, np.where(NUMBERS == 1, -1.0, np.where(group > 12, group - 18, 0.0))


def assign_charges(
    starts: np.ndarray, owners: np.ndarray, numbers: np.ndarray, fractions: np.ndarray
) -> np.ndarray:
    """(n_terms, 3): the lowest, commonest and highest charge of each element of each formula.

    The most electronegative element is an anion, and so are those that nothing here oxidises.
    """
    cations, anions = _states()
    group, own = (properties()[name][numbers] for name in ("group", "electronegativity"))
    pull = np.where(anions[numbers] < 0, own * np.minimum(fractions / DOPANT, 1) ** 0.1, 0)
    strongest = np.maximum.reduceat(pull, starts)[owners]
    # A sulfate or a selenite has three O for each, and an oxysulfide fewer.
    oxidisers = np.add.reduceat(fractions * (own >= 3.3), starts)
    chalcogens = np.add.reduceat(fractions * ((group == 16) & (own < 3.3)), starts)
    is_poor = ((oxidisers < 2.4 * chalcogens) & (np.diff(starts, append=len(own)) > 2))[owners]
    is_anion = (anions[numbers] < 0) & (
        (own >= strongest)
        | np.isin(numbers, [SPECIES[symbol] for symbol in ("O", "F", "Cl", "Br")])
        | ((group >= 16) & (strongest < 3.3))  # with no oxygen or fluorine
        | ((group == 16) & is_poor)
        | ((group == 15) & (strongest < 2.09))  # with no tellurium, nor anything stronger
    )
    return np.where(is_anion[:, None], anions[numbers, None], cations[numbers])


def net_charges(
    starts: np.ndarray, fractions: np.ndarray, charges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The three net charges for each atom, and what no usual charges can balance."""
    net = np.add.reduceat(fractions[:, None] * charges, starts)
    return net, net[:, 0].clip(min=0) + net[:, 2].clip(max=0)
