"""Clean a formula as it was typed, for the grammar to read, or say what is wrong with it."""

import re
import unicodedata
from itertools import pairwise

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import SPECIES
from orbifield.structures.formulas.grammar import ORGANIC_CATIONS
from orbifield.structures.formulas.percentages import ANIONS

NO_FORMULA = "is not a formula: write its elements and their amounts"
NO_SHARES = "does not say how much there is of each part"
# These would parse: SS304 as sulphur, YBCO with carbon, SIO2 with iodine, Al203 as aluminium.
TRADE_NAME = (
    r"[A-Z]+[BCS]CO|BSCF|PVDF|[A-Z]{2,} ?\d{3,}[A-Z]?|[A-Z][a-z]? ?(?!100\b)\d{3,}"
    r"|PVC|PP|[BF]CC|HCP|NaN|N[345]\d[A-Z]{0,2}|Ti64|AlSi10Mg"
    r"|[BCN]FO|[BY][SV]O|KNN[A-Z]*|SBN|PVP|PPS|P[FINSY]N|PFW|BFN|BSO|BKBO|NN"
)
CAPITALS = r"[A-Z\d.]*(?:SI|NI|BI|CU)[\d.]*[A-Z][A-Z\d.]*"
SOLVENT = r"(?:[HD]2O|NH3)"

_NUMBER = r"\d+(?:\.\d+)?"
_SYMBOL = r"[A-Z][a-z]?"
_CATION = "|".join(ORGANIC_CATIONS)
_SIGNS = str.maketrans(
    "₀₁₂₃₄₅₆₇₈₉０１２３４５６７８９[]{}（）·•∙⋅・−–—‐‑₋₊ₓ⁄．％",
    "01234567890123456789()()()*****------+x/.%",
    '\u200b\u200e\u200f\ufeff"“”„«»',
)
_MARKUP = re.compile(
    r"(?:_|\\textsubscript|\\mathrm|\\text)\{([^{}]*)\}|</?sub>|\$|\\(?=%)|(?<!\d)_(?=\d)"
)
_UNIT = re.compile(
    r"(?<![a-z])(?:(?P<wt>wt|weight|mass)|(?P<at>at|atom|atomic)|(?P<mol>mole?|molar))\.? ?-? ?"
    r"(?:%|pct\b|percent\b)|% ?(?:(?P<wt_>wt|w/w)|(?P<at_>at)|(?P<mol_>mol))\b\.?",
    re.IGNORECASE,
)
_LAST_UNIT = re.compile(r",? ?\(?(?:in )?(at|wt|mol|)%\)?$")

# What names the phase or the sample, and leaves its composition as it is
_STRUCTURE = (
    r"(?i:[bf]cc|d?hcp|bct)|1T|[246]H|3[CR]|A(?:[1-4]|15)|B(?:[1-4]|8|19'?|20|27|3[23])"
    r"|C(?:1b?|1[456]|11b|22|36|40|49|54)|[DL][0-2]_?\d\d?|P25"
)
_GREEK = r"(?:[α-ω]['′]*|(?i:alpha|beta|gamma|delta))"
_WORD = (
    r"(?i:(?!graph|compos)[a-z]{3,}ite|rutile|anatase|spinel"
    r"|quartz|corundum|garnet|pyrochlore|olivine|rock ?salt|zinc ?blende|laves|(?:half.)?heusler"
    r"|cubic|tetragonal|hexagonal|trigonal|rhombohedral|orthorhombic|monoclinic|triclinic"
    r"|amorphous|glassy?|(?:single|poly|nano)?.?crystal(?:line)?|(?:dis)?ordered|(?:thin )?film"
    r"|bulk|powder|ribbon|ceramic|(?:as.)?(?:cast|spun|grown)|annealed|quenched|sintered|pure"
    r"|undoped|pristine|phase|type|this work|ref\.? ?\d*)"
)
_SHAPE = r"(?:N(?:[BCFPRSTW]|PL)|QD|[MS]C|MP)s"  # nanocrystals, quantum dots and so on
_SPACE_GROUP = r"[PIFRCA](?=.*(?:[-/]|[a-emn]\d?[a-emn]))[-\d/_a-emn]{2,8}"
# After a dash, a Greek letter is an amount (O7-δ) and a mineral is a second phase (ZrO2-mullite).
_PREFIX = re.compile(
    rf"^(?:(?:{_GREEK}|{_STRUCTURE}|[acghmt]|[OP][23]|[123]D|nano|amorphous)['′]*-(?!{_SYMBOL}[\d.]+(?:-|$))"
    rf"|{_GREEK}[- ]?|(?:{_WORD}|(?i:[bf]cc|hcp)) )(?=[A-Z(])"
)
_SUFFIX = re.compile(
    rf"(?: ?\((?:(?:{_WORD}|{_GREEK})[-,; ]*){{1,4}}\)"
    rf"| \((?:(?:{_STRUCTURE})(?: ?\+ ?(?:{_STRUCTURE}))*|{_SPACE_GROUP}"
    rf"|\d+(?:[-,] ?\d+)*|[a-f]|{_SHAPE})\)| {_SHAPE}"
    rf"|\((?:(?i:[bf]cc|hcp)|C1[45]|C36|[01]{{3,4}})\)| {_WORD}| ?[*†‡§¶ᵃᵇᶜᵈᵉᶠᵍʰ]+)$"
)
_CITATION = re.compile(r" ?\[[-–\d, ]+\]$")

