"""What a screen predicts, and how users name it: `stability`, `tc.orbi` or `te.orbi:ZT`."""

import os
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError
from orbifield.learning.data.targets import pick_target
from orbifield.learning.model.answer import Answer
from orbifield.learning.model.model import Model, Trained
from orbifield.properties.catalogue import BUNDLED, load

ModelLike = Trained | PathLike
Answers = dict[str, Answer]  # by the name of each quantity
OWN_COLUMNS = ("id", "formula", "rank", "front", "chance", "known", "near_copies", "note")
ORIGIN_KEYS = ("parent", "change")  # as `substitute` writes them


@dataclass(eq=False)
class Quantity:
    """One target of one model. `name` heads its column."""

    name: str
    model: Model

    @property
    def classes(self) -> list[str]:
        return self.model.target.classes

    @property
    def unit(self) -> str:
        return self.model.target.unit

    def column(self, key: str) -> str:
        """What a column of the model's own table is called in the screen's."""
        is_own = key in ("low", "high", "note") or key.removeprefix("p_") in self.classes
        return self.name if key == "prediction" else f"{self.name}_{key}" if is_own else key

    def find_class(self, text: str) -> str:
        for spell in (str, str.casefold):
            found = [name for name in self.classes if spell(name) == spell(text.strip())]
            if len(found) == 1:
                return found[0]
        if not self.classes:
            raise OrbifieldError(f"{self.name} is a number, and has no class or target {text!r}")
        raise OrbifieldError(f"{self.name} has no class {text!r}, only {', '.join(self.classes)}")


@dataclass
class Quantities:
    """Loads each model once, however it is named, and gives each quantity a name of its own."""

    found: list[Quantity] = field(default_factory=list)
    files: dict[str, Trained] = field(default_factory=dict)

    def find(self, given: ModelLike) -> tuple[Quantity, str]:
        """The quantity of `MODEL[:TARGET][:CLASS]`, and the class if it has one."""
        if isinstance(given, Trained):
            return self._pick(given, "", "")
        if not isinstance(given, str | os.PathLike):
            raise OrbifieldError(f"a model, its file or its name is needed, not {given!r:.60}")
        if (split := split_model(os.fspath(given))) is None:
            raise unknown_model(os.fspath(given))
        source, rest = split
        key = source if source in BUNDLED else os.path.realpath(source)
        if key not in self.files:
            self.files[key] = load(source)
        return self._pick(self.files[key], Path(source).stem, rest)

    def _pick(self, trained: Trained, stem: str, rest: str) -> tuple[Quantity, str]:
        models, targets = trained.models, [each.target for each in trained.models]
        if len(models) == 1:
            index, rest = (
                0,
                "" if rest == targets[0].name else rest.removeprefix(f"{targets[0].name}:"),
            )
        elif not rest:
            way = f"{stem}.orbi:{targets[0].name}" if stem else f"model[{targets[0].name!r}]"
            names = ", ".join(target.name for target in targets)
            raise OrbifieldError(f"the model has the targets {names}: name one, as in {way}")
        else:
            is_whole = any(rest in (target.name, target.label) for target in targets)
            name, _, rest = (rest, "", "") if is_whole else rest.partition(":")
            index, stem = pick_target(targets, name), ""
        quantity = self._add(models[index], stem or models[index].name or targets[index].name)
        return quantity, rest and quantity.find_class(rest)

    def _add(self, model: Model, name: str) -> Quantity:
        if model.target.per_site:
            raise OrbifieldError(
                f"{name} has a value for each site, and a screen needs one for each "
                "structure, such as magnetization"
            )
        for quantity in self.found:
            if quantity.model is model:
                return quantity
        taken = [*OWN_COLUMNS, *ORIGIN_KEYS, *(each.column for each in model.inputs)]
        for other in self.found:
            taken += map(other.column, ("prediction", "low", "high", "note"))
        unique, count = name, 1
        while any(unique + end in taken for end in ("", "_low", "_high", "_note")):
            unique = f"{name}_{(count := count + 1)}"
        self.found.append(Quantity(unique, model))
        return self.found[-1]

    def take_reference(self, reference: Any) -> None:
        takers = [each for each in self.found if each.model.declaration.takes_reference]
        if not takers:
            raise OrbifieldError("a reference is for the model stability, which this does not use")
        for quantity in takers:
            quantity.model = quantity.model.with_reference(reference)


def split_model(text: str) -> tuple[str, str] | None:
    """The longest start that names a model, and what follows its colon. A path may hold colons."""
    if "\0" in text:  # no path has one, and `expanduser` would raise
        return None
    for end in (len(text), *(i for i in reversed(range(len(text))) if text[i] == ":")):
        for source in (text[:end], text[:end].strip(), os.path.expanduser(text[:end].strip())):
            if source in BUNDLED or os.path.isfile(source):
                return source, text[end + 1 :].strip()
    return None


def unknown_model(text: str) -> OrbifieldError:
    name = text.strip()
    close = get_close_matches(name.lower(), BUNDLED, n=1)
    for about in BUNDLED.values():
        if any(extra.name == name for extra in about.extras):
            return OrbifieldError(
                f"{name} is a column of the model {about.name}. Give that model, as in "
                f'"{about.name}<0": the list shows its columns, and the chance of meeting the limit'
            )
    close = [f"{name}.orbi"] if os.path.isfile(f"{name}.orbi") else close
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return OrbifieldError(
        f"{name!r} is no model file and no bundled model.{hint} "
        f"The bundled models are {', '.join(BUNDLED)}"
    )
