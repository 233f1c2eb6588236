"""What is to be learned: a key of the structures or of their sites, as numbers or classes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np

from orbifield.errors import OrbifieldError, StructureError, check_choice
from orbifield.structures import Structures, interpret_column
from orbifield.structures.batch import is_known
from orbifield.structures.elements import SYMBOLS, parse_elements
from orbifield.structures.tables.headers import fold, resolve_key, split_unit

TASKS = ("regression", "classification")
MAX_CLASSES = 250
MAX_VALUE = 1e30  # trees and networks hold single precision


@dataclass
class Target:
    """What a model predicts: a number with its unit, or one of some classes."""

    name: str
    per_site: bool
    classes: list[str]  # empty for regression
    elements: list[int]  # the atomic numbers of the sites that count; empty for all
    absolute: bool
    unit: str
    title: str = field(default="", compare=False)  # a bundled model's quantity, in words

    @property
    def label(self) -> str:
        """The name with its unit, for an axis or a heading."""
        name = self.title or (f"absolute {self.name}" if self.absolute else self.name)
        return f"{name} ({self.unit})" if self.unit else name

    def as_labels(self, y: np.ndarray) -> np.ndarray:
        """Values as they are, and class numbers as the classes' names."""
        return np.array(self.classes, object)[y.astype(np.int64)] if self.classes else y

    def covers(self, structures: Structures) -> np.ndarray:
        """Which structures, or for a site target which sites, the target is about."""
        if not self.per_site:
            return np.ones(len(structures), bool)
        return is_among(structures.numbers, self.elements) | (not self.elements)


def is_among(numbers: np.ndarray, elements: Iterable[int]) -> np.ndarray:
    """`np.isin` for atomic numbers, without its fixed cost."""
    chosen = np.zeros(len(SYMBOLS), bool)
    chosen[list(elements)] = True
    return chosen[numbers]


def find_target(
    structures: Structures,
    name: str,
    *,
    task: str | None = None,
    elements: str | Iterable[str | int] | None = None,
    absolute: bool = False,
    unit: str = "",
) -> tuple[Target, np.ndarray]:
    """The target, and its value or class number for each structure or site; NaN where none."""
    if task is not None:
        check_choice("task", task, TASKS)
    key = find_key(structures, name, "target", [*structures.info, *structures.arrays])
    per_site = key not in structures.info
    bare_name, key_unit = split_unit(key)  # `Tc` finds `Tc (K)`, whose unit is then kept
    name, unit = (bare_name, unit or key_unit) if fold(name) == fold(bare_name) else (key, unit)
    if elements and not per_site:
        raise OrbifieldError(f"elements pick sites, but {name!r} has one value a structure")
    target = Target(name, per_site, [], parse_elements(elements or []), absolute, unit)
    values = (structures.arrays if per_site else structures.info)[key]
    owners = structures.owners if per_site else np.arange(len(structures))
    if values.dtype == object and values.ndim == 1:
        rows = [f"structure {id_!r}" for id_ in structures.ids[owners]]
        values = interpret_column(values, name, rows, as_classes=task == "classification")
    if values.dtype != object:
        values = _magnitudes(values, target)
        if (infinite := np.unique(owners[np.abs(values) > MAX_VALUE])).size:
            raise StructureError(
                structures.failures(
                    dict.fromkeys(infinite, f"its {name} is infinite, or past {MAX_VALUE:g}")
                )
            )
    elif task == "regression" or absolute or values.ndim > 1:
        raise OrbifieldError(f"{name!r} holds text, such as {values.flat[0]!r}, and not numbers")
    known = target.covers(structures) & is_known(values)
    if not known.any():
        where = "site of those elements" if target.elements else "site" if per_site else "structure"
        raise OrbifieldError(f"no {where} has a value for {name!r}")
    is_flag = values.dtype != object and set(np.unique(values[known])) == {0, 1}
    y = np.full(len(values), np.nan)
    if values.dtype == object or task == "classification" or (is_flag and task is None):
        target.classes, y[known] = _number_classes(values[known], name)
    else:
        y[known] = values[known]
    return target, y


def pick_target(targets: list[Target], name: str) -> int:
    """Which of a model's or an evaluation's targets `name` means."""
    names, labels = [each.name for each in targets], [each.label for each in targets]
    for keys in (names, labels):
        if found := resolve_key(name, keys):
            return keys.index(found.key)
    raise OrbifieldError(f"there is no target {name!r} here, only {', '.join(labels)}")


def find_key(structures: Structures, name: str, role: str, keys: list[str]) -> str:
    """The key that `name` means, as `resolve_key` finds it, or an error that lists the keys."""
    if found := resolve_key(name, keys):
        return found.key
    close = get_close_matches(name, keys, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    if keys and structures.is_formula.all():
        table = structures.sources[0] or "the table"
        raise OrbifieldError(
            f"{table} has no column {name!r} to be the {role}.{guess} "
            f"Beside the formulas it has: {', '.join(keys)}"
        )
    cause = f"it has no {role} {name!r}, nor has any other structure.{guess}"
    hint = "give a table of labels with --labels (in Python, attach_labels)"
    cause += f" The keys are: {', '.join(keys)}" if keys else f" They have no keys: {hint}"
    raise OrbifieldError(str(structures.failures({0: cause})[0]))


def _magnitudes(values: np.ndarray, target: Target) -> np.ndarray:
    if values.ndim == 1 or values.shape[1:] == (1,):
        return np.abs(values.ravel()) if target.absolute else values.ravel()
    if not target.absolute:
        raise OrbifieldError(
            f"{target.name!r} has a vector on each site: learn its length with --absolute "
            "(in Python, absolute=True)"
        )
    return np.linalg.norm(values.reshape(len(values), -1), axis=1)


def _number_classes(values: np.ndarray, name: str) -> tuple[list[str], np.ndarray]:
    classes, numbers = np.unique(
        values.astype(str) if values.dtype == object else values, return_inverse=True
    )
    names = [c if isinstance(c, str) else f"{c:.12g}" for c in classes.tolist()]
    if len(names) < 2:
        raise OrbifieldError(
            f"{name!r} has only the class {names[0]!r}, so there is nothing to learn"
        )
    if len(names) > MAX_CLASSES or len(names) == len(values):
        raise OrbifieldError(
            f"{name!r} has {len(names):,} classes in {len(values):,} rows, such as {names[0]!r}. "
            f"A class needs several rows, and the limit is {MAX_CLASSES} classes"
        )
    return names, numbers
