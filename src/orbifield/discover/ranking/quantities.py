"""What a screen asks of candidates, and how users name it: `stability`, `te.orbi:ZT` or `price`."""

import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from orbifield._files import PathLike
from orbifield.discover.ranking.facts import FACTS, FRACTION, Fact, find_fact
from orbifield.errors import OrbifieldError
from orbifield.learning.data.inputs import Input
from orbifield.learning.data.targets import Target, pick_target
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.model import Model, Trained
from orbifield.learning.model.predictor import blank_answer
from orbifield.properties.catalogue import BUNDLED, load
from orbifield.structures import Structures, as_structures
from orbifield.structures.types import Columns

ModelLike = Trained | PathLike
Answers = dict[str, Answer]  # by the name of each quantity
OWN_COLUMNS = (
    *("id", "formula", "rank", "front", "chance"),
    *("in_training", "observed", "near_copies", "why", "note"),
)
ORIGIN_KEYS = ("parent", "change")  # as `substitute` writes them


@dataclass(eq=False)
class Quantity:
    """One target of one model, or a fact. `name` heads its column."""

    name: str
    source: Model | Fact
    is_listed: bool = True  # whether the list has its columns

    @property
    def model(self) -> Model | None:
        return self.source if isinstance(self.source, Model) else None

    @property
    def target(self) -> Target:
        return self.source.target

    @property
    def inputs(self) -> list[Input]:
        return self.model.inputs if self.model else []

    @property
    def needs_crystal(self) -> bool:
        source = self.source
        return (source if isinstance(source, Fact) else source.declaration).needs_crystal

    @property
    def classes(self) -> list[str]:
        return self.target.classes

    @property
    def unit(self) -> str:
        return self.target.unit

    def blank(self, n: int) -> Answer:
        source = self.source
        return source.blank(n) if isinstance(source, Fact) else blank_answer(source, n)

    def column(self, key: str) -> str:
        """What a column of the model's own table is called in the screen's."""
        is_own = key in ("low", "high", "note") or key.removeprefix("p_") in self.classes
        extras = self.model.declaration.extras if self.model else ()
        is_own |= any(extra.is_own for extra in extras if extra.name == key)
        return self.name if key == "prediction" else f"{self.name}_{key}" if is_own else key

    def columns(self, answer: Answer) -> Columns:
        """As the list has them. A fact has only its value, and any structure that it assumed."""
        columns, of_facts = answer.columns(self.target), {"prediction", *answer.extras}
        keys = columns.keys() - {"confidence", "next_best"} if self.model else of_facts
        return {self.column(key): values for key, values in columns.items() if key in keys}

    def find_classes(self, text: str) -> tuple[str, ...]:
        """The class that a word means, or the several that it stands for."""
        aliases = self.source.aliases if isinstance(self.source, Fact) else {}
        for spell in (str, str.casefold):
            found = [name for name in self.classes if spell(name) == spell(text.strip())]
            if len(found) == 1:
                return (found[0],)
        if (word := text.strip().casefold()) in aliases:
            return aliases[word]
        if not self.classes:
            raise OrbifieldError(f"{self.name} is a number, and has no class or target {text!r}")
        names = ", ".join([*self.classes, *(word for word, own in aliases.items() if own[1:])])
        raise OrbifieldError(f"{self.name} has no class {text!r}, only {names}")


