"""Numba's disk cache, made safe against damaged files and a full disk: either costs a compile."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    """Raises RuntimeError if no cache folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, which takes a sixth of a second."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CheckedFiles(IndexDataCacheFile):
    """Each entry ends in a checksum, as damaged machine code would load and run.

    It also says what it was compiled for, since the index can point to a file that is out of date.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, ((self._version, self._source_stamp, key), data))

    def load(self, key: Any) -> Any:
        purpose, data = super().load(key) or (None, None)
        return data if purpose == (self._version, self._source_stamp, key) else None

    def _dump(self, obj: Any) -> bytes:
        data = super()._dump(obj)
        return data + _checksum(data)

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        return pickle.loads(data) if data[:-4] and data[-4:] == _checksum(data[:-4]) else None

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # a damaged pickle can raise anything
            return {}


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
