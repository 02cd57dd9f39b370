"""Searches for the prediction at which a loss has a given slope, for all examples at once.

They are Newton's method inside a bracket, and bisection on the count of doubles between its ends.
So they reach the last digit at any scale, in a bounded number of steps.
"""

from collections.abc import Callable

import numpy as np

from unimkl.arrays import EPSILON, Array
from unimkl.runtime import compiled_as_written

FAR = 1e150  # stands in for an infinite end of a piece
_HALVINGS = 68  # of a bisection among doubles: one for each bit, and some for rounding
# After so many steps of its own choice, every second step of a search halves the doubles that are
# left. So it always ends.
FREE_STEPS = 20
ROOT_STEPS = FREE_STEPS + 2 * _HALVINGS
_CONVERGED = 1e-10  # a Newton step, relative to the distance from where l″ may be singular
_LONG = 0.1  # likewise
SAME_SLOPE = 8 * EPSILON  # what rounding leaves between equal slopes
# A slope that l only approaches has no witness, and far out zt − l(t) is all rounding. So the
# witness is that of a slope which lies this much further in.
_INSIDE = 64 * EPSILON


def boundary(holds: Callable[[Array], Array], inside: Array, outside: Array) -> tuple[Array, Array]:
    """The neighbouring doubles between which a condition stops holding, for all examples at
    once."""
    inside, outside = inside.copy(), outside.copy()
    for _ in range(_HALVINGS):
        middle = _middles(inside, outside)
        found = holds(middle)
        inside, outside = np.where(found, middle, inside), np.where(found, outside, middle)
    return inside, outside


@compiled_as_written
def _middle(a: float, b: float) -> float:
    """The double that halves the count of those between a and b."""
    total = np.int64(0)
    for end in (a, b):
        half = np.float64(abs(end)).view(np.int64) >> 1
        total += -half if end < 0 else half
    size = np.int64(abs(total)).view(np.float64)
    middle = min(max(-size if total < 0 else size, min(a, b)), max(a, b))
    return middle if middle != a and middle != b else a / 2 + b / 2


@compiled_as_written
def _middles(a: Array, b: Array) -> Array:
    out = np.empty(len(a))
    for i in range(len(a)):
        out[i] = _middle(a[i], b[i])
    return out


@compiled_as_written
def narrow(z: Array, knots: Array, bracket: Array, slopes: Array) -> Array:
    """Narrow each `bracket` of t and its `slopes` in place, and give the slopes to search for."""
    wanted = np.empty(len(z))
    for i in range(len(z)):
        if z[i] <= slopes[0, i] and bracket[0, i] > -FAR:
            bracket[1, i] = bracket[0, i]
        elif z[i] >= slopes[1, i] and bracket[1, i] < FAR:
            bracket[0, i] = bracket[1, i]
        inset = min(_INSIDE * abs(z[i]), (slopes[1, i] - slopes[0, i]) / 2)
        wanted[i] = min(max(z[i], slopes[0, i] + inset), slopes[1, i] - inset)
        for t, below, above in knots[:, :, i]:
            if bracket[0, i] < t < bracket[1, i]:
                if wanted[i] >= below:
                    bracket[0, i] = t
                    slopes[0, i] = (below + above) / 2
                if wanted[i] <= above:
                    bracket[1, i] = t
                    slopes[1, i] = (below + above) / 2
    return wanted


@compiled_as_written
def approach(
    z: Array, value: Array, first: Array, second: Array, sizes: Array, ends: Array, slopes: Array,
    halve: bool, t: Array, bracket: Array, strides: Array,
) -> bool:  # fmt: skip
    """One step towards l′(t) = z, which changes the last three arrays. True if no t had to move.

    l″ is regular between the `ends`, where l′ has the `slopes`. A long step takes l′ for a power of
    the distance from the nearer end, and a short one is Newton's.
    """
    finished = True
    for i in range(len(z)):
        excess = first[i] - z[i]
        size = max(sizes[i], abs(t[i]))
        if bracket[0, i] == bracket[1, i]:
            continue
        nearer = 0 if t[i] - ends[0, i] < ends[1, i] - t[i] else 1
        distance = t[i] - ends[nearer, i]
        step = -excess / second[i]
        matches = abs(excess) <= SAME_SLOPE * (abs(z[i]) + abs(value[i]) / size) < np.inf
        if matches or (abs(step) < _CONVERGED * min(abs(distance), size) and second[i] < np.inf):
            bracket[:, i] = t[i]
            continue
        too_far = excess > 0 or (np.isnan(excess) and t[i] - bracket[0, i] > bracket[1, i] - t[i])
        bracket[1 if too_far else 0, i] = t[i]
        low, high = bracket[:, i]

        rise = first[i] - slopes[nearer, i]
        if abs(step) > _LONG * min(abs(distance), size) and np.isfinite(rise):
            growth = np.log((z[i] - slopes[nearer, i]) / rise) * rise / (second[i] * distance)
            step = distance * np.expm1(growth)
        following = t[i] + step
        if following == t[i]:
            following = np.nextafter(t[i], -np.inf if too_far else np.inf)
        if not low < following < high or strides[i] / 2 < abs(step) < 2 * strides[i]:
            following = low / 2 + high / 2
            step = np.inf
        reach = size * max(2, size / sizes[i])
        following = _middle(low, high) if halve else min(max(following, t[i] - reach), t[i] + reach)
        if not low < following < high:
            bracket[:, i] = t[i]
            continue
        strides[i] = abs(step)
        t[i] = following
        finished = False
    return finished