# Each of these would parse, and be wrong.
_TRAPS = {
    "^NaN$": "may be a missing value: for sodium nitride, write Na1N1",
    r"Cu.*\dOY$": "has an amount that is not a number: put in its value",  # Oy, in capitals
    "^#": "is a spreadsheet's formula with no value: mend it, and save it in a spreadsheet program",
    rf"(?:^|[-+] ?)[\d.]*(?:{TRADE_NAME})(?:$| ?[-+] ?\d)": (
        "looks like a name or a grade: write its elements and their amounts"
    ),
    rf"^(?!.*(?:{_CATION})){CAPITALS}$|^(?!.*[a-z])(?!.*[MF]A.*I).*[BEGMF]A": (
        "is all in capitals, so its elements are unclear: write Si, not SI"
    ),
    r"\((?:I+|IV|VI*)\)|NCs(?![\d.])"
    r"|(?<=[\w)]) (?:\([A-Z]{2,}s\)|[A-Z]{2,}s)$"
    r"|(?<=\w) (?!\(?(?:OH|CN)\)?$)(?:\([A-Z]+\)|[A-Z]{2,}|\d\d+[KC])$": (
        "has {}, which looks like a note: remove it"
    ),
    rf"(?<=.)\({_SYMBOL}\)$": "has {}, which looks like a dopant: give its amount",
    rf"(?<=.)\((?!C[67]0|[OH]2){_SYMBOL}\d+\)$": (
        "has {}, which may be a label or atoms: remove it, or only its brackets"
    ),
    rf"(?:{_CATION}|Cs|Rb)(?:{_CATION})(?![\d.a-z])|(?:{_CATION})(?:Cs|Rb)(?![\d.])": NO_SHARES,
}
# Why the grammar refuses a text
_CAUSES = {
    r"(?i)vol\.? ?%": "is in volume percent: convert it to weight or mole percent",
    r"[δΔ±]|[-+] ?(delta|[a-z])(?![a-z%])"
    r"|[\d)*] ?[xyzn](?![a-z])|[A-Z][a-z]?(?<!Dy)[xyz](?![a-z])": (
        "has an amount that is not a number: put in its value"
    ),
    r"^[np]-|doped": "is doped, and does not say with what or where: write the amounts out",
    r"(?<!%)[a-z]{3}(?!%)": NO_FORMULA,
    r"[⁰¹²³⁴-⁹⁺⁻]|[-+]$": "has a charge or a superscript: remove it",
    r"[A-Za-z] ?, ?[A-Z]|[A-Za-z\d)][:/@] ?[A-Z(]": NO_SHARES,
    r"%": "has a percentage: write the amounts out, or as in Fe-20 at% Ni",
    r"[A-Za-z)]0\d": "has an amount that starts with 0: is the letter O meant?",
}
_TRAP_PATTERNS = [(re.compile(pattern), cause) for pattern, cause in _TRAPS.items()]
_ANION = "O|S|F|Cl|Br|I|H"
# A period between an anion and a further salt: BaO.6Fe2O3 or 3Al2O3.2SiO2
_PERIOD_IN_SALTS = re.compile(
    rf"(?P<anion>{_ANION})(?P<amount>[2-9]|[1-9]\d)?\.(?=(?P<share>{_NUMBER})"
    rf"(?P<salt>\(?{_SYMBOL}[A-Za-z\d.(]*?(?(amount)(?P=anion)|(?:{_ANION})))\d*(?:[-+.*)]|$))"
)


def respell(typed: str) -> tuple[str, str]:
    """The text for the grammar, and the unit at its end: "at", "wt", "mol", "%" or ""."""
    text = _CITATION.sub("", _MARKUP.sub(r"\1", typed).strip()).translate(_SIGNS)
    text = " ".join(text.strip(" ,;'‘’`").split())
    unit = ""
    if "%" in text or "pct" in text or "percent" in text:
        text = _UNIT.sub(lambda found: f"{str(found.lastgroup).strip('_')}%", text)
    while shorter := _SUFFIX.search(text) or _PREFIX.match(text):
        text = text[: shorter.start()] + text[shorter.end() :]
    if "%" in text:
        text, unit = _move_units(text)
    for pattern, cause in _TRAP_PATTERNS:
        if found := pattern.search(text):
            raise OrbifieldError(cause.format(repr(found[0].strip())))
    return _remove_spaces(_mark_adducts(_plain_numbers(text))), unit


def why_refused(text: str) -> str:
    """What keeps the grammar from reading a cleaned text, to follow that text in a message."""
    if not text:
        return "is empty"
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, text):
            return cause
    for symbol in re.findall(r"[A-Z]?[a-z]+|[A-Z]", re.sub(_CATION, "", text)):
        if symbol not in SPECIES or symbol == "T":
            return f"has {symbol!r}, which is not an element (letter case matters)"
    return NO_FORMULA if text.count("(") == text.count(")") else "has a bracket without its partner"


