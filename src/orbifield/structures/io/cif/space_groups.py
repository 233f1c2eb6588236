"""The symmetry operators of a CIF block, from its list, Hall symbol, name or number."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

import gemmi
import numpy as np

from orbifield.errors import OrbifieldError
from orbifield.structures.io.cif.syntax import UNKNOWN, Block

MAX_OPERATORS = 20_000
MAX_STRAIN = 0.05  # how far an operator may change the squared lengths of the cell
OPERATOR_TAGS = ("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz")
MAGNETIC_TAGS = ("_space_group_symop_magn_operation_xyz", "_space_group_symop_magn_xyz")
CENTRING_TAGS = ("_space_group_symop_magn_centering_xyz",)
HALL_TAGS = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
NAME_TAGS = (
    "_space_group_name_h-m_alt",
    "_symmetry_space_group_name_h-m",
    "_space_group_name_h-m_full",
    "_space_group_name_h-m_ref",
    "_space_group_name_h-m",
)
NUMBER_TAGS = ("_space_group_it_number", "_symmetry_int_tables_number")
_TERM = re.compile(r"([-+]?)(?:(\d+(?:\.\d*)?|\.\d+)(?:/([1-9]\d*))?)?\*?([xyz]?)")
_AXES_CODE = re.compile(r"[12]?(-?[abc][123]?|(?:-?[abc]){3})")
_IDENTITY = "x,y,z"


class Operators(NamedTuple):
    """x' = rotation @ x + translation, the identity first. A sign of -1 reverses time."""

    rotations: np.ndarray
    translations: np.ndarray
    signs: np.ndarray
    strains: np.ndarray  # (n, 9, 9): how each distinct rotation changes the cell's metric

    def fit(self, cell: np.ndarray) -> bool:
        """Whether the operators keep the lengths and angles of `cell`."""
        if len(self.signs) == 1:
            return True
        metric = cell @ cell.T
        lengths = np.sqrt(metric.diagonal())
        change = (self.strains.reshape(-1, 9) @ metric.ravel()).reshape(-1, 3, 3)
        return bool((np.abs(change) <= MAX_STRAIN * lengths * lengths[:, None]).all())


def find_operators(block: Block, cell: np.ndarray) -> list[Operators]:
    """The settings that the block may mean: two if it leaves the origin open, none if silent."""
    if (listed := block.raw(*MAGNETIC_TAGS, *OPERATOR_TAGS)) and listed[0] not in UNKNOWN:
        if listed[0].endswith(","):  # x, y, z without quotes falls into three values
            listed = " ".join(listed).replace(", ", ",").split()
        settings = [from_triplets(tuple(listed), tuple(block.raw(*CENTRING_TAGS)))]
    elif any(tag.startswith(("_space_group_magn", "_magnetic_space")) for tag in block.columns):
        raise OrbifieldError("it names a magnetic space group but lists no magCIF operators")
    else:
        hall, name = block.text(*HALL_TAGS), block.text(*NAME_TAGS)
        number = block.text(*NUMBER_TAGS)
        if not (hall or name or number):
            return []
        settings = from_hall(hall)
        if not settings:
            code = block.text("_space_group_it_coordinate_system_code").lower()
            if code and not block.raw(*NAME_TAGS[:3]) and block.raw(NAME_TAGS[3]):
                # That tag names the reference setting, whichever is used.
                name, number = "", str(next((g.number for g in _groups_named(name)), number))
            if settings := from_name(name, code, number if name or not hall else "", cell):
                return settings
            raise OrbifieldError(
                f"it lists no symmetry operators, and its space group {name or hall or number!r} "
                "is unknown or does not fit its cell"
            )
    if not settings[0].fit(cell):
        raise OrbifieldError("its symmetry operators do not fit its cell lengths and angles")
    return settings


def named_order(block: Block) -> int:
    """How many operators the space group that the block names has; 0 if that is unknown."""
    return min([len(each.signs) for each in _named_settings(*_names_in(block))], default=0)


def find_fuller(block: Block, listed: Operators, cell: np.ndarray) -> list[Operators] | None:
    """The settings of the named group that hold the listed operators and more.

    None if the list is whole, or the name is that of another cell or another group.
    """
    if not block.raw(*OPERATOR_TAGS) or block.raw(*MAGNETIC_TAGS):
        return None
    larger = [s for s in _named_settings(*_names_in(block)) if len(s.signs) > len(listed.signs)]
    named = [each for each in larger if each.fit(cell) and _turns_of(listed) <= _turns_of(each)]
    if not named:
        return None
    own = _keys_of(listed)
    if holding := [each for each in named if own <= _keys_of(each)]:
        return holding[:2]  # at most the two origins
    # About another origin, only the centring is sure.
    is_shift = (named[0].rotations == np.eye(3)).all(axis=(1, 2))
    shifts = named[0].translations[is_shift]
    centred = Operators(
        np.tile(listed.rotations, (len(shifts), 1, 1)),
        (shifts[:, None] + listed.translations).reshape(-1, 3),
        np.tile(listed.signs, len(shifts)),
        listed.strains,
    )
    return [centred] if len(_keys_of(centred)) == len(centred.signs) == len(named[0].signs) else []


