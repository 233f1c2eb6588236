"""voro++, through freud: the fastest code that only builds Voronoi cells."""

import contextlib
import os
from collections.abc import Callable, Iterator

import freud
import numpy as np
from ase import Atoms

PEER = "voro++, cells only"


def tessellate(atoms: list[Atoms]) -> Callable[[], None]:
    """Its boxes are upper triangular and centred on 0. The conversion is not timed."""
    freud.parallel.set_num_threads(1)
    systems = []
    for one in atoms:
        box = freud.box.Box.from_matrix(np.linalg.cholesky(one.cell @ one.cell.T).T)
        systems.append((box, box.make_absolute(one.get_scaled_positions())))

    def run() -> None:
        with _silenced():
            for system in systems:
                freud.locality.Voronoi().compute(system)

    return run


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """voro++ reports each buffer that it grows on stderr."""
    kept = os.dup(2)
    os.dup2(_NOWHERE, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


_NOWHERE = os.open(os.devnull, os.O_WRONLY)
