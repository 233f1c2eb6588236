"""Write what a source streams, and count it on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orbifield._files import PathLike
from orbifield.structures import Structures, write
from orbifield.structures.batch import is_known


class Saved(NamedTuple):
    """`keys` and `arrays` say how many structures have each per-structure and per-site value."""

    n_structures: int
    keys: dict[str, int]
    arrays: dict[str, int]


def save(batches: Iterable[Structures], path: PathLike) -> Saved:
    """Write batches as they come. `path` appears only once the last has."""
    sizes: list[int] = []
    keys: Counter[str] = Counter()
    arrays: Counter[str] = Counter()

    def counted() -> Iterator[Structures]:
        for batch in batches:
            sizes.append(len(batch))
            for name, values in batch.info.items():
                keys[name] += int(is_known(values).sum())
            for name in batch.arrays:
                arrays[name] += int(batch.has_values(name).sum())
            yield batch

    write(counted(), path)
    return Saved(sum(sizes), dict(keys), dict(arrays))