@dataclass
class Quantities:
    """Loads each model once, however it is named, and gives each quantity a name of its own."""

    found: list[Quantity] = field(default_factory=list)
    files: dict[str, Trained] = field(default_factory=dict)

    def find(self, given: ModelLike) -> tuple[Quantity, str]:
        """The quantity of `MODEL[:TARGET][:CLASS]`, and the word for a class if it has one."""
        if isinstance(given, Trained):
            return self._pick(given, "", "")
        if not isinstance(given, str | os.PathLike):
            raise OrbifieldError(f"a model, its file or its name is needed, not {given!r:.60}")
        if (split := split_model(os.fspath(given))) is None:
            raise unknown_model(os.fspath(given))
        source, rest = split
        if not os.path.isfile(source) and (fact := find_fact(source)):
            known = (q for q in self.found if q.model is None and q.source.name == fact.name)
            return next(known, None) or self._add(fact, fact.name), rest
        key = source if source in BUNDLED else os.path.realpath(source)
        if key not in self.files:
            self.files[key] = load(source)
        return self._pick(self.files[key], Path(source).stem, rest)

    def _pick(self, trained: Trained, stem: str, rest: str) -> tuple[Quantity, str]:
        models, targets = trained.models, [each.target for each in trained.models]
        if len(models) == 1:
            index, name = 0, targets[0].name
            rest = "" if rest == name else rest.removeprefix(f"{name}:")
        elif not rest:
            way = f"{stem}.orbi:{targets[0].name}" if stem else f"model[{targets[0].name!r}]"
            names = ", ".join(target.name for target in targets)
            raise OrbifieldError(f"the model has the targets {names}: name one, as in {way}")
        else:
            is_whole = any(rest in (target.name, target.label) for target in targets)
            name, _, rest = (rest, "", "") if is_whole else rest.partition(":")
            index, stem = pick_target(targets, name), ""
        return self._add(models[index], stem or models[index].name or targets[index].name), rest

    def _add(self, source: Model | Fact, name: str) -> Quantity:
        if source.target.per_site:
            raise OrbifieldError(
                f"{name} has a value for each site, and a screen needs one for each "
                "structure, such as magnetization"
            )
        for quantity in self.found:
            if quantity.source is source:
                return quantity
        quantity, count = Quantity(name, source), 1
        taken = [*OWN_COLUMNS, *ORIGIN_KEYS, *(each.column for each in quantity.inputs)]
        for other in self.found:
            taken += map(other.column, ("prediction", "low", "high", "note"))
        while any(quantity.name + end in taken for end in ("", "_low", "_high", "_note")):
            quantity.name = f"{name}_{(count := count + 1)}"
        self.found.append(quantity)
        return quantity

    def take_reference(self, reference: Any) -> Structures:
        """Give it to the models that take one, and return it as it was read."""
        takers = [
            (q, q.model) for q in self.found if q.model and q.model.declaration.takes_reference
        ]
        if not takers:
            raise OrbifieldError("a reference is for the model stability, which this does not use")
        rows = as_structures(reference)
        for quantity, model in takers:
            quantity.source = model.with_reference(rows)
        return rows


def split_model(text: str) -> tuple[str, str] | None:
    """The longest start that names a model or a fact, and what follows its colon.

    A path may hold colons.
    """
    if "\0" in text:  # no path has one, and `expanduser` would raise
        return None
    for end in (len(text), *(i for i in reversed(range(len(text))) if text[i] == ":")):
        for source in (text[:end], text[:end].strip(), os.path.expanduser(text[:end].strip())):
            is_fact = source in FACTS or source.startswith(FRACTION)
            if source in BUNDLED or is_fact or os.path.isfile(source):
                return source, text[end + 1 :].strip()
    return None


def unknown_model(text: str) -> OrbifieldError:
    name = text.strip()
    for about in BUNDLED.values():
        if any(extra.name == name for extra in about.extras):
            return OrbifieldError(
                f"{name} is a column of the model {about.name}. Give that model, as in "
                f'"{about.name}<0": the list shows its columns, and the chance of meeting the limit'
            )
    facts = [*FACTS, f"{FRACTION}Co"]
    close = get_close_matches(name.lower(), [*BUNDLED, *facts], n=1)
    close = [f"{name}.orbi"] if os.path.isfile(f"{name}.orbi") else close
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return OrbifieldError(
        f"{name!r} is no model file and no bundled model.{hint} "
        f"The bundled models are {', '.join(BUNDLED)}. Also known: {', '.join(facts)}"
    )
