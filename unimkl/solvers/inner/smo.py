"""Sequential minimal optimisation (Platt, 1998) of a `QuadraticModel` with a dense kernel.

Each step moves weight from α_j to α_i, as far as the model rises and the bounds allow. With the
slopes g and A = K + diag(c), the second-order rule of Fan, Chen and Lin (2005) takes

    i = argmax g_i,     j = argmax over g_j < g_i of  (g_i − g_j)² / (A_ii + A_jj − 2A_ij),

among the variables that can rise and that can fall.
"""

import numpy as np

from unimkl.arrays import Array
from unimkl.fits.box import all_offsets, offsets
from unimkl.runtime import compiled

MAX_BLOCK = 1 << 13  # variables, whose number must fit in the low bits of a key
_LEAST = -(1 << 63)
# The curvature of a pair of equal rows is kept positive by this relative and absolute excess.
_EXCESS = 1e-15
_LEAST_CURVATURE = 1e-290


@compiled
def _key(value: float, index: int) -> int:
    """An integer that sorts as `value` does and carries `index`, so that an argmax vectorises."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & ~_LEAST)) & -MAX_BLOCK | index  # type: ignore[return-value]


@compiled
def smo(
    K: Array, c: Array, r: Array, alpha: Array, lower: Array, upper: Array,
    kink: float, tolerance: float, steps: int,
) -> bool:  # fmt: skip
    """Move pairs, updating `alpha` and `r`; true once no two slopes differ by `tolerance`."""
    n = len(r)
    rise, fall = all_offsets(alpha, lower, upper, kink)
    diagonal = np.empty(n)
    best = _LEAST
    for k in range(n):
        diagonal[k] = (K[k, k] + c[k]) * (1 + _EXCESS) + _LEAST_CURVATURE
        best = max(best, _key(r[k] + rise[k], k))
    for _ in range(steps):
        i = best & (MAX_BLOCK - 1)
        top = r[i] + rise[i]
        Ki = K[i]
        own = diagonal[i]

        # Second-order selection: the partner j that promises the largest gain.
        best = _LEAST
        violators = 0
        for k in range(n):
            slope = top - (r[k] + fall[k])
            violators += 1 if slope > tolerance else 0
            gain = slope * slope / abs(own + diagonal[k] - 2 * Ki[k])
            best = max(best, _key(gain if slope > 0 else -1.0, k))
        if violators == 0:
            return True
        j = best & (MAX_BLOCK - 1)
        Kj = K[j]

        ceiling = min(upper[i], 0.0) if kink > 0 and alpha[i] < 0 else upper[i]
        floor = max(lower[j], 0.0) if kink > 0 and alpha[j] > 0 else lower[j]
        room_i, room_j = ceiling - alpha[i], alpha[j] - floor
        step = (top - (r[j] + fall[j])) / abs(own + diagonal[j] - 2 * Ki[j])
        step = min(step, room_i, room_j)
        alpha[i] = ceiling if step == room_i else alpha[i] + step
        alpha[j] = floor if step == room_j else alpha[j] - step
        r[i] -= step * c[i]
        r[j] += step * c[j]
        rise[i], fall[i] = offsets(alpha[i], lower[i], upper[i], kink)
        rise[j], fall[j] = offsets(alpha[j], lower[j], upper[j], kink)

        best = _LEAST
        for k in range(n):
            r[k] -= step * (Ki[k] - Kj[k])
            best = max(best, _key(r[k] + rise[k] - top, k))
    return False
