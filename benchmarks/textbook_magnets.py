"""Well-known compounds with their magnetic order and net moment.

All cells and values here are model-labelled: a language model recalled them from the literature.
No rule of the models names any of them, but training had the order of many.
"""

from dataclasses import replace

import numpy as np
from ase import Atoms
from ase.spacegroup import crystal

import orbifield as of
from orbifield.structures.elements import SPECIES

ORDERS = {
    "FM": "Fe Co Ni Gd Fe3O4 CrO2 EuO Y3Fe5O12 BaFe12O19 NiFe2O4 CoFe2O4 Sr2FeMoO6 La0.7Sr0.3MnO3 "
    "ZrZn2 Ni3Al MnBi Fe3C Fe4N SrRuO3 CrBr3 Ni0.8Fe0.2 Fe0.82Cr0.18 Ni0.5Zn0.5Fe2O4 Fe0.64Ni0.36",
    "AFM": "Cr Mn Fe2O3 NiO MnO CoO Cr2O3 LaMnO3 LaFeO3 BiFeO3 FeRh UO2 Fe2As FeSn MnF2 La2CuO4 "
    "CuO MnPt Mn3Ir CrSb MnTe Fe0.7Cr0.19Ni0.11 Ni0.9Mg0.1O Fe1.9Al0.1O3 Fe0.5Mn0.5",
    "NM": "Cu Pd Pt Ti V NaCl TiN LaNi5 FeS2 CeSn3 CeO2 CeRh3 YbAl2 FeSi CoSi NiAl CoAl NiTi FeTi "
    "Fe2VAl CoSb3 NiSi2 LiCoO2 ZnO Cu2O SrTiO3 MoS2 WC RuO2 LaB6 Cu0.7Ni0.3 TiNiSn Eu2O3 Mg2Ni",
}


def spinel(tetrahedral: str, octahedral: str) -> of.Structures:
    """Two elements for the octahedral site share it equally."""
    first, *other = octahedral.split()
    sites = [(1 / 8,) * 3, (1 / 2,) * 3, (0.257,) * 3]
    atoms = crystal(
        [tetrahedral, "He", "O"],
        sites,
        spacegroup=227,
        setting=2,
        cellpar=8.38,
        primitive_cell=True,
    )
    cell = of.as_structures(atoms)
    is_mixed = cell.numbers == SPECIES["He"]
    species = np.column_stack([np.where(is_mixed, SPECIES[first], cell.numbers), 0 * cell.numbers])
    shares = np.tile([1.0, 0.0], (len(species), 1))
    if other:
        species[is_mixed, 1], shares[is_mixed] = SPECIES[other[0]], 0.5
    return replace(cell, species=species, occupancies=shares)


def garnet(rare_earth: str) -> Atoms:
    sites = [(1 / 8, 0, 1 / 4), (0, 0, 0), (3 / 8, 0, 1 / 4), (-0.0271, 0.0567, 0.1504)]
    return crystal(
        [rare_earth, "Fe", "Fe", "O"], sites, spacegroup=230, cellpar=12.38, primitive_cell=True
    )


def hexaferrite(large: str) -> Atoms:
    iron = [
        (0, 0, 0),
        (0, 0, 0.25),
        (1 / 3, 2 / 3, 0.0272),
        (1 / 3, 2 / 3, 0.1902),
        (0.1687, 0.3374, -0.1082),
    ]
    oxygen = [
        (0, 0, 0.1501),
        (1 / 3, 2 / 3, -0.0546),
        (0.1821, 0.3642, 0.25),
        (0.1564, 0.3128, 0.052),
        (0.5023, 0.0046, 0.1496),
    ]
    symbols, sites = [large, *["Fe"] * 5, *["O"] * 5], [(2 / 3, 1 / 3, 0.25), *iron, *oxygen]
    return crystal(symbols, sites, spacegroup=194, cellpar=[5.89, 5.89, 23.18, 90, 90, 120])


def double_perovskite(*symbols: str) -> Atoms:
    sites = [(0.25, 0.25, 0.25), (0, 0, 0), (0.5, 0.5, 0.5), (0.253, 0, 0)]
    return crystal([*symbols, "O"], sites, spacegroup=225, cellpar=7.9, primitive_cell=True)


def ferrimagnets() -> list[tuple[of.Structures, float]]:
    """Each with its net moment in μB a formula unit, at low temperature."""
    spinels = {"Fe": 4.1, "Fe Ni": 2.3, "Fe Co": 3.7, "Fe Cu": 1.3}
    garnets = {"Y": 5, "Lu": 5, "Sm": 5.4, "Gd": 16, "Tb": 18.2, "Dy": 16.9, "Ho": 15.2, "Er": 11.6}
    perovskites = {"Sr Fe Mo": 4, "Ba Fe Mo": 4, "Sr Fe Re": 3, "Ba Fe Re": 3, "Sr Cr Re": 1}
    perovskites |= {"Sr Cr W": 2, "Ba Mn Re": 4, "La Ni Mn": 5, "La Co Mn": 6}
    cases = [
        *((spinel("Fe", ions), net) for ions, net in spinels.items()),
        (spinel("Mn", "Fe"), 4.6),
        (spinel("Mn", "Cr"), 1.2),
        *((garnet(ion), net) for ion, net in garnets.items()),
        *((hexaferrite(ion), 20) for ion in ("Ba", "Sr", "Pb")),
        *((double_perovskite(*ions.split()), net) for ions, net in perovskites.items()),
    ]
    return [(of.as_structures(cell), net) for cell, net in cases]
