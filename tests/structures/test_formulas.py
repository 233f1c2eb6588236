import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ROOT, rock_salt, water

import orbifield as of
from orbifield.structures.building import concatenate
from orbifield.structures.composition import (
    alphabetical,
    composition_keys,
    contents,
    element_amounts,
    formulas,
    name_rows,
    systems,
)
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.formulas import parse_formulas

TYPED = {
    "BiSb(Se0.92Br0.08)3": {"Bi": 1, "Sb": 1, "Se": 2.76, "Br": 0.24},
    "K4[Fe(CN)6]·3H2O": {"K": 4, "Fe": 1, "C": 6, "N": 6, "H": 6, "O": 3},
    "CuSO4.5H2O": {"Cu": 1, "S": 1, "O": 9, "H": 10},
    "CaSO4.0.5H2O": {"Ca": 1, "S": 1, "O": 4.5, "H": 1},
    "CaSO4.1/2H2O": {"Ca": 1, "S": 1, "O": 4.5, "H": 1},
    "CaSO4·½H2O": {"Ca": 1, "S": 1, "O": 4.5, "H": 1},
    "2H-MoS2": {"Mo": 1, "S": 2},
    "h-BN": {"B": 1, "N": 1},
    "NaCl.2H2O": {"Na": 1, "Cl": 1, "O": 2, "H": 4},
    "3Al2O3 * 2SiO2": {"Al": 6, "Si": 2, "O": 13},
    "0.7BiFeO3–0.3BaTiO3": {"Bi": 0.7, "Fe": 0.7, "Ba": 0.3, "Ti": 0.3, "O": 3},
    "La₀.₇Sr₀.₃MnO₃": {"La": 0.7, "Sr": 0.3, "Mn": 1, "O": 3},
    "La0·7Sr0·3MnO3": {"La": 0.7, "Sr": 0.3, "Mn": 1, "O": 3},
    " Fe 2\xa0O 3\n": {"Fe": 2, "O": 3},
    "α-Fe$_2$O$_{3}$": {"Fe": 2, "O": 3},
    "Fe<sub>2</sub>O<sub>3</sub>": {"Fe": 2, "O": 3},
    "Fe0,5Ni.5Co0": {"Fe": 0.5, "Ni": 0.5},
    "LiNi1/3Mn2/3O2": {"Li": 1, "Ni": 1 / 3, "Mn": 2 / 3, "O": 2},
    "Fe1 Nb6.2e-05": {"Fe": 1, "Nb": 6.2e-5},
    "Fe-20 at% Ni": {"Fe": 80, "Ni": 20},
    "Fe-20Ni-5.5Cr (at.%)": {"Fe": 74.5, "Ni": 20, "Cr": 5.5},
    "80 at.% Fe, 20 at.% Ni": {"Fe": 80, "Ni": 20},
    "Fe80Ni20 (at%)": {"Fe": 80, "Ni": 20},
    "Al O (OH)": {"Al": 1, "O": 2, "H": 1},
    "Na(BH4)": {"Na": 1, "B": 1, "H": 4},
    "CO": {"C": 1, "O": 1},
    "Co": {"Co": 1},
    "D2O": {"D": 2, "O": 1},
    "Fe100": {"Fe": 100},
    "(Fe75B25)96Y4": {"Fe": 72, "B": 24, "Y": 4},
    "(Fe75B25)0.96Y4": {"Fe": 72, "B": 24, "Y": 4},
    "[(FeCo)0.8B0.2]95Nb5": {"Fe": 38, "Co": 38, "B": 19, "Nb": 5},
    "(FeNi)80(SiB)20": {"Fe": 40, "Ni": 40, "Si": 10, "B": 10},
    "(GeTe)80(AgSbTe2)20": {"Ge": 80, "Te": 120, "Ag": 20, "Sb": 20},
    "(Mg2Sn)0.9Bi0.1": {"Mg": 1.8, "Sn": 0.9, "Bi": 0.1},
    "Pb(Zr60Ti40)O3": {"Pb": 1, "Zr": 0.6, "Ti": 0.4, "O": 3},
    "(TiZrHfTa)B2": {"Ti": 0.25, "Zr": 0.25, "Hf": 0.25, "Ta": 0.25, "B": 2},
    "FeCoNi(CuAl)0.4": {"Fe": 1, "Co": 1, "Ni": 1, "Cu": 0.4, "Al": 0.4},
    "Sr(FeAs)2": {"Sr": 1, "Fe": 2, "As": 2},
    "Ni76(FeCo)12": {"Ni": 76, "Fe": 12, "Co": 12},
    "Cs2Pd(IBr)2": {"Cs": 2, "Pd": 1, "I": 2, "Br": 2},
    "CaO.6Al2O3": {"Ca": 1, "Al": 12, "O": 19},
    "2MgO.2Al2O3.5SiO2": {"Mg": 2, "Al": 4, "Si": 5, "O": 18},
    "SmO.8F.2FeAs": {"Sm": 1, "O": 0.8, "F": 0.2, "Fe": 1, "As": 1},
    "SrCl2.8NH3": {"Sr": 1, "Cl": 2, "N": 8, "H": 24},
    "Fe0.95(1)O": {"Fe": 0.95, "O": 1},
    "ZrCr2 (C14)": {"Zr": 1, "Cr": 2},
    "L12-Ni3Al (as-cast)": {"Ni": 3, "Al": 1},
    "CoNi (FCC + B2)": {"Co": 1, "Ni": 1},
    "B20-Fe80": {"B": 20, "Fe": 80},
    "ZnS (wurtzite) [4]": {"Zn": 1, "S": 1},
    "PbSe NCs": {"Pb": 1, "Se": 1},
    "Ge NWs": {"Ge": 1},
    "InP (QDs)": {"In": 1, "P": 1},
    "Ni(OH)2 NSs film": {"Ni": 1, "O": 2, "H": 2},
    "“MgB2”†": {"Mg": 1, "B": 2},
    "Rb3(C60)": {"Rb": 3, "C": 60},
    "Gd@C82": {"Gd": 1, "C": 82},
    "FA0.5MA0.5SnBr3": {"C": 1, "H": 5.5, "N": 1.5, "Sn": 1, "Br": 3},
    "SrTiO3+0.03CuO": {"Sr": 1, "Ti": 1, "O": 3.03, "Cu": 0.03},
    "90(80Li2S·20GeS2)·10LiCl": {"Li": 154, "S": 108, "Ge": 18, "Cl": 10},
    "2NaBH4-MgH2": {"Na": 2, "B": 2, "H": 10, "Mg": 1},
    "CeO2-10 mol% Gd2O3": {"Ce": 0.9, "Gd": 0.2, "O": 2.1},
    "CoNi + 4 at% Al": {"Co": 48, "Ni": 48, "Al": 4},
}
REFUSED = {
    "not a number": ["YBa2Cu3O7-δ", "Fe1-xCoxSi", "TiOx", "La2CuO4+d", "CuSO4·nH2O", "Bi2Sr2Cu1OY"],
    "weight percent": [
        "Fe-3% Si",
        "Ti-6Al-4V",
        "WC 10Co",
        "Cu 30Zn",
        "ZrO2-8Y2O3",
        "63Sn-37Pb",
        "0.9MgO-0.1CaO-0.5MnO2",
    ],
    "dop": ["NaI(Tl)", "SnSe (Na)", "n-Bi2Te3"],
    "name or a grade": ["SS304", "YBCO", "Al 6061", "Al203", "N52", "BFO", "0.9KNN-0.1LiTaO3"],
    "not a formula": ["Inconel 718", "permalloy", "57Fe", "42", "Fe2 3", "Fe0", "()", "Fe1/0"],
    "write its elements": ["Fe2O3_1"],
    "not an element": ["R2Fe14B", "SmT5", "fe2o3", "NACL2"],
    "how much": ["(Fe,Ni)3P", "ZnO:Al", "Fe-Ni", "Fe/MgO", "Fe3O4@SiO2", "CsFAPbI3"],
    "percentage": ["Fe80%Ni20%", "ZnO + 2 at% Al"],
    "add up to 100": ["Fe60Ni20 at%", "Fe-120 at% Ni", "(Ni2CoFe)90Al4"],
    "superscript": ["Fe³⁺", "Fe2O3¹", "Fe3+"],
    "a note": ["Fe(III)PO4", "Fe3O4 (NP)", "ZnO NW", "MgO 300K", "AuNCs", "NCs ZnS", "TiO2 NAs"],
    "letter O": ["BaTi03"],
    "capitals": ["SIO2"],
    "decimal point": ["Fe73·5Si13·5B9", "MnO1.5H2O", "NiO.5ZnO.5Fe2O4", "K2SO4.2MgSO4"],
    "share one site": [
        "(KNa)NbO3",
        "Sm2(FeCo)17",
        "Bi2(TeSe)3",
        "(TiZr)Ni",
        "La(NiAl)5",
        "Zr(MnFe)2",
    ],
    "in formula units": ["(GeSe2)90Ag10", "(FeGa)0.9B0.1", "(CoFe)60(MgO)40", "(Ni3Al)60(Mg2Si)40"],
    "two formulas": ["MgO, CaO", "NaCl KCl", "SmCo5 FePt", "Cu2O; CuO"],
    "a label or atoms": ["NiAl(B2)"],
    "a difference": ["Sb2Te3-0.05Se0.05", "BaTi1-0.1Zr0.1O3"],
    "two kinds": ["Fe-2 wt% Si-3 at% Al"],
    "missing value": ["NaN"],
    "bracket": ["Ca(OH2", "CaOH)2"],
    "empty": ["", " "],
    "limit": ["FeO" * 400],
}


