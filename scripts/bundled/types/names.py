"""The usual names of structure types. They label results, and take no part in the ranking."""

import logging

import numpy as np

from bundled.types.clusters import Cluster, Sorter
from orbifield.geometry.overlay import Tolerance
from orbifield.structures.composition import formulas
from orbifield.structures.formulas import parse_formulas

ALIKE = Tolerance(0.2, 8.0, 0.3)
LOW = 0.04  # eV/atom above the hull
# A compound that has the type, its space group, and the name if that is not the compound's
NAMES = """
Cu 225 fcc; W 229 bcc; Mg 194 hcp; La 194 double hcp; Si 227 diamond; Sn 141 beta-Sn; Sm 166;
Bi 166 As; Se 152; C 194 graphite; U 63 alpha-U; I 64 I2; NaCl 225 rock salt; CsCl 221;
ZnS 216 zinc blende; ZnO 186 wurtzite; NiAs 194; MnP 62; FeB 62; CrB 63; FeSi 198; WC 187;
CuAu 123 CuAu (L1_0); CuPt 166 CuPt (L1_1); PbO 129; FeSe 129 anti-PbO; GeS 62; NaTl 227;
BN 194 h-BN; GeTe 160; AuCd 51; CuTi 129; PtS 131; CoSn 191; NiS 160; CaF2 225 fluorite;
TiO2 136 rutile; TiO2 141 anatase; TiO2 61 brookite; ZrO2 14 baddeleyite; SiO2 152 quartz;
SiO2 154 quartz; SiO2 92 cristobalite; FeS2 205 pyrite; FeS2 58 marcasite; CdI2 164; CdCl2 166;
WS2 194 2H-MoS2; MoSe2 194 2H-MoS2; MoS2 160 3R-MoS2; PbCl2 62 cotunnite; Ag2O 224 cuprite;
MgCu2 227 MgCu2 (Laves C15); TiFe2 194 MgZn2 (Laves C14); MgNi2 194 MgNi2 (Laves C36); AlB2 191;
MoSi2 139; ThSi2 141; CrSi2 180; TiSi2 70; ZrSi2 63; CuAl2 140; Fe2P 189; Co2Si 62; Co2Ge 194 Ni2In;
Cu2Sb 129; CeCu2 74; CaC2 139; Ti2Ni 227; SrIn2 194 CaIn2; MoPt2 71; ReB2 194; WTe2 31; VO2 14;
Cu3Au 221 Cu3Au (L1_2); Ni3Sn 194; TiAl3 139; Cr3Si 223 Cr3Si (A15); BiF3 225 BiF3 (D0_3);
Fe3C 62 cementite; ReO3 221; CoSb3 204 skutterudite; TiNi3 194; TiCu3 59; PuNi3 166; CeNi3 194;
Na3As 194; Li3N 191; UCl3 176; ScCl3 148 BiI3; AlCl3 12; YF3 62; LaF3 165 tysonite; FeF3 167;
Ni3P 82; MoO3 62; Al2O3 167 corundum; Y2O3 206 bixbyite; La2O3 164; Bi2Te3 166 tetradymite;
Sb2S3 62 stibnite; Ga2O3 12 beta-Ga2O3; U3Si2 127; Ni2Al3 164; Pu2C3 220; Th3P4 220;
Co3O4 227 spinel; Si3N4 176; Fe3O4 227 spinel; Mn3O4 141 hausmannite; Mn5Si3 193; W5Si3 140;
Cr5B3 140; Sm5Ge4 62; V2O5 59; CaCu5 191; AuBe5 216; CaB6 221; ThB4 127; UB12 225; BaAl4 139;
MoNi4 87; NaZn13 226; ThMn12 139; Sm2Co17 166 Th2Zn17; Th2Ni17 194; Th6Mn23 225; Cr23C6 225;
La2Ni7 194 Ce2Ni7; Y2Co7 166 Gd2Co7; W6Fe7 166; La7Ni3 186 Th7Fe3; Fe4N 221 antiperovskite;
Cu5Zn8 217 gamma brass; BaCd11 141; Co9S8 225 pentlandite; SrTiO3 221 cubic perovskite;
CaTiO3 62 perovskite (GdFeO3); LaAlO3 167 perovskite (LaAlO3); SrTiO3 140 perovskite (I4/mcm);
BaTiO3 99 perovskite (PbTiO3); PbTiO3 99 perovskite (PbTiO3); BaTiO3 160 perovskite (R3m);
BaTiO3 38 perovskite (Amm2); BaPbO3 74 perovskite (Imma); LiNbO3 161; MgTiO3 148 ilmenite;
CaCO3 167 calcite; CaCO3 62 aragonite; BaNiO3 194; YMnO3 185; CaIrO3 63 post-perovskite;
NH4CdCl3 62; MgAl2O4 227 spinel; Mg2SiO4 62 olivine; CaFe2O4 62; Sr2TiO4 139 K2NiF4; Nd2CuO4 139;
K2SO4 62; Zn2SiO4 148 phenakite; CdGa2Se4 82 CdGa2S4; Sr3Ti2O7 139; Y2Ti2O7 227 pyrochlore;
Y3Al5O12 230 garnet; ZrSiO4 141 zircon; SrWO4 88 scheelite; BaSO4 62 barite; LaPO4 14 monazite;
ZnWO4 13 wolframite; CuFeS2 122 chalcopyrite; CuGaSe2 122 chalcopyrite; LiCoO2 166 alpha-NaFeO2;
CuAlO2 166 delafossite; NaFeO2 33; PbFCl 129; FeOCl 59; K2PtCl6 225; MnCu2Al 225 Heusler;
TiFe2Sn 225 Heusler; MgAgAs 216 half-Heusler; LiMgSnPd 216 LiMgPdSn (Heusler);
Ti2CoAl 216 inverse Heusler; Mn2CoAl 216 inverse Heusler; TiNiSi 62; ZrNiAl 189; ZrBeSi 194;
LiGaGe 186; CeFeSi 129; CeCu2Si2 139 ThCr2Si2; BaFe2As2 139 ThCr2Si2; CaBe2Ge2 129; CaAl2Si2 164;
Cr2AlC 194 Cr2AlC (MAX 211); Ti3SiC2 194 Ti3SiC2 (MAX 312); Ti4AlN3 194 Ti4AlN3 (MAX 413);
Nd2Fe14B 136; CeCo3B2 191; CeCo4B 191; HfFe6Ge6 191; LaFe4P12 204 filled skutterudite; CeNiSi2 63;
MgCuAl2 63; Mo2FeB2 127; HoCoGa5 123; BaNiSn3 107; CeCr2Al20 227; Mg6Cu16Si7 225; Y3Au3Sb4 220;
Mn2AlB2 65 AlFe2B2; Fe3W3C 227; Yb3Rh4Sn13 223; PbMo6S8 148 Chevrel; CeNiC2 38;
Mn3GaC 221 antiperovskite; LuNi2B2C 139; LaFeAsO 129 ZrCuSiAs; LaCuSeO 129 ZrCuSiAs; La2O2S 164;
K2NaAlF6 225 double perovskite; Ba2CaWO6 225 double perovskite;
Ca2MgWO6 14 double perovskite (P2_1/n); Sr2NiWO6 87 double perovskite (I4/m);
Ba2BiSbO6 148 double perovskite (R-3); LiFePO4 62 olivine; YBa2Cu3O7 47; YBa2Cu3O6 123;
Cu2ZnSnS4 82 kesterite; Cu2FeSnS4 121 stannite; Ca5P3O12F 176 apatite; CaMgSi2O6 15 clinopyroxene;
NaZr2P3O12 167 NASICON; Ca3Al2Si3O12 230 garnet; CaCu3Ti4O12 204; BaFe12O19 194 magnetoplumbite;
Ca2Fe2O5 62 brownmillerite; KCuZrS3 63; Ca2MgSi2O7 113 melilite
"""

