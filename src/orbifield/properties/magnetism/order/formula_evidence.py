"""What a formula says about magnetic order, as named columns in physical groups."""

from collections.abc import Callable
from functools import cache

import numpy as np

from orbifield.descriptors.composition.charges import valence_electrons
from orbifield.descriptors.fingerprint.chemistry import NUMBERS, properties
from orbifield.properties.magnetism.chemistry import ANIONS, MAGNETIC_3D, saltiness
from orbifield.properties.magnetism.rare_earths import (
    COUNTS,
    DE_GENNES,
    EU,
    LANTHANIDES,
    find_shells,
)
from orbifield.properties.magnetism.superexchange import orbital_fillings
from orbifield.properties.magnetism.valence import (
    Valences,
    d_electrons,
    find_valences,
    unpaired_electrons,
)
from orbifield.properties.ramp import ramp
from orbifield.structures.elements import FAMILIES, SPECIES, SYMBOLS, parse_elements
from orbifield.structures.types import Columns

Evidence = dict[str, Columns]  # by group

_FAMILIES = (
    *"Ti V Cr Mn Fe Co Ni Cu Ce Eu Gd Yb U H B C N O F Al Si S".split(),  # noqa: SIM905
    *("Ru Rh Os Ir", "Pd Pt", "Ag Au", "Nb Mo Tc Ta W Re", "Sc Y La Lu Zr Hf Th", "Pr Nd Sm"),
    *("Tb Dy Ho Er Tm", "Np Pu Am Cm", "Li Na K Rb Cs", "Be Mg Ca Sr Ba", "Zn Cd Hg", "Ga In Tl"),
    *("Ge Sn Pb", "P As", "Sb Bi", "Se Te", "Cl Br I"),
)
_PROPERTIES = (
    *("period", "group", "Pettifor number", "covalent radius"),
    *("log molar volume", "electronegativity", "Miedema density", "melting point"),
)
TRACE = 1e-3  # keeps a mean over some elements smooth as they vanish
POLAR = 0.1, 0.26  # the shares of anions between which charges begin to mean something


def describe_formulas(fractions: np.ndarray) -> Evidence:
    """`fractions` are atomic, by atomic number."""
    fractions = fractions[:, : len(NUMBERS)]
    ions = find_valences(fractions)
    return {
        "elements": _amounts(fractions),
        "element properties": _mean_properties(fractions),
        "3d band filling": _band_filling(fractions),
        "ions and their d shells": _d_shells(fractions, ions),
        "4f and 5f shells": _f_shells(fractions, ions),
    }


@cache
def marks(names: str) -> np.ndarray:
    """By atomic number, 1 for these elements or families."""
    return 1.0 * np.isin(NUMBERS, parse_elements(names))


def _amounts(fractions: np.ndarray) -> Columns:
    """Roots of the fractions, so that a dopant is still heard."""
    roots = np.sqrt(np.array(list(map(marks, _FAMILIES))) @ fractions.T)
    return dict(zip(_FAMILIES, roots, strict=True))


def _mean_properties(fractions: np.ndarray) -> Columns:
    d_block, f_block = marks("transition-metals"), marks("lanthanides actinides")
    sets = {
        "all atoms": np.ones(len(NUMBERS)),
        "sp atoms": 1 - d_block - f_block,
        "d atoms": d_block,
        "spectators": 1 - f_block - np.isin(NUMBERS, ANIONS + MAGNETIC_3D),
    }
    table = np.column_stack([properties()[name] for name in _PROPERTIES])
    columns: Columns = {}
    for atoms, is_in in sets.items():
        share = fractions @ is_in
        means = (fractions @ (is_in[:, None] * table)).T + TRACE * table.mean(axis=0)[:, None]
        names = (f"{name} of {atoms}" for name in _PROPERTIES)
        columns |= dict(zip(names, means / (share + TRACE), strict=True))
        columns[f"share of {atoms}"] = share
    for name in ("electronegativity", "covalent radius"):
        values = properties()[name]
        variance = fractions @ values**2 - (fractions @ values) ** 2
        columns[f"spread of {name}"] = np.sqrt(variance.clip(0) + 1e-6)
    return columns


