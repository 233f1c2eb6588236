"""Aims and requirements, from the words that users give. Nothing is evaluated as code."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from orbifield.discover.ranking.facts import FACTS, fraction_of
from orbifield.discover.ranking.quantities import (
    ModelLike,
    Quantities,
    Quantity,
    split_model,
    unknown_model,
)
from orbifield.errors import OrbifieldError
from orbifield.learning.data.inputs import at_values
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.model import Model, Trained
from orbifield.structures import Structures
from orbifield.structures.building import concatenate

Models = ModelLike | Iterable[ModelLike] | None
Required = str | tuple[ModelLike, str]

_NUMBER = r"[-+−]?(?:\d+(?:\.\d+|\.(?!\.))?|\.\d+)(?:[eE][-+]?\d+)?"
_AMOUNT = re.compile(rf"\s*({_NUMBER})\s*(.*?)\s*", re.S)
_SIGN = re.compile(r"<=|>=|!=|==|[<>=≤≥≠]")
_LEADING = re.compile(rf"\s*({_NUMBER})\s*(<=|>=|[<>≤≥])", re.S)
_PLAIN = {"≤": "<=", "≥": ">=", "≠": "!=", "==": "="}
_MIRROR = str.maketrans("<>", "><")
FORMS = 'Write it in quotes, as "M<0.05", "M>=1", "1<M<2" or "M=CLASS", one to a requirement'


@dataclass(frozen=True)
class Aim:
    """More of a quantity (`sign` 1) or less (-1). For a classifier, it is a class's probability."""

    quantity: Quantity
    sign: int
    word: str = ""  # for a class, or for several
    classes: tuple[str, ...] = ()

    @property
    def column(self) -> str:
        return f"{self.quantity.name}_p_{self.word}" if self.classes else self.quantity.name

    def values(self, answer: Answer) -> np.ndarray:
        value = answer.prediction.value
        return (
            value[:, np.isin(self.quantity.classes, self.classes)].sum(1) if self.classes else value
        )

    def __str__(self) -> str:
        return f"{'high' if self.sign > 0 else 'low'} {self.column}"


@dataclass(frozen=True)
class Requirement:
    """A range of a number, or the classes that are allowed."""

    quantity: Quantity
    low: float = -np.inf
    high: float = np.inf
    allows_low: bool = True
    allows_high: bool = True
    classes: tuple[str, ...] = ()
    label: str = ""  # in place of the usual wording

    def __str__(self) -> str:
        if self.label:
            return self.label
        name, low, high = self.quantity.name, f"{self.low:.12g}", f"{self.high:.12g}"
        if self.quantity.classes:
            return f"{name} = {' or '.join(self.classes)}"
        if self.high == np.inf:
            return f"{name} {'>≥'[self.allows_low]} {low}"
        start = f"{low} {'<≤'[self.allows_low]} " * (self.low > -np.inf)
        return f"{start}{name} {'<≤'[self.allows_high]} {high}"

    def __and__(self, other: "Requirement") -> "Requirement":
        low, is_open = max((self.low, not self.allows_low), (other.low, not other.allows_low))
        high, allows_high = min((self.high, self.allows_high), (other.high, other.allows_high))
        classes = tuple(name for name in self.classes if name in other.classes)
        return Requirement(self.quantity, low, high, not is_open, allows_high, classes)

    @property
    def is_possible(self) -> bool:
        return bool(self.classes) if self.quantity.classes else self.is_range

    @property
    def is_range(self) -> bool:
        """A model never gives one exact value, but a fact can."""
        is_exact = self.quantity.model is None and self.allows_low and self.allows_high
        return self.low < self.high or (is_exact and self.low == self.high)

    @property
    def allowed(self) -> np.ndarray:
        """Which of the quantity's classes are allowed."""
        return np.array([name in self.classes for name in self.quantity.classes])

    def is_met(self, answer: Answer) -> np.ndarray:
        """A blank prediction meets nothing."""
        values = answer.prediction.value
        if self.classes:
            return self.allowed[values.argmax(axis=1)] & ~answer.is_blank
        above = values >= self.low if self.allows_low else values > self.low
        return above & (values <= self.high if self.allows_high else values < self.high)


