"""The one decorator that compiles every kernel."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import isfunction, unwrap
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from orbifield._compiler import KernelCompiler, ignore_constants
from orbifield._kernel_cache import KernelCache

# Lets sums vectorise and fuse. It keeps NaN and infinity meaningful, unlike `fastmath=True`.
REORDER = frozenset({"reassoc", "contract", "nsz", "arcp"})


def kernel(
    function: Callable[..., Any] | None = None,
    *,
    fastmath: frozenset[str] = frozenset({"contract"}),
    inline: bool = False,
    allocates: bool = False,
) -> Any:
    """Compile on first call, without the GIL, and cache on disk where a folder is writable.

    Unless it `allocates` (creates or returns arrays), a kernel counts no references. Those counts
    are atomic, and in a tight loop that passes arrays around they cost more than the arithmetic.
    Only other kernels may call an `inline` one: to leave out its wrapper saves compiling.
    """
    if function is None:
        return lambda function: kernel(
            function, fastmath=fastmath, inline=inline, allocates=allocates
        )
    # Numba names cache files after __qualname__ and watches only the function's own file.
    function.__qualname__ += f"_{_imports_checksum(function):08x}"
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": set(fastmath),
        "_nrt": allocates,
        "error_model": "numpy",
        "forceinline": inline,
        "no_cpython_wrapper": inline,
        "no_cfunc_wrapper": True,
        "pipeline_class": KernelCompiler,
    }
    compiled = numba.njit(**options)(function)
    if compiled is not function:  # with the JIT off, nothing is compiled
        ignore_constants(compiled)
    with suppress(RuntimeError):  # a read-only install with no writable home
        compiled._cache = KernelCache(function)
    return compiled


def _imports_checksum(function: Callable[..., Any]) -> int:
    """Changes when this file does, or any other file whose functions `function` could call."""
    checksum = _file_checksum(__file__)
    for value in list(function.__globals__.values()):
        # Plain functions count too: `simd` compiles some, and others come with constants.
        callee: Any = unwrap(value) if callable(value) else None
        is_ours = isfunction(callee) and callee.__module__.startswith("orbifield.")
        if is_ours and callee.__module__ != function.__module__:
            stamp = f"{callee.__qualname__}{_file_checksum(callee.__code__.co_filename)}"
            checksum = zlib.crc32(stamp.encode(), checksum)
    return checksum


@cache
def _file_checksum(path: str) -> int:
    return zlib.crc32(Path(path).read_bytes())


class _CompileNotice(event.Listener):
    """Logs once that a wait is coming. Kernels that load from the cache do not trigger it."""

    given = False

    def on_start(self, compiling: event.Event) -> None:
        module = compiling.data["dispatcher"].py_func.__module__ or ""
        if not self.given and module.startswith("orbifield."):
            self.given = True
            logging.getLogger("orbifield").info(
                "Compiling kernels for this machine. Each is compiled only once."
            )

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
