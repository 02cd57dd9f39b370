"""Dual variables in their intervals: which way each can move, and at what slope."""

import numpy as np

from unimkl.arrays import Array
from unimkl.runtime import compiled


@compiled
def offsets(alpha: float, lower: float, upper: float, kink: float) -> tuple[float, float]:
    """What to add to the smooth slope for a rise and for a fall; infinite if a bound forbids it."""
    rise = kink if alpha < 0 else -kink
    fall = -kink if alpha > 0 else kink
    return (-np.inf if alpha >= upper else rise), (np.inf if alpha <= lower else fall)


@compiled
def all_offsets(alpha: Array, lower: Array, upper: Array, kink: float) -> tuple[Array, Array]:
    rise, fall = np.empty(len(alpha)), np.empty(len(alpha))
    for i in range(len(alpha)):
        rise[i], fall[i] = offsets(alpha[i], lower[i], upper[i], kink)
    return rise, fall


@compiled
def best_intercept(rise: Array, fall: Array, curvature: Array) -> float:
    """At the optimum it equals every free slope, and separates the rises' from the falls'."""
    highest_rise = -np.inf
    lowest_fall = np.inf
    origin = total = weights = 0.0  # the mean is taken about one slope, to keep its digits
    for i in range(len(rise)):
        highest_rise = max(highest_rise, rise[i])
        lowest_fall = min(lowest_fall, fall[i])
        if rise[i] == fall[i]:
            if weights == 0:
                origin = rise[i]
            weight = 1 / curvature[i] if curvature[i] > 0 else 1.0
            total += weight * (rise[i] - origin)
            weights += weight
    if weights > 0:
        return origin + total / weights
    if highest_rise == -np.inf:
        return lowest_fall if lowest_fall < np.inf else 0.0
    return (highest_rise + lowest_fall) / 2 if lowest_fall < np.inf else highest_rise
