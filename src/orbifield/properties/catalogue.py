"""The list of the bundled models, and `load`."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

from orbifield._files import PathLike
from orbifield.errors import OrbifieldError
from orbifield.learning.bundled import bundled_path
from orbifield.learning.data.targets import pick_target
from orbifield.learning.model.answer import P_STRUCTURE, STRUCTURE
from orbifield.learning.model.declaration import Declaration
from orbifield.learning.model.file import read_model
from orbifield.learning.model.model import Model, Trained
from orbifield.properties.crystals.declarations import DECLARATIONS as CRYSTALS
from orbifield.properties.magnetism.declarations import DECLARATIONS as MAGNETISM
from orbifield.properties.stored import stored_model
from orbifield.properties.structure_types.likely_cells import find_likely_cells

GROUPS = {"crystals": CRYSTALS, "magnetism": MAGNETISM}
BUNDLED: dict[str, Declaration] = {each.name: each for group in GROUPS.values() for each in group}


def load(model: PathLike) -> Model | Any:
    """Read a model file, or a bundled model by its name. Loading runs no code from the file.

    The file of several targets gives a `ModelSet`.
    """
    if isinstance(model, str) and model in BUNDLED:
        return declare(deepcopy(stored_model(model)))
    found = read_model(bundled_path(model))
    if not isinstance(found, Trained):
        raise OrbifieldError(f"{model}: the model file is damaged: it holds no model")
    if isinstance(found, Model):
        return declare(found)
    found.models = list(map(declare, found.models))
    return found


def declare(model: Model) -> Model:
    """With the declaration of the bundled model of its name, if there is one."""
    if (declaration := BUNDLED.get(model.name)) is None:
        return model
    if declaration.earlier and declaration.earlier[0](model):
        declaration = declaration.earlier[1]
    if declaration.needs_crystal:
        extras = (*declaration.extras, STRUCTURE, P_STRUCTURE)
        declaration = replace(declaration, extras=extras, find_cells=find_likely_cells)
    target = replace(model.target, title=declaration.title)
    return replace(model, declaration=declaration, target=target)


def as_trained(model: Trained | PathLike) -> Trained:
    return model if isinstance(model, Trained) else load(model)


def as_model(model: Trained | PathLike, target: str | None = None) -> Model:
    """The model of one target. `target` picks among several."""
    models = as_trained(model).models
    if len(models) > 1 and target is None:
        names = ", ".join(each.target.name for each in models)
        raise OrbifieldError(f"this takes the model of one target, but that one has: {names}")
    if target is None or len(models) == 1:
        return models[0]
    return models[pick_target([each.target for each in models], target)]