def amounts_of(batch):
    return [{SYMBOLS[code]: amount for code, amount in cell} for cell in contents(batch)]


def test_formulas_as_people_type_them():
    batch = of.as_structures(list(TYPED))
    assert amounts_of(batch) == [pytest.approx(amounts) for amounts in TYPED.values()]
    assert batch.ids.tolist() == list(TYPED)


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_formula(cause):
    batch, causes = parse_formulas(["Fe", *REFUSED[cause], "MgO"])
    assert [cause in why for why in causes.values()] == [True] * len(REFUSED[cause]), causes
    assert formulas(batch.without(causes)).tolist() == ["Fe", "MgO"]


def test_failures_name_every_bad_item():
    with pytest.raises(of.StructureError, match=r"item 0: 'TiOx' has.*\nitem 3: 'Xy'"):
        of.as_structures(["TiOx", "Fe", water(), "Xy"])


AMOUNTS = st.sampled_from(["", "2", "3", "0.25", "1.075"])
TERMS = st.tuples(st.sampled_from(["Fe", "Co", "Si", "Nd", "Cl"]), AMOUNTS).map("".join)
NESTED = st.recursive(
    TERMS,
    lambda inner: st.tuples(st.lists(inner, min_size=1, max_size=3), AMOUNTS).map(
        lambda group: f"({''.join(group[0])}O7){group[1]}"
    ),
    max_leaves=8,
)


