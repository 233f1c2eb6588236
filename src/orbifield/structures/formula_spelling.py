"""Formulas as people type them: rewritten plainly, or refused with the cause.

A plain formula has only elements, amounts, round brackets, and `*` between the parts of an adduct.
"""

import re
from decimal import Decimal

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import SPECIES

_NUMBER = r"\d+(?:\.\d+)?"
_SYMBOL = r"[A-Z][a-z]?"
_SIGNS = str.maketrans(
    "₀₁₂₃₄₅₆₇₈₉０１２３４５６７８９[]{}（）·•∙⋅・−–—‐‑₋₊ₓ⁄．",
    "01234567890123456789()()()*****------+x/.",
    "\u200b\u200e\u200f\ufeff",
)
_MARKUP = re.compile(r"_\{([^{}]*)\}|</?sub>|\$|(?<!\d)_(?=\d)")
_PHASE = re.compile(r"^(?:[α-ω]|[chmt]|1T|[246]H|3[CR])['′]*-(?=[A-Z(])")
_ATOMIC_PERCENT = re.compile(r"\(?\b(?:at|atom|atomic)\.? ?%\)?|(?<=\d)at\.? ?%", re.IGNORECASE)
# These would parse: SS304 as sulphur, YBCO with carbon, SIO2 with iodine, Al203 as aluminium.
_TRADE_NAME = (
    r"[A-Z]+[BCS]CO|BSCF|PVDF|[A-Z]{2,} ?\d{3,}[A-Z]?|[A-Z][a-z]? ?(?!100$)\d{3,}"
    r"|PVC|PP|[BF]CC|HCP|NaN|N[345]\d[A-Z]{0,2}|Ti64|Ti ?6Al ?(?:4V|7Nb)|AlSi10Mg"
    r"|[BCN]FO|[BY][SV]O|KNN|SBN|PVP|PPS"
)
_CAPITALS = r"[A-Z\d.]*(?:SI|NI|BI|CU)[\d.]*[A-Z][A-Z\d.]*"
# These too: Fe(III) with iodine, Co (FCC) with fluorine, MgO 300K with potassium.
_NOTE = r"\((?:I+|IV|VI*|[BF]CC|HCP)\)| (?!\(?(?:OH|CN)\)?$)(?:\([A-Z]+\)|[A-Z]{2,}|\d\d+[KC])$"
_DOPANT = rf"\({_SYMBOL}\)$"  # as in NaI(Tl)
# What the parser would take for plain, and misread
NEEDS_CARE = re.compile(
    rf"(?:{_TRADE_NAME}|{_CAPITALS})$|.*(?:\*|[HD]2O|\([BFHIV][CIV)]|{_DOPANT})"
)
_CAUSES = {
    r"(?i)\b(wt|weight|mass)\b|\dwt|w/w": "is in weight percent: convert it to atomic percent",
    r"%": "has a percentage: write the amounts out, or as in Fe-20 at% Ni",
    r"[δΔ±]|[-+] ?(delta|[a-z])(?![a-z])|[\d)*] ?[xyzn]|[A-Z][a-z]?(?<!Dy)[xyz](?![a-z])": (
        "has an amount that is not a number: put in its value"
    ),
    rf"^{_SYMBOL}( ?- ?{_NUMBER} ?{_SYMBOL})+$": (
        "may be in weight percent: if it is in atomic percent, add (at%)"
    ),
    r"^[np]-": "is doped, and does not say with what: write the amounts out",
    r"[⁰¹²³⁴-⁹⁺⁻]|[-+]$": "has a charge or a superscript: remove it",
    r"[A-Za-z] ?, ?[A-Z]|[A-Za-z\d][:/@+-] ?[A-Z(]": "does not say how much there is of each part",
    r"[A-Za-z)]0\d": "has an amount that starts with 0: is the letter O meant?",
}