@dataclass
class Criteria:
    """Each quantity has at most one requirement: several are joined."""

    quantities: list[Quantity]
    aims: list[Aim]
    requirements: list[Requirement]
    files: list[str]  # of the models
    inputs: Mapping[str, Any] | None = None  # values to predict at
    reference: Structures | None = None

    @property
    def models(self) -> dict[str, Model]:
        """By the names of their quantities."""
        return {each.name: each.model for each in self.quantities if each.model}

    @property
    def stabilities(self) -> list[str]:
        """The names of the quantities that are a distance to the hull."""
        return [name for name, model in self.models.items() if model.declaration.takes_reference]

    def at_inputs(self, structures: Structures) -> tuple[Structures, np.ndarray]:
        """Each structure once for each combination of those values, and which one each row is."""
        inputs = [each for quantity in self.quantities for each in quantity.inputs]
        return at_values(structures, inputs, self.inputs)


def parse_criteria(
    maximize: Models,
    minimize: Models,
    require: Any,
    reference: Any = None,
    inputs: Mapping[str, Any] | None = None,
    without: str | Iterable[str] | None = None,
) -> Criteria:
    quantities, joined, aims = Quantities(), dict[Quantity, Requirement](), list[Aim]()
    if words := ", ".join(re.findall(r"[^,;\s]+", ",".join(_as_list(without)))):
        quantities.found.append(Quantity("without", fraction_of(words), is_listed=False))
        joined[quantities.found[0]] = Requirement(
            quantities.found[0], high=0, label=f"without {words}"
        )
    for given in _as_list(require):
        new = parse_requirement(given, quantities)
        old = joined.get(new.quantity)
        joined[new.quantity] = old & new if old else new
        if not joined[new.quantity].is_possible:
            raise OrbifieldError(f"nothing can meet both {old} and {new}")
    for sign, models in ((1, maximize), (-1, minimize)):
        for given in _as_list(models):
            aim = _parse_aim(given, sign, quantities)
            if any(aim.column == other.column and aim != other for other in aims):
                raise OrbifieldError(f"{aim.column} cannot be both maximized and minimized")
            aims += [aim] * (aim not in aims)
    if not quantities.found:
        raise OrbifieldError("a screen needs something to maximize, minimize or require")
    if reference is not None:
        reference = quantities.take_reference(reference)
    criteria = Criteria(
        quantities.found, aims, list(joined.values()), list(quantities.files), inputs, reference
    )
    criteria.at_inputs(concatenate([]))  # to refuse a misspelt one
    return criteria


def parse_requirement(given: Required, quantities: Quantities) -> Requirement:
    """From text, or from a model and the rest of the text, as in `(model, "<0.05")`."""
    if isinstance(given, tuple) and len(given) == 2 and _starts_with_sign(given[1]):
        model, rest, leading = given[0], given[1].strip(), None
    elif isinstance(given, str):
        model, rest, leading = _split(given)
    else:
        raise OrbifieldError(
            f'a requirement is text, or a pair such as (model, "<0.05"): {given!r}'
        )
    quantity, word = quantities.find(model)
    try:
        if word:
            quantity.find_classes(word)
            raise OrbifieldError(f'require the class itself, as in "M={word}"')
        found = _condition(quantity, rest)
        found = found & _condition(quantity, leading) if leading else found
        if not found.is_possible:
            raise OrbifieldError("nothing can meet it")
    except OrbifieldError as error:
        text = given if isinstance(given, str) else quantity.name + rest
        raise OrbifieldError(f"the requirement {text!r}: {error}") from None
    return found


