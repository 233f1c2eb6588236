"""The bundled models as their files hold them. `catalogue` gives them their declarations."""

from functools import cache

from orbifield.learning.bundled import bundled_path
from orbifield.learning.model.file import read_model
from orbifield.learning.model.model import Model

_read_once = cache(read_model)  # several models may come from one file


def stored_model(name: str) -> Model:
    """All callers get the same object, and must not change it."""
    return next(each for each in _read_once(bundled_path(name)).models if each.name == name)
