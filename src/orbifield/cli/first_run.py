"""The first run compiles on two cores. Numba compiles one kernel at a time in a process.

So a second process predicts for a small crystal, while the command is busy with the kernels that
read its input or find structures. The command then finds most of the rest in the disk cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from orbifield._threads import count_threads

HELPER = """
import ase, orbifield
crystal = ase.Atoms("Fe", cell=[2.5, 2.5, 2.5], pbc=True)
orbifield.load("formation-energy").predict(crystal)
"""


@contextmanager
def compiling_ahead(n_jobs: int | None) -> Iterator[None]:
    """Start the second process if a kernel is compiled, and stop it with the command."""
    starter = _Starter(count_threads(n_jobs) > 1)
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.helper:
            starter.helper.kill()
            starter.helper.wait()


class _Starter(event.Listener):
    def __init__(self, has_free_core: bool) -> None:
        self.has_free_core = has_free_core
        self.helper: subprocess.Popen[bytes] | None = None

    def on_start(self, _: event.Event) -> None:
        if self.has_free_core and not self.helper:
            # Without -P, it would import Python files from the user's working folder.
            command, quiet = [sys.executable, "-P", "-c", HELPER], subprocess.DEVNULL
            self.helper = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)

    def on_end(self, _: event.Event) -> None:
        pass
