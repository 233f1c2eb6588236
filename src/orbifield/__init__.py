"""Learn material properties from structures, and explain them in the language of orbitals."""

import ast
from importlib import import_module
from pathlib import Path

__version__ = "0.4.0"

# `__init__.pyi` lists the public names. They load on first use, so that `orbifield --help` does not
# wait for Numba or scikit-learn.
_HOMES = {
    alias.name: line.module
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'orbifield' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
