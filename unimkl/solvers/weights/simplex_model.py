"""The second-order model of J at p = 1: minimise ½‖W(z − x)‖² − s'z/2 over the simplex.

That has the form of SMO's problem, and its minimiser has exact zeros. With many kernels it is
solved by column generation.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.solvers.inner.block import maximise
from unimkl.solvers.inner.model import QuadraticModel
from unimkl.solvers.weights.log_model import LEAST_FORM

# A ridge on the step is `_DAMPING` times the distance from optimal, and `_FAILURE_DAMPING` more for
# each halving of the length. It is relative to the weight, which counts as at least
# `_SMALL_WEIGHT`.
_DAMPING = 0.03
_FAILURE_DAMPING = 0.3
_SMALL_WEIGHT = 0.01
_LEAST_RIDGE = 1e-9  # relative to the Hessian's diagonal, taken between 1 and `_LARGEST_DIAGONAL`
_LARGEST_DIAGONAL = 1e3
_LINE_SEARCH = 0.05  # below this length, damping has failed, and the step is plainly shortened
_SECANT_RANGE = (0.1, 10.0)  # of s, beyond which the law of `_secants` is not trusted
# The model is solved to `_ACCURACY` of the distance from optimal, and superlinearly below `_NEAR`.
_ACCURACY = 0.01
_NEAR = 0.01
_FINEST = 1e-13
# Kernels that one round of pricing takes from the top, and as many from further down.
_ENTERING = 32
_PRICING_ROUNDS = 20
_SPARE_CANDIDATES = 20
_MOST_CANDIDATES = 1500


class SimplexModel(NamedTuple):
    """J has gradient −s/2 and Hessian W'W + diag(bend·s/2) at x, in units where x's = 1."""

    x: Array
    s: Array
    W: Array
    bend: Array

    def minimise(self, length: float) -> Array:
        x = self.x
        s = np.maximum(self.s, LEAST_FORM)
        distance = 1 - 1 / max(s.max(), 1.0)
        damping = distance * (_DAMPING + _FAILURE_DAMPING * (1 / length - 1))
        diagonal = np.minimum(np.vecdot(self.W.T, self.W.T), _LARGEST_DIAGONAL)
        ridge = _LEAST_RIDGE * (diagonal + 1) + damping / (x + _SMALL_WEIGHT)
        ridge += self.bend / 4 * (1 + np.sqrt(s))  # a secant, which is exact if W = 0
        tolerance = _ACCURACY * distance * min(1, (distance / _NEAR) ** 0.5) + _FINEST
        W = self.W * _secants(s)
        if len(x) <= 2 * _ENTERING:
            z = _descend(W, ridge, s / 2, x.copy(), tolerance)
        else:
            z = _by_pricing(x, s, W, ridge, tolerance)
        return z if length > _LINE_SEARCH else x + length / _LINE_SEARCH * (z - x)


def _secants(s: Array) -> Array:
    """Factors on the columns of W, without which weights overshoot to zero and then creep back.

    A form falls like 1/x² as its own weight grows. These give the curvature of that law's secant
    from s to the optimal value 1.
    """
    s = s.clip(*_SECANT_RANGE)
    return np.sqrt((np.sqrt(s) + 1) / (2 * s))


def _by_pricing(x: Array, s: Array, W: Array, ridge: Array, tolerance: float) -> Array:
    """Solve on some candidates, and add those whose slope says that they are missing."""
    # Without damping, a minimum needs no more kernels than the Hessian has rank.
    count = min(int(np.count_nonzero(x)), 2 * len(W) + _SPARE_CANDIDATES, _MOST_CANDIDATES)
    candidates = np.argsort(-x)[:count]
    z = np.zeros(len(x))
    z[candidates] = x[candidates] / x[candidates].sum()
    for _ in range(_PRICING_ROUNDS):
        slope = s / 2 - (W @ (z - x)) @ W - ridge * (z - x)
        better = slope > slope[z > 0].min() + tolerance
        if not better.any():
            break
        entering = np.flatnonzero(better & (z == 0))
        entering = entering[np.argsort(-slope[entering])]
        varied = entering[:: len(entering) // _ENTERING + 1]  # the best are often alike
        used = np.unique(np.concatenate([np.flatnonzero(z), entering[:_ENTERING], varied]))
        z[used] = _descend(W[:, used], ridge[used], slope[used], z[used], tolerance)
    return z


def _descend(W: Array, ridge: Array, slope: Array, z: Array, tolerance: float) -> Array:
    model = QuadraticModel(ridge, slope, z, np.zeros(len(z)), np.full(len(z), np.inf), 0.0)
    return maximise(model, W.T @ W, tolerance / 2)
