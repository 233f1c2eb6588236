"""The atom list of a CIF block: its rows, their elements, and those that have no place."""

import re
from collections.abc import Sequence

import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.elements import ATOMIC_NUMBERS, SPECIES, SYMBOLS
from orbifield.structures.io.cif.formula import stated_formula
from orbifield.structures.io.cif.orbits import Listed
from orbifield.structures.io.cif.syntax import Block
from orbifield.structures.io.species import species_code
from orbifield.structures.validation import MAX_LENGTH

_SHARE = re.compile(r"(\d*\.\d+|1) *([A-Z][^ +]*)")


class AtomList:
    """Every row, with NaN for a coordinate that is `?` or `.`."""

    def __init__(self, block: Block, prefix: str) -> None:
        self.block, self.prefix = block, prefix
        axes = block.vectors(prefix)
        count = len(axes[0])
        if count == 0:
            raise OrbifieldError("it has no atom coordinates (_atom_site_fract_x)")
        types = block.texts("_atom_site_type_symbol")
        self.labels = block.texts("_atom_site_label", "_atom_site_id") or types
        if not self.labels:
            raise OrbifieldError(
                "its atoms have neither _atom_site_type_symbol nor _atom_site_label"
            )
        self.types = types or [""] * count
        occupancies = block.numbers("_atom_site_occupancy")
        self.occupancies = occupancies if len(occupancies) else np.ones(count)
        self.flags = block.texts("_atom_site_calc_flag") or [""] * count
        columns = (*axes, self.labels, self.types, self.occupancies, self.flags)
        if any(len(column) != count for column in columns):
            raise OrbifieldError("the columns of its atom list are incomplete or differ in length")
        self.coordinates = np.array(axes).T.copy()
        self.is_plain = "dum" not in self.flags and bool(
            np.abs(self.coordinates).max() <= MAX_LENGTH and self.occupancies.min() > 0
        )
        if not self.is_plain:
            self.occupancies[np.isnan(self.occupancies)] = 1

    def dotted(self) -> list[np.ndarray]:
        """Masks of the coordinates that may be 0 written as `.`: all, then all but hydrogen's."""
        columns = [self.block.raw(f"{self.prefix}_{axis}") for axis in "xyz"]
        if self.is_plain or not any("." in column for column in columns):
            return []
        dots = (np.array(columns).T == ".") & (np.array(self.flags) != "dum")[:, None]
        is_hydrogen = np.array([self.element(row) == "H" for row in range(len(dots))])
        fewer = dots & ~(is_hydrogen & dots.all(axis=1))[:, None]
        masks = [dots] if (fewer == dots).all() else [dots, fewer]
        return [mask for mask in masks if mask.any()]

    def placed(self, zeros: np.ndarray | None = None) -> Listed:
        """The rows that have coordinates and an occupancy, with those of `zeros` taken as 0."""
        if self.is_plain:
            return self._listed(range(len(self.labels)), self.coordinates, self.occupancies)
        coordinates = self.coordinates if zeros is None else np.where(zeros, 0, self.coordinates)
        unplaced = np.isnan(coordinates).all(axis=1) | (np.array(self.flags) == "dum")
        kept = np.flatnonzero(~unplaced & (self.occupancies != 0))
        if len(kept) == 0:
            raise OrbifieldError("none of its atoms has coordinates and an occupancy above 0")
        if (bad := kept[~(np.abs(coordinates[kept]) <= MAX_LENGTH).all(axis=1)]).size:
            raise OrbifieldError(f"a coordinate of atom {self.labels[bad[0]]} is missing or absurd")
        return self._listed(kept.tolist(), coordinates[kept], self.occupancies[kept])

    def left_out(self, listed: Listed) -> dict[int, str]:
        """The element of each row that `listed` lacks; empty where it names none."""
        rows = () if self.is_plain else sorted({*range(len(self.labels))} - {*listed.serials})
        return {row: self.element(row) for row in rows}

    def is_real(self, row: int) -> bool:
        """Whether a row that is left out is an atom, and not an empty site or a ring's centre."""
        place = self.coordinates[row]
        return bool(self.occupancies[row] and (np.isnan(place) | (place == -1)).all())

    def element(self, row: int) -> str:
        kind, known = self.types[row], frozenset(stated_formula(self.block))
        try:
            return SYMBOLS[ATOMIC_NUMBERS[species_code(kind or self.labels[row], known, not kind)]]
        except OrbifieldError:
            return ""

    def _listed(self, serials: Sequence[int], places: np.ndarray, amounts: np.ndarray) -> Listed:
        labels, types = self.labels, self.types
        if len(serials) < len(labels):
            labels, types = [labels[row] for row in serials], [types[row] for row in serials]
        if SPECIES.keys() >= set(types):
            species = np.array([SPECIES[symbol] for symbol in types])
            return Listed(labels, types, species, places, amounts, serials)
        if any(kind[:1] in ("0", "1", ".") for kind in types):
            shares = [(row, *share) for row, kind in enumerate(types) for share in _shares(kind)]
            rows, parts, types = map(list, zip(*shares, strict=True))
            labels, serials = [labels[row] for row in rows], [serials[row] for row in rows]
            places, amounts = places[rows], amounts[rows] * parts
        return Listed(labels, types, _species(self.block, labels, types), places, amounts, serials)


def _shares(kind: str) -> list[tuple[float, str]]:
    """The Pauling File gives a mixed site one row, with a type such as `0.7Mo + 0.3Ta`."""
    bare = re.sub(r"<sup>.*?</sup>|</?sub>|(?<=\d)\(\d+\)", "", kind)
    terms = [_SHARE.fullmatch(term.strip()) for term in re.split(r"\+(?= *[\d.]+ *[A-Z])", bare)]
    shares = [(float(term[1]), term[2]) for term in terms if term]
    return shares if len(shares) == len(terms) else [(1.0, kind)]


def _species(block: Block, labels: list[str], types: list[str]) -> np.ndarray:
    declared = (re.sub("[^A-Za-z].*", "", kind) for kind in block.texts("_atom_type_symbol"))
    known = frozenset([*stated_formula(block), *map(str.capitalize, declared)])
    stems = {label[:2].rstrip("0123456789(_") for label in labels}
    codes = []
    for label, kind in zip(labels, types, strict=True):
        one, two, likely = label[:1], label[:2].capitalize(), known
        if not kind and one != two and two in SPECIES and label[:2] == two.upper():
            if two in stems and one in known:  # beside Ho1, HO1 is a hydrogen
                likely = known - {two}
            elif one in "CNH" and one in stems and two != "Cl" and not known:
                raise OrbifieldError(
                    f"the label {label} may be {one} or {two}: add _atom_site_type_symbol"
                )
        codes.append(species_code(kind or label, likely, not kind))
    return np.array(codes)