def _split(text: str) -> tuple[str, str, str | None]:
    """The model, the condition after it, and the one before it. A path may itself hold signs."""
    if _is_yes_or_no(text):
        return text, "=yes", None
    starts: list[tuple[str, str | None]] = [(text, None)]
    if leading := _LEADING.match(text):
        sign = _PLAIN.get(leading[2], leading[2]).translate(_MIRROR)
        starts.append((text[leading.end() :], sign + leading[1]))
    for rest, before in starts:
        for end in (found.start() for found in _SIGN.finditer(rest)):
            if split_model(rest[:end]):
                return rest[:end], rest[end:], before
        if split_model(rest) and before:
            return rest, before, None
    rest, before = starts[-1]
    if (signs := list(_SIGN.finditer(rest))) and rest[: signs[0].start()].strip():
        raise unknown_model(rest[: signs[0].start()])
    if before and not signs:
        raise unknown_model(rest)
    raise OrbifieldError(f"the requirement {text!r} compares no model with a value. {FORMS}")


def _condition(quantity: Quantity, text: str) -> Requirement:
    """From a sign and what follows it."""
    found = _SIGN.match(text)
    assert found
    sign, value = _PLAIN.get(found[0], found[0]), text[found.end() :].strip()
    if quantity.classes:
        if sign not in ("=", "!="):
            names = ", ".join(quantity.classes)
            raise OrbifieldError(f"{quantity.name} is one of {names}, so it takes = or !=")
        texts = [value] if value in quantity.classes else value.split(",")
        named = {name for text in texts for name in quantity.find_classes(text)}
        allowed = (name for name in quantity.classes if (name in named) == (sign == "="))
        is_alias = len(texts) < len(named) and sign == "="
        label = f"{quantity.name} = {value}" if is_alias else ""
        return Requirement(quantity, classes=tuple(allowed), label=label)
    if sign == "=" and ".." in value:
        low, high = (_amount(quantity, end) for end in value.split("..", 1))
        return Requirement(quantity, low, high)
    if sign == "=" and quantity.model is None:
        return Requirement(quantity, _amount(quantity, value), _amount(quantity, value))
    if sign in ("=", "!="):
        raise OrbifieldError(
            f"{quantity.name} is a number, so it takes a limit or a range. {FORMS}"
        )
    if sign[0] == "<":
        return Requirement(quantity, high=_amount(quantity, value), allows_high=sign == "<=")
    return Requirement(quantity, low=_amount(quantity, value), allows_low=sign == ">=")


def _amount(quantity: Quantity, text: str) -> float:
    """A number, which the model's own unit may follow."""
    found = _AMOUNT.fullmatch(text)
    value = float(found[1].replace("−", "-")) if found else np.nan
    if found and found[2] in ("", quantity.unit) and np.isfinite(value):
        return value
    if found and re.fullmatch(r",\d+.*", found[2]):
        raise OrbifieldError("write the number with a decimal point, and no comma")
    unit = f" in {quantity.unit}" * bool(quantity.unit)
    raise OrbifieldError(f"{text.strip()!r} is not a plain number{unit}. {FORMS}")


def _is_yes_or_no(given: Any) -> bool:
    return (
        isinstance(given, str) and given.strip() in FACTS and "yes" in FACTS[given.strip()].classes
    )


def _parse_aim(given: Any, sign: int, quantities: Quantities) -> Aim:
    is_pair = isinstance(given, tuple) and len(given) == 2
    quantity, word = quantities.find(given[0] if is_pair else given)
    word = given[1] if is_pair else word or "yes" * _is_yes_or_no(given)
    if word:
        classes = quantity.find_classes(word)
        return Aim(quantity, sign, word.strip() if classes[1:] else classes[0], classes)
    if quantity.classes:
        first = quantity.classes[0]
        way = f"(model, {first!r})" if isinstance(given, Trained) else f"{given}:{first}"
        raise OrbifieldError(
            f"{quantity.name} is one of {', '.join(quantity.classes)}: aim for the probability "
            f"of one, as in {way}"
        )
    return Aim(quantity, sign)


def _as_list(given: Any) -> list[Any]:
    match given:  # a pair, and not two models
        case (_, str(text)) if _starts_with_sign(text):
            return [tuple(given)]
        case (Model() as model, str(text)) if text in model.target.classes:
            return [tuple(given)]
    is_one = isinstance(given, str | os.PathLike | Trained) or not isinstance(given, Iterable)
    return [] if given is None else [given] if is_one else list(given)


def _starts_with_sign(text: Any) -> bool:
    return isinstance(text, str) and bool(_SIGN.match(text.strip()))
