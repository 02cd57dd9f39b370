"""The free exponent s of the bounds: every s in [2, q*] is valid, so the best one is taken."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from unimkl.norms.block_lp import conjugate_exponent
from unimkl.theory.conditions import NotApplicable, check_positive

_PROBE = 1e-6  # of the range: a step that shows a bound's slope above its rounding
_BRENT_STEPS = 16  # every s gives a valid bound, so the minimum need not be exact

_GRID = 7  # a bound need not be unimodal in s, so a scan picks the cell that Brent's method refines


def largest_exponent(q: float, theorem: str, s: float | None) -> float:
    """q*, once q and a given s are known to meet the theorem's conditions."""
    if q > 2:
        raise NotApplicable(f"the {theorem} bound needs 1 <= q <= 2, got q = {q:g}")
    # 4/3 as a float has a conjugate a few ulps from 4, on either side.
    limit = round(conjugate_exponent(q), 12)
    if s is not None:
        check_positive(s=s)
        if not 2 <= s <= limit:
            raise NotApplicable(f"the {theorem} bound needs 2 <= s <= q* = {limit:g}, got {s:g}")
    return limit


def minimise(
    bound: Callable[[float], float], top: float, s: float | None = None
) -> tuple[float, float]:
    """The least `bound(s)` for s in [2, max(2, top)], and that s. A given s is used as it is."""
    if s is not None or top <= 2:
        s = float(s or 2)
        return bound(s), s
    grid = np.linspace(2, top, _GRID).tolist()
    value, best = min((bound(point), i) for i, point in enumerate(grid))
    # Most minima are at an end, where one probe settles what Brent's method only creeps towards.
    if best in (0, _GRID - 1):
        inwards = _PROBE if best == 0 else -_PROBE
        if bound(grid[best] + inwards * (top - 2)) >= value:
            return value, grid[best]
    cell = grid[max(best - 1, 0)], grid[min(best + 1, _GRID - 1)]
    found = minimize_scalar(bound, bounds=cell, method="bounded", options={"maxiter": _BRENT_STEPS})
    return min((value, grid[best]), (float(found.fun), float(found.x)))


def block_factor(M: int, s: float) -> float:
    """s M^(1/s), the price of M kernels. It is least at s = ln M."""
    return s * M ** (1 / s)


def remainder(*, M: int, n: float, D: float, B: float, s: float) -> float:
    """η = √(Be) D M^(1/s) s / n, the price of passing from the sample to the population."""
    return math.sqrt(B * math.e) * D * block_factor(M, s) / n
