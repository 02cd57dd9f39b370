"""How coarsely a Gram matrix was rounded, as its entries show."""

import numpy as np

from unimkl.arrays import EPSILON, Array
from unimkl.runtime import compiled

SINGLE = float(np.finfo(np.float32).eps)

# A step above this share of the diagonal is more likely exact, as in counts, than rounded ...
_FINE = 2e-4
_ROUND_DECIMALS = 3  # ... unless it is at least the third decimal, or the third significant digit.
_LAST_PLACES = 4  # by which reading or rescaling a rounded double may have moved it
_MOST_DIGITS = 9  # finer steps vanish beside the allowance for single precision
_SINGLE_BITS, _HALF_BITS = 24, 11
_FINEST_LATTICE = 1e-6  # of the largest entry; below it Euclid's algorithm finds only noise
_EUCLID_STEPS = 40
_EUCLID_ERROR = 0.01  # of the finest step; a larger remainder is no rounding error
_DISCERNIBLE = 20  # times the entries' own error, below which every entry is a multiple of a step


@compiled
def last_digits(entries: Array, sizes: Array) -> Array:
    """The step to which each row of entries was rounded, or 0. Zeros among them are ignored.

    It recognises decimals, significant digits, single and half precision, and decimals that were
    rescaled afterwards. `sizes` are the kernels' mean diagonal entries.
    """
    steps = np.zeros(len(entries))
    for m in range(len(entries)):
        values = entries[m]
        top = 0.0
        for value in values:
            top = max(top, abs(value))
        if top > 0:
            steps[m] = _last_digit(values, top, sizes[m])
    return steps


@compiled
def _last_digit(values: Array, top: float, size: float) -> float:
    single = _has_digits(values, 2.0, _SINGLE_BITS, 0.0)
    slack = SINGLE if single else _LAST_PLACES * EPSILON
    coarsest = 0.0
    for decimals in range(_MOST_DIGITS + 1):
        step = 10.0**-decimals
        if step > _DISCERNIBLE * slack * top and _are_multiples(values, step, slack):
            if decimals < _ROUND_DECIMALS and step > _FINE * size:
                return 0.0
            coarsest = step
            break
    for digits in range(_ROUND_DECIMALS, _MOST_DIGITS):
        if 10.0**-digits > 2 * slack and _has_digits(values, 10.0, digits, slack):
            coarsest = max(coarsest, _step_of(top, 10.0, digits))
            break
    if single:
        bits = _HALF_BITS if _has_digits(values, 2.0, _HALF_BITS, 0.0) else _SINGLE_BITS
        return max(coarsest, _step_of(max(top, size / 2), 2.0, bits))
    step = _common_step(values, _FINEST_LATTICE * top)
    return max(coarsest, step if step <= _FINE * size else 0.0)


@compiled
def _step_of(value: float, base: float, digits: int) -> float:
    """The unit of the last of this many significant digits."""
    return base ** (np.floor(np.log(abs(value)) / np.log(base)) + 1 - digits)


@compiled
def _is_multiple(value: float, step: float, slack: float) -> bool:
    return abs(value - step * np.rint(value / step)) <= slack * abs(value)


@compiled
def _are_multiples(values: Array, step: float, slack: float) -> bool:
    for value in values:  # noqa: SIM110 (numba compiles no generators)
        if not _is_multiple(value, step, slack):
            return False
    return True


@compiled
def _has_digits(values: Array, base: float, digits: int, slack: float) -> bool:
    for value in values:
        if value != 0 and not _is_multiple(value, _step_of(value, base, digits), slack):
            return False
    return True


@compiled
def _common_step(values: Array, finest: float) -> float:
    """The largest step of which all values are multiples, or 0 if it is below `finest`."""
    step = 0.0
    for value in values:
        if value == 0:
            continue
        large, small = abs(value), step
        for _ in range(_EUCLID_STEPS):
            if small < finest / 2:
                break
            large, small = small, abs(large - small * np.rint(large / small))
        if small > _EUCLID_ERROR * finest:
            return 0.0
        step = abs(value) / np.rint(abs(value) / large)  # sheds the error that has built up
    return step