def _names_in(block: Block) -> tuple[str, str, str]:
    return block.text(*HALL_TAGS), block.text(*NAME_TAGS), block.text(*NUMBER_TAGS)


@lru_cache(maxsize=1024)
def _named_settings(hall: str, name: str, number: str) -> list[Operators]:
    groups = _groups_named(name) if name else _groups_numbered(number)
    if origin := _origin_choice(name):
        groups = [group for group in groups if group.ext == origin] or groups
    if groups and name and groups[0].number == 1:  # beside it, a Hall symbol is left over
        hall = ""
    usual = [group for group in groups if group.hm == groups[0].hm or name]
    return from_hall(hall) or [from_hall(group.hall)[0] for group in usual]


def _turns_of(operators: Operators) -> set[int]:
    return _keys_of(operators._replace(translations=0 * operators.translations))


def _keys_of(operators: Operators) -> set[int]:
    matrices = np.zeros((len(operators.signs), 5, 5))
    matrices[:, :3, :3], matrices[:, :3, 3] = operators[:2]
    return set(_keys(matrices).tolist())


@lru_cache(maxsize=1024)
def from_triplets(triplets: tuple[str, ...], centrings: tuple[str, ...] = ()) -> Operators:
    """Every product of a centring and an operator, which together must form a group."""
    if len(triplets) * max(len(centrings), 1) > MAX_OPERATORS:
        raise OrbifieldError(f"it has more symmetry operators than the limit of {MAX_OPERATORS:,}")
    listed, shifts = (
        np.array([_matrix(triplet) for triplet in (_IDENTITY, *group)])
        for group in (triplets, centrings)
    )
    matrices = (shifts[:, None] @ listed).reshape(-1, 5, 5)
    keys, first = np.unique(_keys(matrices), return_index=True)
    matrices = matrices[np.sort(first)]
    probes = matrices[:: len(matrices) // 7 + 1]
    products = _keys(np.concatenate([probes, matrices[-1:]])[:, None] @ matrices)
    if not (keys[np.searchsorted(keys, products) % len(keys)] == products).all():
        raise OrbifieldError(
            "its symmetry operators do not form a group: some are missing or wrong"
        )
    rotations = matrices[:, :3, :3].copy()
    turns = np.array(list({turn.tobytes(): turn for turn in rotations}.values()))
    strains = np.einsum("nki,nlj->nijkl", turns, turns).reshape(-1, 9, 9) - np.eye(9)
    return Operators(rotations, matrices[:, :3, 3].copy(), matrices[:, 4, 4].copy(), strains)


def _keys(matrices: np.ndarray) -> np.ndarray:
    """One number an operator, the same for those that differ by a lattice translation."""
    rounded = np.rint(matrices * _STEPS).astype(np.int64)
    rounded[..., :3, 3] %= _STEPS[0, 3]
    return rounded.reshape(*matrices.shape[:-2], 25) @ _MIXERS


_STEPS = np.full((5, 5), 5040)  # divisible by every likely denominator
_MIXERS = np.cumprod(np.full(25, 1_000_003, np.int64))


@lru_cache(maxsize=1 << 13)
def _matrix(triplet: str) -> np.ndarray:
    """The affine matrix of `-y,x-y,z+1/3,-1`, with the time reversal as a fifth diagonal entry.

    gemmi's parser is not used, since it takes only translations in 24ths.
    """
    parts = "".join(triplet.lower().split()).strip("'\";").split(",")
    matrix = np.diag([0.0, 0, 0, 1, -1 if parts[3:] == ["-1"] else 1])
    valid = len(parts) >= 3 and parts[3:] in ([], ["1"], ["+1"], ["-1"])
    for row, part in enumerate(parts[:3]):
        for word in re.findall(r"[-+]?[^-+]+|.", part):
            term = _TERM.fullmatch(word)
            if term is None or not (term[2] or term[4]) or len(word) > 30:
                valid = False
                continue
            value = float(term[1] + (term[2] or "1")) / int(term[3] or 1)
            if abs(24 * value - round(24 * value)) < 0.02:  # 0.333 is a third
                value = round(24 * value) / 24
            matrix[row, "xyz".index(term[4]) if term[4] else 3] += value
    if not valid or abs(abs(np.linalg.det(matrix)) - 1) > 1e-6 or np.abs(matrix).max() > 100:
        raise OrbifieldError(f"{triplet[:60]!r} is not a symmetry operator")
    return matrix


@lru_cache(maxsize=1024)
def from_hall(symbol: str) -> list[Operators]:
    try:
        operators = gemmi.symops_from_hall(symbol)
    except (ValueError, RuntimeError):
        return []
    return [from_triplets(tuple(operator.triplet() for operator in operators))]


def from_name(name: str, code: str, number: str, cell: np.ndarray) -> list[Operators]:
    """The setting, or two origins, of a name or else a number. `code` may choose among them."""
    if name:
        groups = _groups_named(name)
        if groups and number.isdecimal() and groups[0].number != int(number) != 1:
            raise OrbifieldError(f"its space group {name!r} is not number {number}, as it says")
    else:
        groups = _groups_numbered(number)
    code = code or name.partition(":")[2].replace(" ", "").lower()
    if groups and (axes := _AXES_CODE.fullmatch(code)):
        groups = _with_axes(groups, axes[1], is_named=bool(name))
    groups = [group for group in groups if from_hall(group.hall)[0].fit(cell)]
    groups = [group for group in groups if group.hm == groups[0].hm]
    if origin := _origin_choice(name) or code[:1]:
        groups = [group for group in groups if group.ext == origin] or groups
    return [from_hall(group.hall)[0] for group in groups]


def _with_axes(groups: list[Any], axes: str, is_named: bool) -> list[Any]:
    """Those of `groups` that have the axes of a code such as `b2` or `cab`."""
    spellings = (axes, axes.strip("-123"), "" if axes == "abc" else axes)
    if chosen := [group for group in groups if group.qualifier in spellings]:
        return chosen
    # The table has one entry for codes whose settings are alike.
    settings = _groups_numbered(str(groups[0].number))
    is_listed = any(group.qualifier in spellings for group in settings)
    if not is_listed and (is_named or len({group.hm for group in settings}) == 1):
        return groups
    raise OrbifieldError(
        f"its setting {axes!r} does not go with its space group {groups[0].hm!r}: "
        "give the full name of the setting alone, or list the operators"
    )


@lru_cache(maxsize=256)
def _groups_numbered(number: str) -> list[Any]:
    return [group for group in gemmi.spacegroup_table() if str(group.number) == number]


def _origin_choice(name: str) -> str:
    """The choice in `Fd-3m:2`, in ICSD's `F d -3 m Z` and `S`, or in a remark."""
    name = name.lower()
    if choice := re.search(r"(?::|choice|origin|setting)\s*([12])", name):
        return choice[1]
    if re.search(r"z$|origin\s*(at|@)\s*(cent|-1|inver)", name):
        return "2"
    return "1" if name.endswith("s") else ""


@lru_cache(maxsize=1024)
def _groups_named(name: str) -> list[Any]:
    """Every setting that goes by a short, full or old Hermann-Mauguin name, the usual one first."""
    name = re.sub(r"\((\d)\)|_(\d)", r"\1\2", name.lower())
    name = re.split(r"[:{(\[,]", name)[0].replace("_", " ").strip()
    name = re.sub(r"(?<=..)\s*(hr|[hrsz])$", "", name)
    lattice, axes = name[:1], name[1:].split()
    if len(axes) > 1 and "1" not in axes:  # a full name gives the axis before each plane
        has_main_axis = axes[0].lstrip("-")[:1] in "346" and axes[1].lstrip("-") != "3"
        axes = [a if i == 0 and has_main_axis else a.rpartition("/")[2] for i, a in enumerate(axes)]
    elif axes[:1] == ["-3"]:
        axes = [axis.rpartition("/")[2] for axis in axes]
    table = _names()
    if (key := lattice + "".join(axes)) in table:
        return table[key]
    group = gemmi.find_spacegroup_by_name(" ".join([lattice, *axes]))
    return table.get(group.hm.lower().replace(" ", ""), []) if group else []


@cache
def _names() -> dict[str, list[Any]]:
    table: dict[str, list[Any]] = {}
    for group in gemmi.spacegroup_table():
        words = group.hm.lower().split()
        table.setdefault("".join(words), []).append(group)
        if 3 <= group.number <= 15 and "1" in words:
            table.setdefault("".join(word for word in words if word != "1"), []).append(group)
    return table
