"""Tell a file's format from its name, or else from its first lines."""

import json
import re
from contextlib import suppress
from functools import lru_cache

from orbifield.structures.io.streams import split_compression

HEAD_BYTES = 50_000
ASE = "ase:"  # the prefix of a format that ASE reads for us
UNKNOWN = "unknown"  # coordinates in a format that nobody here reads

SUFFIXES = {
    **dict.fromkeys((".cif", ".mcif", ".mmcif"), "cif"),
    **dict.fromkeys((".xyz", ".extxyz", ".exyz"), "xyz"),
    **dict.fromkeys((".vasp", ".poscar", ".contcar"), "poscar"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".outcar": "outcar",
    ".res": "shelx",
    ".ins": "shelx",
    ".pwi": "espresso",
    ".ent": ASE + "proteindatabank",
    ".pdb": ASE + "proteindatabank",
    ".lmp": ASE + "lammps-data",
    ".lammps-data": ASE + "lammps-data",
    **{f".{name}": ASE + name for name in ("xsf", "xsd", "sdf", "mol", "gen", "traj")},
    **dict.fromkeys((".mol2", ".cml", ".pdbqt", ".cssr", ".zst", ".7z", ".rar"), UNKNOWN),
}
# Many programs use these for other things, so they count only with the right contents.
VAGUE_SUFFIXES = {".in", ".inp", ".out", ".log", ".dat", ".data", ".txt", ".xml", ".config", ""}
_STOCK_NAMES = {
    "POSCAR": "poscar",
    "CONTCAR": "poscar",
    "OUTCAR": "outcar",
    "VASPRUN": "vasprun",
    "XDATCAR": "xdatcar",
}
_OTHER_FILES = re.compile(
    r"(?i:.*\.(md|rst|csv|tsv|xlsx?|ods|parquet|orbi|np[yz]|pkl|png|jpe?g|gif|svg|tiff?|pdf|html?"
    r"|docx?|pptx?|py|pyc|ipynb|sh|toml|ya?ml|ini|bib|tex|upf|hkl|fcf|h5)|thumbs\.db)"
    r"|((?i:readme|licen[cs]e|makefile)|INCAR|KPOINTS|POTCAR|IBZKPT|OSZICAR|DOSCAR|EIGENVAL|PROCAR"
    r"|PCDAT|REPORT|WAVECAR|WAVEDER|CHG|CHGCAR|PARCHG|AECCAR\d|LOCPOT|ELFCAR)([._-].*)?"
)
_REAL = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?"
_TRIPLE = rf"[ \t]*{_REAL}[ \t]+{_REAL}[ \t]+{_REAL}"
_CONTENTS = {
    "cif": r"(?mi)^[ \t]*_(cell[._]length_a|atom_site[._])|\A\s*(#.*\n\s*)*data_\S*\s+(_|loop_|#)",
    "vasprun": r"<modeling>",
    "outcar": r"\A\s*(.*\n){0,20} vasp\.\d",
    "espresso": r"(?mi)^[ \t]*&system\b[^&]*\bibrav\b",
    "shelx": r"(?ms)\A\s*TITL\b.*^CELL .*^SFAC ",
    "xyz": rf"\A\s*\d+[ \t]*\n.*\n[ \t]*\w+[ \t]{_TRIPLE}",
    "poscar": rf"\A.*\n[ \t]*{_REAL}\b.*\n({_TRIPLE}.*\n){{3}}([ \t]*[A-Za-z].*\n)*"
    r"([ \t]*\d+\b.*\n)+[ \t]*[SsDdCcKk]",
    "json": r'(?s)\A\s*[\[{].*"(sites|(cartesian|fractional)_site_positions)"',
}
# Outputs repeat their input, so these count only after ASE's signatures and in other files.
_INPUTS = {
    ASE + "aims": rf"(?m)^[ \t]*atom(_frac)?[ \t]{_TRIPLE}[ \t]+[A-Z]",
    ASE + "lammps-data": r"(?m)^[ \t]*\d+[ \t]+atom types\b",
}
_COORDINATES = r"(?m)^[ \t]*(\d+[ \t]+)?[A-Z][a-z]?\d*([ \t]+-?\d+\.\d+){3}"


@lru_cache(maxsize=16)  # several checks in a row ask for one name
def suffix_of(name: str) -> str:
    """The lower-case suffix under any compression."""
    stem, dot, suffix = split_compression(name)[0].rpartition(".")
    return dot + suffix.lower() if stem else ""


def strip_suffixes(name: str) -> str:
    """`Fe3.7B.cif.gz` as `Fe3.7B`. What only looks like a suffix, as in `POSCAR.2`, stays."""
    plain, suffix = split_compression(name)[0], suffix_of(name)
    is_format = suffix in SUFFIXES or bool(re.fullmatch(r"\.[a-z]{2,8}", suffix))
    if suffix not in SUFFIXES and plain[: -len(suffix) or None].upper() in _STOCK_NAMES:
        is_format = suffix in VAGUE_SUFFIXES
    return plain[: -len(suffix)] if suffix and is_format else plain


def is_other_file(name: str) -> bool:
    """Whether the name alone shows a document, table, image or other file without a structure."""
    plain = split_compression(name)[0]
    return suffix_of(name) not in SUFFIXES and _OTHER_FILES.fullmatch(plain) is not None


def format_by_name(name: str) -> str | None:
    if form := SUFFIXES.get(suffix_of(name)):
        return form
    return next((form for word, form in _STOCK_NAMES.items() if word in name.upper()), None)


def format_by_contents(name: str, head: bytes) -> str | None:
    """None if nothing suggests that the file holds a structure."""
    text = re.sub(r"\r\n?", "\n", head.decode(json.detect_encoding(head), "replace"))
    for form, pattern in _CONTENTS.items():
        if re.search(pattern, text):
            return form
    if not head.strip():
        return None
    from ase.io import formats

    with suppress(formats.UnknownFileTypeError):
        return ASE + formats.match_magic(head).name
    plain, suffix = split_compression(name)[0], suffix_of(name)
    for form, pattern in _INPUTS.items():
        if re.search(pattern, text):
            return UNKNOWN if suffix in (".out", ".log") else form
    readable = {key: form for key, form in formats.ioformats.items() if form.can_read}
    for key, reader in readable.items():
        if reader.match_name(plain) or (
            suffix not in VAGUE_SUFFIXES and suffix[1:] in (key, *reader.extensions)
        ):
            return None if key in ("mysql", "postgresql") else ASE + key
    return UNKNOWN if re.search(_COORDINATES, text) else None