@given(st.lists(NESTED, min_size=1, max_size=3).map(lambda parts: "".join(parts) + "O2"))
def test_nested_salts_agree_with_pymatgen(text):
    composition = pytest.importorskip("pymatgen.core").Composition(text)
    for found in amounts_of(of.as_structures([text, composition])):
        assert found == pytest.approx(composition.get_el_amt_dict())


@given(st.lists(st.text("FeCOH012.()*/- %at\n₂·é\0", max_size=12)))
def test_any_text_is_read_or_refused_by_itself(texts):
    batch, causes = parse_formulas(texts)
    assert ((batch.n_atoms > 0) == [index not in causes for index in range(len(texts))]).all()
    assert contents(batch) == [contents(parse_formulas([text])[0])[0] for text in texts]


def test_formulas_print_as_chemists_write_them():
    written = [
        *("URu2Si2", "UBe13", "Nd2Fe14B", "SmCo5", "Co2MnSi", "Fe2VAl", "MgO", "BaTiO3", "NH3"),
        *("YBa2Cu3O7", "LiFePO4", "GaAs", "H2O", "CoFe2O4", "BiFeO3", "Sr2FeMoO6", "CsPbI3"),
        *("La0.7Sr0.3MnO3", "ZrNiSn", "Mn2CoAl", "Bi2Te3", "FePt", "Nb3Sn", "MgB2", "SiC"),
    ]
    shuffled = alphabetical(written)
    assert formulas(of.as_structures(shuffled)).tolist() == written
    assert alphabetical(["USi2Ru2", "Be13U"]).tolist() == shuffled[:2].tolist()
    assert formulas(of.read(ROOT / "examples" / "Nd2Fe14B.cif")).tolist() == ["Nd2Fe14B"]


def test_formulas_mix_with_structures():
    batch = of.as_structures(["O6Fe4", rock_salt(), "Fe0.62Nb0.0000616", water(), "Li1/3CoO2"])
    assert batch.is_formula.tolist() == [True, False, True, False, True]
    assert batch.is_molecule.tolist() == [False, False, False, True, False]
    assert batch.is_bulk.tolist() == [False, True, False, False, False]
    assert not batch.is_disordered.any()
    printed = ["Fe4O6", "NaCl", "Nb0.0000616Fe0.62", "H2O", "Li0.333333CoO2"]
    assert name_rows(batch, None)["formula"].tolist() == printed
    assert systems(batch).tolist() == ["Fe-O", "Cl-Na", "Fe-Nb", "H-O", "Co-Li-O"]
    assert batch.n_atoms[0] == 10 and element_amounts(batch)[0, 26] == 4
    again = concatenate([batch[[4, 1]], batch[:1]])
    assert again.is_formula.tolist() == [True, False, True]
    assert np.isnan(again.volumes).tolist() == [True, False, True]


def test_composition_keys_ignore_order_and_scale():
    keys = composition_keys(of.as_structures([rock_salt(), "Cl50Na50", "NaCl0.999", "Na.5Cl.5"]))
    assert (keys == keys[0]).tolist() == [True, True, False, True]


def test_what_needs_a_structure_refuses_a_formula(tmp_path):
    batch = of.as_structures([rock_salt(), "Fe2O3"])
    descriptors = (of.OrbitalFieldMatrix, of.SOAP, of.CoulombMatrix, of.EwaldMatrix, of.SineMatrix)
    for use in (
        *(descriptor().fit_transform for descriptor in (*descriptors, of.VoronoiFingerprint)),
        of.voronoi,
        of.Structures.to_ase,
        lambda batch: of.write(batch, tmp_path / "a.cif"),
    ):
        with pytest.raises(of.StructureError, match="'Fe2O3': it has only a formula; this needs"):
            use(batch)
