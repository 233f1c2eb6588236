"""LAPACK's cubic routines on a lower triangle, without the GIL.

`scipy.linalg.lapack` holds the GIL, so folds on threads would wait for each other. ctypes releases
it, and SciPy exports the same routines as C functions.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

_PREFIXES = {"float32": "s", "float64": "d"}
_FLAGS = {"potrf": [b"L"], "potri": [b"L"], "trtri": [b"L", b"N"]}


def apply_lapack(routine: str, matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The result, which overwrites a square `matrix` in Fortran order, and whether it failed."""
    matrix = np.require(matrix, None, ["F", "A", "W"])
    size, info = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    arguments = (*_FLAGS[routine], size, matrix.ctypes.data, size, ctypes.byref(info))
    _function(_PREFIXES[matrix.dtype.name] + routine, len(arguments))(*arguments)
    return matrix, info.value != 0


@cache
def _function(name: str, n_arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
