"""Newton's method in log x, on the optimality condition log s − (p − 1) log x = constant.

It is exact for any p if s does not move. Damping bends it towards the analytic update.
"""

from typing import NamedTuple

import numpy as np
import scipy.special

from unimkl.arrays import Array
from unimkl.solvers.weights.domain import floored

LEAST_FORM = 1e-20  # relative to x's; it gives a zero kernel a logarithm
_LARGEST_DEFICIT = 40  # of log s below its target, beyond which exp would swamp everything
_DAMPING = 0.6  # times the residuals' root mean square, as in Levenberg and Marquardt's method
_LEAST_DAMPING = 1e-12
_LONGEST_MOVES = (-4, 3)  # in log x


class LogModel(NamedTuple):
    """J has gradient −s/2 and Hessian W'W + diag(bend·s/2) at x, in units where x's = 1."""

    x: Array
    s: Array
    W: Array
    bend: Array
    p: float

    def minimise(self, length: float) -> Array:
        x = floored(self.x)
        s = np.maximum(self.s, LEAST_FORM)
        p = self.p
        residual = np.log(s) - (p - 1) * np.log(x)
        residual -= (x * s) @ residual
        spread = np.sqrt((x * s) @ residual**2)
        damping = max(p - 1, min(_DAMPING * spread, p + 1), _LEAST_DAMPING)
        diagonal = damping + (1 / length - 1) * (p - 1 + spread) + x * self.bend

        # A form far below its target would have a wild logarithmic slope. The logarithmic mean of
        # the two stands in for it.
        s = s * scipy.special.exprel((-residual).clip(0, _LARGEST_DEFICIT))
        share = x * s
        Y = self.W * np.sqrt(x / s)
        Y *= np.sqrt(2 / diagonal / np.maximum(1, np.vecdot(Y.T, Y.T)))  # W'W ≤ diag(s/x)
        sides = (np.sqrt(share / diagonal) * np.array([residual, np.ones(len(x))])).T
        move, level = _solve(Y, sides).T / np.sqrt(share * diagonal)
        move = move - level * (share @ move) / (share @ level)  # stays on the sphere

        return floored(x * np.exp(move.clip(*_LONGEST_MOVES)))


def _solve(Y: Array, B: Array) -> Array:
    """(I + Y'Y)⁻¹B, through the smaller of Y'Y and YY'."""
    if len(Y) < Y.shape[1]:
        return B - Y.T @ np.linalg.solve(Y @ Y.T + np.eye(len(Y)), Y @ B)
    return np.linalg.solve(Y.T @ Y + np.eye(Y.shape[1]), B)
