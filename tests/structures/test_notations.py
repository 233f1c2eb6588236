"""Compositions, printed in each notation that papers use, read back."""

import re

import numpy as np
import pytest
from ase.data import atomic_masses, atomic_numbers
from hypothesis import assume, given
from hypothesis import strategies as st

import orbifield as of
from orbifield.structures.composition import element_fractions
from orbifield.structures.formulas import parse_formulas, read_formulas
from orbifield.structures.formulas.parsing import _read_one
from orbifield.structures.formulas.plain import read_plain

METALS = ["Fe", "Co", "Ni", "Cr", "Ti", "Zr", "Cu", "Al", "Nb", "Mo", "Y", "V"]
OXIDES = {
    "SiO2": {"Si": 1, "O": 2},
    "Na2O": {"Na": 2, "O": 1},
    "B2O3": {"B": 2, "O": 3},
    "BaTiO3": {"Ba": 1, "Ti": 1, "O": 3},
    "Pb(Mg1/3Nb2/3)O3": {"Pb": 1, "Mg": 1 / 3, "Nb": 2 / 3, "O": 3},
}
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
DASHES = st.sampled_from(["-", "–", " - ", "−"])
PERCENT = st.integers(1, 99)


@st.composite
def percentages(draw, names=METALS, least=2):
    """Whole percentages of a few substances, which add up to 100."""
    chosen = draw(st.lists(st.sampled_from([*names]), min_size=least, max_size=4, unique=True))
    n = len(chosen) - 1
    cuts = sorted(draw(st.lists(PERCENT, min_size=n, max_size=n, unique=True)))
    return dict(zip(chosen, np.diff([0, *cuts, 100]).tolist(), strict=True))


def vector(shares):
    """Atoms by atomic number, of so many moles of each element or oxide."""
    atoms = np.zeros(len(atomic_masses))
    for name, share in shares.items():
        for symbol, count in OXIDES.get(name, {name: 1}).items():
            atoms[atomic_numbers[symbol]] += share * count
    return atoms


def by_weight(shares):
    return vector({name: n / (vector({name: 1}) @ atomic_masses) for name, n in shares.items()})


def check(text, atoms, amounts=None, tolerance=1e-9):
    batch, causes = parse_formulas([text], amounts)
    assert not causes
    found = element_fractions(batch)[0, : len(atoms)]
    np.testing.assert_allclose(found, atoms / atoms.sum(), rtol=tolerance, err_msg=text)


def printed(shares, pattern="{name}{n:g}", separator="", scale=1):
    return separator.join(pattern.format(name=name, n=n * scale) for name, n in shares.items())


@given(percentages(), st.sampled_from([1, 0.01]))
def test_subscripts(shares, scale):
    plain = printed(shares, scale=scale)
    for text in (
        plain,
        plain.translate(SUBSCRIPTS),
        plain.replace(".", ","),
        *(f'"{plain}"', f"{plain} (as-cast)", f"bcc-{plain}", f"{plain}*", f"{plain} [7]"),
        *(printed(shares, separator=separator, scale=scale) for separator in (" ", ", ", "-")),
        printed(shares, "{name}$_{{{n:g}}}$", scale=scale),
        printed(shares, "{name}<sub>{n:g}</sub>", scale=scale),
    ):
        check(text, vector(shares))


@given(percentages(), st.integers(50, 99), st.sampled_from([1, 0.01]), st.sampled_from([1, 0.01]))
def test_a_bracket_shares_its_outer_number(shares, outer, inner_scale, scale):
    text = f"({printed(shares, scale=inner_scale)}){outer * scale:g}B{(100 - outer) * scale:g}"
    atoms = vector(shares) * outer / 100 + vector({"B": 100 - outer})
    check(text, atoms)
    check(f"[{text}]97Gd3", 0.97 * atoms + vector({"Gd": 3}))


