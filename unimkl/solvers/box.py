"""Dual variables in their box: which way each can move, and rounding at its corners."""

import numpy as np

from unimkl.arrays import Array
from unimkl.runtime import compiled


@compiled
def offsets(alpha: float, lower: float, upper: float, kink: float) -> tuple[float, float]:
    """What to add to the smooth slope for a rise and for a fall; infinite if a bound forbids it."""
    rise = -np.inf if alpha >= upper else kink if alpha < 0 else -kink
    fall = np.inf if alpha <= lower else -kink if alpha > 0 else kink
    return rise, fall


@compiled
def all_offsets(alpha: Array, lower: Array, upper: Array, kink: float) -> tuple[Array, Array]:
    rise, fall = np.empty(len(alpha)), np.empty(len(alpha))
    for i in range(len(alpha)):
        rise[i], fall[i] = offsets(alpha[i], lower[i], upper[i], kink)
    return rise, fall


@compiled
def survey(
    alpha: Array, lower: Array, upper: Array, kink: float,
    slope: Array, curvature: Array, has_intercept: bool,
) -> tuple[Array, Array, Array, Array, float]:  # fmt: skip
    """The slopes for a rise and a fall, where they agree, their violations, and the intercept."""
    rise, fall = all_offsets(alpha, lower, upper, kink)
    free, violation = np.empty(len(alpha), np.bool_), np.empty(len(alpha))
    for i in range(len(alpha)):
        free[i], rise[i], fall[i] = rise[i] == fall[i], rise[i] + slope[i], fall[i] + slope[i]
    b = _best_intercept(rise, fall, curvature) if has_intercept else 0.0
    for i in range(len(alpha)):
        violation[i] = max(rise[i] - b, b - fall[i])
    return rise, fall, free, violation, b


@compiled
def _best_intercept(rise: Array, fall: Array, curvature: Array) -> float:
    """At the optimum it equals every free slope, and separates the rises' from the falls'."""
    top, bottom, first, total, weights = -np.inf, np.inf, 0.0, 0.0, 0.0
    for i in range(len(rise)):
        top, bottom = max(top, rise[i]), min(bottom, fall[i])
        if rise[i] == fall[i]:
            first = first if weights else rise[i]
            weight = 1 / curvature[i] if curvature[i] > 0 else 1.0
            total, weights = total + weight * (rise[i] - first), weights + weight
    if weights:
        return first + total / weights
    if top == -np.inf:
        return bottom if bottom < np.inf else 0.0
    return (top + bottom) / 2 if bottom < np.inf else top


@compiled
def tidy(alpha: Array, lower: Array, upper: Array, dust: float, excess: float) -> None:
    """Snap variables within `dust` (relative) of a bound or zero, and take `excess` off the sum.

    One that rounding left just off a corner would pass for free, and pin the intercept to an end
    of its optimal interval.
    """
    largest, room, roomiest = 0.0, 0.0, 0
    for i in range(len(alpha)):
        largest = max(largest, abs(alpha[i]))
    for i in range(len(alpha)):
        for corner in (lower[i], upper[i], 0.0):
            if abs(alpha[i] - corner) <= dust * largest:
                alpha[i] = corner
        own = min(alpha[i] - lower[i], upper[i] - alpha[i], abs(alpha[i]))
        if own > room:
            room, roomiest = own, i
    if room > abs(excess):
        alpha[roomiest] -= excess