log = logging.getLogger("orbifield")


def name_clusters(sorter: Sorter, clusters: list[Cluster]) -> dict[int, str]:
    """By the row of each cluster's first member."""
    typed, groups, given = zip(
        *((*entry.split(maxsplit=2), "")[:3] for entry in NAMES.strip().split(";")), strict=True
    )
    keys = list(zip(formulas(parse_formulas(typed)[0]), map(int, groups), strict=True))
    crystals, names = sorter.crystals, dict[int, str]()
    space_groups = crystals.info["space_group"].astype(int)
    # Of a compound's low polytypes in one space group, the commonest is meant.
    first_of = {member.row: cluster[0].row for cluster in clusters for member in cluster}
    sizes = {cluster[0].row: len(cluster) for cluster in clusters}
    bands = crystals.info["e_above_hull"].clip(0) // LOW
    order = sorted(first_of, key=lambda row: (-bands[row], sizes[first_of[row]]))
    rows = {(sorter.formulas[row], space_groups[row]): row for row in order}
    examples = []
    for key, formula, name in zip(keys, typed, given, strict=True):
        if key in rows:
            examples.append((rows[key], name or formula))
            names.setdefault(first_of[rows[key]], name or formula)
        else:
            log.info("No %s in space group %d can name its type", formula, key[1])
    firsts = np.array([cluster[0].row for cluster in clusters])
    for row, name in examples:
        for first in firsts[space_groups[firsts] == space_groups[row]].tolist():
            if first not in names and sorter.are_one_type(row, first, ALIKE):
                names[first] = name
    return names