@given(percentages(), st.integers(50, 99), st.sampled_from([1, 0.01]))
def test_an_equimolar_bracket(names, outer, scale):
    text = f"({''.join(names)}){outer * scale:g}C{(100 - outer) * scale:g}"
    check(text, vector(dict.fromkeys(names, outer / len(names)) | {"C": 100 - outer}))


@given(percentages(), DASHES, st.sampled_from(["at", "wt"]))
def test_alloys_with_a_balance(shares, dash, unit):
    base, *added = shares
    rest = {name: shares[name] for name in added}
    atoms = vector(shares) if unit == "at" else by_weight(shares)
    dashed = base + dash + printed(rest, "{n}{name}", dash)
    check(dashed, atoms, unit, 1e-3)
    for text in (
        f"{dashed} ({unit}.%)",
        base + dash + printed(rest, f"{{n}} {unit}% {{name}}", dash),
        printed(shares, f"{{n}} {unit}.% {{name}}", ", "),
        printed(shares, f"{{name}}: {{n}} {unit}%", "; "),
        f"{printed(shares)} ({unit}%)",
    ):
        check(text, atoms, "wt" if unit == "at" else "at", 1e-3)  # the text outranks the option
    assert "--amounts" in parse_formulas([dashed])[1][0]


@given(percentages())
def test_grades(shares):
    base, *added = sorted(shares, key=shares.get, reverse=True)
    assume(shares[base] > 10)
    rest = {name: shares[name] for name in added}
    assume(sum(rest.values()) < 95)
    for pattern in ("{name}{n}", "{n}{name}"):
        check(base + printed(rest, pattern), by_weight(shares), "wt", 1e-3)


@given(percentages(OXIDES), st.one_of(DASHES, st.sampled_from(["·", " + "])), st.booleans())
def test_mixtures(shares, sign, in_percent):
    scale = 1 if in_percent else 0.01
    text = printed(shares, "{n:g}{name}", sign, scale)
    check(text, vector(shares))
    check(printed(shares, "({name}){n:g}", scale=scale), vector(shares))
    check(f"0.8({text})-0.2LiF", 0.008 * vector(shares) + vector({"Li": 0.2, "F": 0.2}))
    check(printed(shares, "{n} wt% {name}", " + "), by_weight(shares), tolerance=1e-3)


@given(st.permutations([*OXIDES]), st.integers(1, 10))
def test_additives(names, percent):
    host, added = names[:2]
    shares = {host: 100 - percent, added: percent}
    check(f"{host}-{percent / 100}{added}", vector({host: 100, added: percent}))
    check(f"{host} + {percent} mol% {added}", vector(shares))
    check(f"{host}+{percent}wt.%{added}", by_weight(shares), tolerance=1e-3)


TOKENS = re.findall("[^|]+", "Fe|Co|Ni|Cr|O|S|H|Se|B|N|C|I|(|(|)|)2|)6|2|3|0|90|0.5|.6|.|H2O| ")


@given(st.lists(st.lists(st.sampled_from(TOKENS), max_size=7).map("".join), max_size=30))
def test_the_quick_way_agrees_with_the_grammar(texts):
    for text in texts:
        _, species, amounts = read_plain([text])
        if len(species):
            assert dict(_read_one(text, None)) == pytest.approx(
                dict(zip(species, amounts, strict=True))
            )


def test_the_table_tells_grades_from_compounds():
    compounds = ["LaNi5", "NaZn13", "TiAl3", "Nd2Fe14B", "MgZn2", "Ti50Nb49Zr", "Al7Cu2Fe"]
    assert not read_formulas(compounds)[1]
    assert [*read_formulas([*compounds, "AlSi12"])[1]] == [7]
    grades = ["CuSn8", "AlMg3", "Ti13Nb13Zr", "FeNi36"]
    assert len(read_formulas(grades)[1]) == 4 and not read_formulas(grades, "wt")[1]
    assert not read_formulas([f"Fe{n}B" for n in range(2, 80)] + ["CuZn8"])[1]
    assert not read_formulas([f"Fe{n}Ni" for n in range(2, 16)])[1]
    with pytest.raises(of.StructureError, match="--amounts wt"):
        of.as_structures("Ti6Al4V")


