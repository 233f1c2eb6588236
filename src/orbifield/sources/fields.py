"""Lists of names that users give, and the fields of a reply that they select."""

from collections.abc import Iterable
from typing import Any

from orbifield.errors import OrbifieldError

Names = str | Iterable[str]


def split_names(names: Names) -> list[str]:
    """Distinct names, in order, from `"a,b"`, `["a", "b"]` or a mix of the two."""
    items = [names] if isinstance(names, str) else names
    parts = (part.strip() for item in items for part in str(item).split(","))
    return list(dict.fromkeys(filter(None, parts)))


def top_fields(names: Iterable[str]) -> str:
    """What to ask a server for: `bulk_modulus` for `bulk_modulus.vrh`."""
    return ",".join(dict.fromkeys(name.partition(".")[0] for name in names))


def pick_fields(document: Any, names: Iterable[str]) -> dict[str, Any]:
    """The value of each dotted name, or None where the document has none."""
    picked = {}
    for name in names:
        value = document
        for part in name.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        if isinstance(value, dict) and value:
            parts = ", ".join(f"{name}.{part}" for part in value)
            raise OrbifieldError(f"the property {name!r} has parts; choose from: {parts!r}")
        picked[name] = None if value == {} else value
    return picked