def respell(typed: str) -> str:
    """The plain form of a formula. What cannot be made plain is left for the parser to refuse."""
    text = " ".join(_MARKUP.sub(r"\1", typed).translate(_SIGNS).split())
    if re.fullmatch(_TRADE_NAME, text):
        raise OrbifieldError("looks like a name or a grade: write its elements and their amounts")
    if re.fullmatch(_CAPITALS, text):
        raise OrbifieldError("is all in capitals, so its elements are unclear: write Si, not SI")
    if found := re.search(_NOTE, text):
        raise OrbifieldError(f"has {found[0].strip()!r}, which looks like a note: remove it")
    if found := re.search(_DOPANT, text):
        raise OrbifieldError(f"has {found[0]!r}, which looks like a dopant: give its amount")
    if re.fullmatch(rf"(?:{_SYMBOL})+(?: {_NUMBER}{_SYMBOL})+", text):  # Cu 30Zn, or Mg 2Si
        raise OrbifieldError("may be in weight percent: if it is a formula, remove the spaces")
    text = re.sub(r"(?<=\d),(?=\d)", ".", _PHASE.sub("", text))
    text = re.sub(r"(?<=\*)( ?)½", r"\g<1>1/2", text)
    text = re.sub(rf"{_NUMBER}e-\d\d?(?!\d)", lambda found: f"{Decimal(found[0]):f}", text)
    if _ATOMIC_PERCENT.search(text):
        return _from_atomic_percent(text)
    if re.search(r"[A-Za-z)][01]\*\d", text):  # a raised decimal point, as in La0·7Sr0·3MnO3
        text = re.sub(r"(?<=\d)\*(?=\d)", ".", text)
    text = _join_mixture(_mark_water(text))
    # A space between two digits, or inside a symbol, stays to be refused.
    text = re.sub(r"(?<=\d)[,;] ?(?=[A-Z])|(?<![\d.]) (?![a-z])| (?![\d.a-z])", "", text)
    if "*" in text and not all(len(re.findall("[A-Z]", part)) > 1 for part in text.split("*")):
        raise OrbifieldError("has a dot that may be a decimal point: if so, write it as a period")
    return text


def why_refused(typed: str) -> str:
    """What keeps the parser from reading a formula, to follow its text in a message."""
    text = _MARKUP.sub(r"\1", typed).translate(_SIGNS).strip()
    if not text:
        return "is empty"
    if re.search("[a-z]{3}", re.sub("(?i)delta|weight|mass|atom(ic)?", "", text)):
        return "is not a formula: write its elements and their amounts"
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, text):
            return cause
    for symbol in re.findall(r"[A-Z]?[a-z]+|[A-Z]", text):
        if symbol not in SPECIES or symbol == "T":
            return f"has {symbol!r}, which is not an element (letter case matters)"
    if text.count("(") != text.count(")"):
        return "has a bracket without its partner"
    return "is not a formula: write its elements and their amounts"


def _mark_water(text: str) -> str:
    """A period before water of crystallisation, as in CuSO4.5H2O, is no decimal point."""
    water = rf"(?= ?(?:{_NUMBER}(?:/\d)?)? ?\(?[HD]2O\)?$)"
    found = re.search(rf"(?:[A-Za-z)]|(?P<amount>\d+)) ?\.{water}", text)
    if found is None or "*" in text:
        return text
    if found["amount"] in ("0", "1"):
        raise OrbifieldError("has a period that may be a decimal point: write a hydrate with ·")
    return f"{text[: found.end() - 1]}*{text[found.end() :]}"


def _join_mixture(text: str) -> str:
    """0.7BiFeO3-0.3BaTiO3 as an adduct, if its shares add up to 1, or to 100 for compounds."""
    parts = [re.fullmatch(rf"({_NUMBER}) ?([A-Z(].*)", p) for p in re.split(" ?[-+] ?", text)]
    if len(parts) < 2 or not all(parts):
        return text
    total = sum(Decimal(part[1]) for part in parts if part)
    are_compounds = all(len(re.findall("[A-Z]", part[2])) > 1 for part in parts if part)
    if total not in (1, 100) or not are_compounds:
        return text
    return "*".join(part[0] for part in parts if part)


def _from_atomic_percent(typed: str) -> str:
    """Fe-20 at% Ni, Fe-20Ni-5Cr (at%), 80 at% Fe + 20 at% Ni, or Fe80Ni20 (at%)."""
    text = " ".join(_ATOMIC_PERCENT.sub(" ", typed).split())
    if balance := re.fullmatch(rf"({_SYMBOL})((?: ?[-+] ?{_NUMBER} ?{_SYMBOL})+)", text):
        shares = re.findall(rf"({_NUMBER}) ?({_SYMBOL})", balance[2])
        shares.append((str(100 - sum(Decimal(share) for share, _ in shares)), balance[1]))
    elif re.fullmatch(rf"(?:{_NUMBER} ?{_SYMBOL}[-+,; ]*)+", text):
        shares = re.findall(rf"({_NUMBER}) ?({_SYMBOL})", text)
    elif re.fullmatch(rf"(?:{_SYMBOL}:? ?{_NUMBER}[-+,; ]*)+", text):
        shares = [pair[::-1] for pair in re.findall(rf"({_SYMBOL}):? ?({_NUMBER})", text)]
    else:
        return typed
    amounts = [Decimal(share) for share, _ in shares]
    if min(amounts) < 0 or abs(float(sum(amounts)) - 100) > 1:
        raise OrbifieldError("has atomic percentages that do not add up to 100")
    return "".join(symbol + share for share, symbol in shares)