def test_compounds_keep_their_formula_in_a_list_by_weight():
    batch = of.as_structures(["Al2O3", "WC", "CuSO4·5H2O", "Fe"], amounts="wt")
    assert batch.n_atoms.tolist() == [5, 2, 21, 1]
    check("PbSb5", by_weight({"Pb": 95, "Sb": 5}), "wt", 1e-3)
    check("Fe0.2C", by_weight({"Fe": 99.8, "C": 0.2}), "wt", 1e-3)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("(VNbTaMoW)0.2C", "V0.2Nb0.2Ta0.2Mo0.2W0.2C"),
        ("(VNbTaMoW)1/5Si2", "V0.2Nb0.2Ta0.2Mo0.2W0.2Si2"),
        ("(VNbTaMoW)0.2C0.5N0.5", "V0.2Nb0.2Ta0.2Mo0.2W0.2C0.5N0.5"),
        ("(VNbTaMoW)C5", "VNbTaMoWC5"),
        ("(VNbTaMoW)10C50", "VNbTaMoWC5"),
        ("(VNbTa)0.33N", "V0.33Nb0.33Ta0.33N"),
        ("Na(NiFeMn)1/3O2", "Na3NiFeMnO6"),
        ("Ba(ZrSnTiHf)0.25O3", "Ba4ZrSnTiHfO12"),
        ("(MgCrMnFeZn)0.6O4", "Mg3Cr3Mn3Fe3Zn3O20"),
        ("(LaNdSmEu)0.5Zr2O7", "LaNdSmEuZr4O14"),
        ("La0.8Sr0.2(CrMnFeCoNi)0.2O3", "La4SrCrMnFeCoNiO15"),
        ("(MgCoNiZn)0.225Li0.1O", "Mg9Co9Ni9Zn9Li4O40"),
        ("(MgCoNiZn)0.75Li0.25O", "Mg3Co3Ni3Zn3Li4O16"),
        ("La0.5(CaSrBaPb)0.5MnO3", "La4CaSrBaPbMn8O24"),
        ("(VNbTaMo)0.9C", "V9Nb9Ta9Mo9C40"),
        ("(VNbTaMo)0.75Al0.25", "V3Nb3Ta3Mo3Al4"),
        ("(VNbTaMo)0.5Ti0.5", "VNbTaMoTi4"),
        ("(VNbTaMo)0.8C0.2", "VNbTaMoC"),
    ],
)
def test_a_bracket_fills_whole_sites(text, meant):
    check(text, element_fractions(of.as_structures(meant))[0, : len(atomic_masses)])


@pytest.mark.parametrize(
    "text", ["(VNbTaMoW)0.2C0.8", "(VNbTaMoW)0.18C", "(VNbTaMoW)0.8AlC3", "Na0.7(NiMn)0.5Fe0.5O2"]
)
def test_an_unclear_bracket_is_refused_with_both_readings(text):
    assert re.search("write .* if they share .* if each has it", parse_formulas([text])[1][0])


def test_names_of_steels_and_lean_alloys_are_no_formulas():
    for name in ("H11", "P92", "C35", "HY80", "S45C", "F22 (annealed)"):
        for amounts in (None, "wt"):
            assert "steel's grade" in read_formulas([name, "MgO"], amounts)[1][0]
    for name in ("Zr1Nb", "Zr2.6Nb", "Ti3Al2.5V", "Fe12Cr", "Ni15Cr"):
        assert "--amounts wt" in read_formulas([name])[1][0]
    check("Zr2.6Nb", by_weight({"Zr": 97.4, "Nb": 2.6}), "wt", 1e-3)
    real = ["Fe17Y2", "Zn13La", "Al12W", "C60", "S8", "B12", "P4", "W1", "Fe1.3Sn", "Fe55-C45"]
    assert not read_formulas(real)[1]