def _move_units(text: str) -> tuple[str, str]:
    """Write lists such as `80 at% Fe, 20 at% Ni` and `Fe 80%, Ni 20%` in the grammar's way."""
    unit, percent = "", r" ?\(?(?:at|wt|mol|)%\)?"
    if found := _LAST_UNIT.search(text):
        text, unit = text[: found.start()], found[1] or "%"
    is_list = re.fullmatch(rf"(?:{_SYMBOL}[:=]? ?{_NUMBER}(?:{percent})?[,; ]*)+", text)
    if is_list and unit and set(re.findall("([a-z]{2,3})%", text)) <= {unit}:
        return re.sub(rf"{percent}|[:=,; ]", "", text), unit
    text = re.sub(rf"(?<=[A-Za-z])(?:[,;] ?| )(?={_NUMBER}(?:{percent})? ?[A-Z])", "-", text)
    return re.sub(r"(?<=\d) ?\(((?:at|wt|mol|)%)\)", r"\1", text), unit


def _plain_numbers(text: str) -> str:
    """Amounts with a period, and without brackets, uncertainties, vacancies or a cage's sign."""
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if not text.isascii():
        text = re.sub(rf"□(?:{_NUMBER})?", "", text)
        text = re.sub(r"(?<!\d)[¼-¾⅓-⅞]", lambda found: _as_fraction(found[0]), text)
    if "(" in text:
        text = re.sub(r"(\.\d+)\(\d\d?\)", r"\1", text)
        text = re.sub(r"(?<!\d)\((\d+[./]\d+)\)", r"\1", text)
    if "@" in text:  # a cage, unlike the shell in Fe3O4@SiO2
        text = re.sub(r"@(?=[A-Z][a-z]?\d{2,}$)", "", text)
    if "*" in text and re.search(r"[A-Za-z)][01]\*\d", text):  # La0·7Sr0·3MnO3
        text = re.sub(r"(?<=\d)\*(?=\d)", ".", text)
    return text


def _as_fraction(sign: str) -> str:
    return unicodedata.normalize("NFKC", sign).replace("⁄", "/")


def _mark_adducts(text: str) -> str:
    """Write * for each period that is no decimal point, as in CuSO4.5H2O and MgO.Al2O3."""
    if "." not in text:
        return text
    unclear = OrbifieldError("has a period that may be a decimal point: join the parts with ·")
    solvent = rf"(?= ?(?:{_NUMBER}(?:/\d)?)? ?\(?{SOLVENT}\)?$)"
    if found := re.search(rf"(?<=[A-Za-z)])(\d*) ?\.{solvent}", text):
        if found[1] in ("0", "1"):
            raise unclear
        text = f"{text[: found.end() - 1]}*{text[found.end() :]}"
    text = re.sub(r"(?<=[A-Za-z\d)])(?: ?\. ?(?=[A-Z(])| ?\. (?=\d))", "*", text)
    periods = list(_PERIOD_IN_SALTS.finditer(text))
    shares = [float(f"0.{each['share']}") for each in periods if each["share"].isdigit()]
    if len(shares) > 1 and abs(sum(shares) - 1) < 1e-9:  # LaO.7SrO.3MnO3, with O for 0
        raise unclear
    for each in periods:
        before = re.split(r"[-+*(]", text[: each.end()])[-1]
        if any(len(re.findall("[A-Z]", salt)) != 2 for salt in (before, each["salt"])):
            raise unclear
        text = f"{text[: each.end() - 1]}*{text[each.end() :]}"
    return text


def _remove_spaces(text: str) -> str:
    """Spaces and commas between terms. One between two digits stays, for the grammar to refuse."""
    if not re.search("[ ,;]", text):
        return text
    if re.fullmatch(rf"(?:{_SYMBOL})+(?: {_NUMBER}{_SYMBOL})+", text):  # Cu 30Zn is Cu-30Zn
        return text.replace(" ", "-")
    text = re.sub(r" ?([-+*]) ?|(?<=\d) (?=(?:at|wt|mol|)%)|(?<=%) ", r"\1", text)
    if re.fullmatch(rf"(?:{_SYMBOL} ?{_NUMBER}(?:[,;] ?|$))+", text):
        text = re.sub("[,;]", "", text)
    words = [re.findall(_SYMBOL, word) for word in re.findall(r"(?<![^ ,;])[A-Z][\w.]*", text)]
    compounds = [word for word in words if len(word) > 1]
    for one, other in pairwise(compounds):
        ends = {one[-1], other[-1]}
        are_intermetallics = not (ends & ANIONS or re.search(r"\.|\d\d.*\d\d", text))
        if (
            ends <= ANIONS - {"H"}
            or are_intermetallics
            or set(one) & set(other)
            or re.search("[,;]", text)
        ):
            raise OrbifieldError("seems to hold two formulas: give each its own row, or a share")
    return re.sub(r"(?<![\d.]) (?![a-z])| (?![\d.a-z])", "", text)
