"""The conjugate of a convex function, and its domain, from values of the function alone.

`f` maps a vector of predictions to the vector of their losses, so all examples are done at once.
"""

from collections.abc import Callable

import numpy as np

from unimkl.arrays import Array

Function = Callable[[Array], Array]

_OCTAVES = 2.0 ** np.arange(-64, 121, 4)
_GRID = np.concatenate([-_OCTAVES[::-1], [0.0], _OCTAVES])
_DISTANCES = (2.0**80, 2.0**120)  # a slope that grows by more than `_SETTLED` between is unbounded
_SETTLED = 1e-6
_SECTIONS = 80  # enough to shrink a bracket to rounding error
_GOLDEN = (3 - 5**0.5) / 2


@np.errstate(all="ignore")
def slopes(f: Function, n: int) -> tuple[Array, Array]:
    """The limits of f's slope at −∞ and +∞."""

    def limit(sign: float) -> Array:
        near, far = (
            (f(np.full(n, 2 * sign * t)) - f(np.full(n, sign * t))) / t for t in _DISTANCES
        )
        settled = np.isfinite(far) & ((far <= 0) | (far - near <= _SETTLED * far))
        return sign * np.where(settled, far, np.inf)

    return limit(-1.0), limit(1.0)


def conjugate(f: Function, z: Array) -> Array:
    """sup_t zt − f(t)."""
    # At an end of the domain zt and f(t) cancel, and far enough out only rounding error is left.
    # A toll on |t| of that error's size keeps the search from going there.
    ends = np.nan_to_num(slopes(f, len(z)), posinf=0.0, neginf=0.0)
    toll = 4 * np.finfo(float).eps * (np.abs(z) + np.abs(ends).sum(axis=0))
    t = argmax(lambda t: z * t - f(t) - toll * np.abs(t), len(z))
    return z * t - f(t)


@np.errstate(all="ignore")
def argmax(f: Function, n: int) -> Array:
    """The peaks of n concave functions, at any scale: a geometric grid, then golden sections."""
    height, place = np.full(n, -np.inf), np.full(n, len(_OCTAVES))
    for k in range(1, len(_GRID) - 1):
        value = f(np.full(n, _GRID[k]))
        place, height = np.where(value > height, k, place), np.fmax(value, height)
    low, best, high = _GRID[place - 1], _GRID[place], _GRID[place + 1]
    for _ in range(_SECTIONS):
        rightwards = high - best > best - low
        probe = best + _GOLDEN * (np.where(rightwards, high, low) - best)
        value = f(probe)
        better = value > height
        best, other = np.where(better, probe, best), np.where(better, best, probe)
        low, high = np.where(other < best, other, low), np.where(other > best, other, high)
        height = np.fmax(value, height)
    return best
