"""How SOAP weights an atom by its distance from the centre."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.errors import OrbifieldError, check_choice

FLAT, POLY, POW, EXP = range(4)
FUNCTIONS = {
    None: (FLAT, ()),
    "poly": (POLY, ("r0", "c", "m")),
    "pow": (POW, ("r0", "c", "d", "m")),
    "exp": (EXP, ("r0", "c", "d")),
}
AT_CENTRE = 1e-16  # Å², the squared distance that counts as none


class Weighting(NamedTuple):
    function: int = FLAT
    r0: float = 1.0
    c: float = 1.0
    d: float = 0.0
    m: float = 0.0
    w0: float = -1.0  # negative if the function holds at the centre too
    threshold: float = 0.01

    def natural_cutoff(self) -> float:
        """Where the function ends, or meets the threshold; NaN if it never does."""
        if self.function == POLY:
            return self.r0
        with np.errstate(all="ignore"):
            rest = np.divide(self.c, self.threshold) - self.d
            x = rest ** np.divide(1, self.m) if self.function == POW else np.log(rest)
        return float(self.r0 * x) if rest > 0 else math.nan


def parse_weighting(options: Any) -> Weighting:
    if options is None:
        return Weighting()
    if not isinstance(options, Mapping):
        raise OrbifieldError(f"weighting must be a dictionary or None, not {options!r}")
    given = {key: value for key, value in options.items() if value is not None}
    name = given.pop("function", None)
    check_choice("weighting function", name, list(FUNCTIONS))
    function, needed = FUNCTIONS[name]
    for key in (*given, *needed):
        check_choice("key of weighting", key, Weighting._fields[1:] if name else ["w0"])
        value = given.get(key)
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise OrbifieldError(f"weighting needs {key!r} as a number from 0 up, not {value!r}")
    weighting = Weighting(function, **{key: float(value) for key, value in given.items()})
    if weighting.r0 == 0:
        raise OrbifieldError("weighting needs 'r0' above 0")
    if function == POW and weighting.d == 0 and weighting.w0 < 0:
        raise OrbifieldError("weighting 'pow' with d=0 is infinite at the centre: give 'w0'")
    return weighting


@kernel(inline=True)
def weigh(weighting: Weighting, squared: float) -> float:
    """The weight of an atom at a squared distance."""
    function, r0, c, d, m, w0, _ = weighting
    if squared <= AT_CENTRE and w0 >= 0:
        return w0
    x = math.sqrt(squared) / r0
    if function == POLY:
        return c * ((1 - x) ** 2 * (1 + 2 * x)) ** m if x <= 1 else 0.0
    if function == POW:
        return c / (d + x**m)
    return c / (d + math.exp(-x)) if function == EXP else 1.0
