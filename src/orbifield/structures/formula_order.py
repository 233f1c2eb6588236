"""The order in which chemists write the elements of a formula.

It is IUPAC's sequence, changed where custom differs: rare earths come before alkaline earths
(YBa2Cu3O7), and beryllium after the transition metals (UBe13). Oxides list their cations by rising
charge (CoFe2O4, BiFeO3), Heusler compounds are X2YZ, and molecules with carbon follow Hill.
"""

import numpy as np

from orbifield.structures.elements import FAMILIES, SPECIES, SYMBOLS

_ALKALIS = "Rn Xe Kr Ar Ne He Fr Cs Rb K Na Li"
_ACTINIDES = "Ac Th Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr"
_EARTHS = "La Ce Pr Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Y Sc Ra Ba Sr Ca Mg"
_METALS = "Ti Zr Hf V Nb Ta Cr Mo W Mn Tc Re Fe Ru Os Co Rh Ir Ni Pd Pt Cu Ag Au Zn Cd Hg"
_CATIONS = "Tl Pb Bi Hg Cd Zn Ag Cu Au Ni Pd Pt Co Fe Mn Cr Rh Ir Ru Os Zr Hf Ti V Nb Ta Mo W Tc Re"
_HEUSLER_Z = "Al Ga In Tl Si Ge Sn Pb As Sb Bi"
_LAST = "Be Tl In Ga Al Pb Sn Ge B Si C Bi Sb As P N H D T Po Te Se S O At I Br Cl F"
USUAL, OXIDE, HILL = range(3)


def _ranks(*sequences: str) -> list[int]:
    order = list(dict.fromkeys([*" ".join(sequences).split(), *SYMBOLS]))
    return [order.index(symbol) for symbol in SYMBOLS]


_RANKS = np.array(
    [
        _ranks(_ALKALIS, _ACTINIDES, _EARTHS, _METALS, _LAST),
        _ranks(_ALKALIS, _EARTHS, _ACTINIDES, _CATIONS, _LAST),
        _ranks("C H", *sorted(SYMBOLS)),
    ]
)
_IS_METAL = np.isin(np.arange(len(SYMBOLS)), FAMILIES["transition-metals"])
_IS_HEUSLER_Z = np.isin(SYMBOLS, _HEUSLER_Z.split())


def formula_order(
    owners: np.ndarray, codes: np.ndarray, amounts: np.ndarray, is_molecule: np.ndarray
) -> np.ndarray:
    """The permutation that sorts the species of each structure, which are listed once each."""

    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(owners, values, len(is_molecule))[owners]

    styles = np.where(total(codes == SPECIES["O"]), OXIDE, USUAL)
    styles[is_molecule[owners] & (total(codes == SPECIES["C"]) > 0)] = HILL
    ranks = _RANKS[styles, codes]
    quarters = 4 * amounts / total(amounts)
    is_x = _IS_METAL[codes] & (np.abs(quarters - 2) < 1e-6)
    is_y = _IS_METAL[codes] & (np.abs(quarters - 1) < 1e-6)
    is_z = _IS_HEUSLER_Z[codes] & (np.abs(quarters - 1) < 1e-6)
    ranks[is_x & (total(is_y) == 1) & (total(is_z) == 1)] = 0
    return np.argsort(owners * len(SYMBOLS) + ranks, kind="stable")