def _band_filling(fractions: np.ndarray) -> Columns:
    group, own = properties()["group"], fractions[:, MAGNETIC_3D]
    share, electrons = own.sum(axis=1), fractions @ valence_electrons()
    mix = own / (share[:, None] + TRACE)
    mean = 11 - mix @ (11 - group[MAGNETIC_3D])  # a full shell, where there is no such atom
    # Williams, Moruzzi, Malozemoff and Terakura (1983): the moment of a strong ferromagnet
    is_late = marks("transition-metals") * (group >= 8) > 0
    magnetic_valence = np.where(is_late, 10.6 - group, 0.6 - valence_electrons())
    return {
        "valence electrons": electrons,
        # Six an atom fill the bonding bands of a Heusler or B2 metal, and leave no moment.
        "distance from six electrons": np.abs(electrons - 6),
        "electrons a d atom": electrons / (fractions @ marks("transition-metals") + 0.02),
        "share of Cr to Ni": share,
        "their electrons": mean,
        "spread of their electrons": np.sqrt(
            (mix * (group[MAGNETIC_3D] - mean[:, None]) ** 2).sum(1)
        ),
        "their density": share / (fractions @ np.exp(properties()["log molar volume"])),
        "magnetic valence": fractions @ magnetic_valence * (1 - saltiness(fractions)),
    } | {f"{SYMBOLS[z]} among them": part for z, part in zip(MAGNETIC_3D, mix.T, strict=True)}


def _d_shells(fractions: np.ndarray, ions: Valences) -> Columns:
    owners, numbers, shares, charges = ions[:4]
    total, anions = _summer(ions), fractions[:, ANIONS].sum(axis=1)
    is_polar = ramp(anions, *POLAR)
    unpaired = unpaired_electrons(numbers, charges) * marks("transition-metals")[numbers]
    unpaired *= is_polar[owners]
    weights = shares * unpaired.clip(max=1)
    magnetic, electrons = total(weights), d_electrons(numbers, charges)
    weights /= magnetic[owners] + 1e-4

    def mean(values: np.ndarray) -> np.ndarray:
        return total(weights * values)

    sigma, pi, empty = map(mean, orbital_fillings(numbers, charges, unpaired))
    formers = total(shares * marks("H B C N Si P S Ge As Se Te")[numbers] * (charges > 0))
    sharing = magnetic / (anions + 0.01)
    return {
        "share of anions": anions,
        "share of oxoanions' centres": is_polar * formers / (anions + 0.01),
        "redox potential": is_polar * ions.potential,
        "unbalanced charge": np.arcsinh(5 * ions.excess),
        "unbalanced charge in a salt": is_polar * np.arcsinh(10 * ions.excess),
        "share of magnetic ions": np.sqrt(magnetic),
        "magnetic ions a cation": magnetic / (1 + TRACE - anions),
        "magnetic ions an anion": sharing,
        "superexchange to expect": sharing.clip(max=0.7) * (sigma**2 + 0.3 * pi**2),
        "Curie constant": total(shares * unpaired * (unpaired + 2)),
        "unpaired electrons": mean(unpaired),
        "spread of unpaired electrons": np.sqrt((mean(unpaired**2) - mean(unpaired) ** 2).clip(0)),
        "d electrons": mean(electrons),
        "charge": mean(charges),
        "mixed valence": mean(charges % 1 * (1 - charges % 1)),
        "unlike ions": mean(1 - weights),
        "3d ions": mean(numbers <= SPECIES["Zn"]),
        "half-filled σ orbitals": sigma,
        "half-filled π orbitals": pi,
        "empty σ orbitals": empty,
    } | {f"d{n} ions": mean((1 - np.abs(electrons - n)).clip(0)) for n in range(1, 10)}


def _f_shells(fractions: np.ndarray, ions: Valences) -> Columns:
    shells, amounts = find_shells(fractions, ions), fractions[:, LANTHANIDES]
    local = amounts * shells.local
    share = local.sum(axis=1)
    mix = local / (share[:, None] + 1e-4)
    in_salt = (ions.numbers - SPECIES["Rn"] - ions.charges).clip(0, 3)
    electrons = 3 + saltiness(fractions)[ions.owners] * (in_salt - 3)
    is_5f = ions.numbers >= FAMILIES["actinides"][2]
    return {
        "share of 4f moments": np.sqrt(share),
        "4f moment": (amounts * shells.moments).sum(axis=1),
        "de Gennes factor": np.sqrt(local @ DE_GENNES),
        "de Gennes factor an ion": mix @ DE_GENNES,
        "4f electrons": mix @ COUNTS,
        "Kramers ions": mix @ ((COUNTS % 2 == 1) | (COUNTS == EU)),
        "4f against 3d": share / (share + fractions[:, MAGNETIC_3D].sum(axis=1) + 1e-4),
        "5f electrons": _summer(ions)(ions.shares * is_5f * electrons),
    }


def _summer(ions: Valences) -> Callable[[np.ndarray], np.ndarray]:
    """The function from a value for each term to the sum over each formula."""
    return lambda values: np.bincount(ions.owners, values, len(ions.excess))
