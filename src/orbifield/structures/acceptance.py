"""What reads well, but gives wrong results unless the user accepts it as it is."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from orbifield.errors import OrbifieldError, check_choice
from orbifield.structures.batch import Structures

INCOMPLETE, UNCONVERGED = "incomplete", "unconverged"
MISSING_KEY = "missing_atoms"  # what a cell's own file says that it lacks, as `H:2`

Accept = str | Iterable[str] | None


def parse_accept(accept: Accept) -> tuple[str, ...]:
    """The distinct words of `"incomplete,unconverged"`, or of a list of such."""
    texts = [accept] if isinstance(accept, str) else accept or ()
    words = sorted({word for text in texts for word in str(text).replace(",", " ").split()})
    for word in words:
        check_choice("value of accept", word, (INCOMPLETE, UNCONVERGED))
    return tuple(words)


def how_to_accept(word: str) -> str:
    return f"To use it as it is, give --accept {word} (in Python, read with accept={word!r})"


def refusal(word: str, cause: str) -> OrbifieldError:
    return OrbifieldError(f"{cause}. {how_to_accept(word)}")


def missing_atoms_key(missing: Mapping[str, float]) -> dict[str, str]:
    """The key that marks a cell as incomplete. An amount may be NaN, for unknown."""
    terms = [f"{symbol}:{round(n, 2):g}".replace(":nan", ":?") for symbol, n in missing.items()]
    return {MISSING_KEY: " ".join(terms)} if terms else {}


def missing_atoms(structures: Structures) -> dict[int, str]:
    """What each incomplete structure lacks, by index."""
    values = structures.info.get(MISSING_KEY, ())
    return {index: text for index, text in enumerate(values) if isinstance(text, str) and text}


def find_incomplete(structures: Structures) -> dict[int, str]:
    """Why each incomplete structure cannot be described, by index."""
    if MISSING_KEY not in structures.info:
        return {}
    return {
        index: f"its cell lacks atoms that its file counts but does not place ({text}). "
        + how_to_accept(INCOMPLETE)
        for index, text in missing_atoms(structures).items()
    }


def accept_incomplete(structures: Structures) -> Structures:
    """The same structures, no longer marked as incomplete."""
    if not missing_atoms(structures):
        return structures
    return replace(structures, info={k: v for k, v in structures.info.items() if k != MISSING_KEY})
