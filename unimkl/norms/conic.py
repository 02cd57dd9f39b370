"""The dual norm and the weight step of any cvxpy norm, as cone programs in M variables."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np

from unimkl.arrays import Array
from unimkl.norms.regulariser import FAINT
from unimkl.ops import Value
from unimkl.ops.cones import ConicSet

_STEP_FRACTIONS = (0.9, 0.99, 0.6)  # of the way to the boundary, tried until the bounds meet
_CLOSED = 1e-9  # the relative distance at which they count as met
_GROWTH = 1e4  # the most that one step multiplies a weight by; the exact factor can be infinite
_SHRINKAGE = 0.4  # the least factor, relative to the typical one
_DAMPING = 0.75  # on the flat faces of a ball like that of ℓ∞, the full step oscillates


def support(norm: Callable[[Value], Value], u: cp.Expression) -> cp.Expression:
    """‖u‖_* for an affine u ≥ 0: the support function of the unit ball."""
    x = cp.Variable(u.size)
    return cp.suppfunc(x, _bounded(norm, x, 1.0))(u)


def _bounded(norm: Callable[[Value], Value], x: cp.Variable, r: Value) -> list[cp.Constraint]:
    v = cp.Variable(x.size, nonneg=True)  # the sign lets cvxpy prove more formulas convex
    return [v == x, norm(v) <= r]


class Programs:
    """Compiled once for a norm and a number of kernels, in the coordinates x_m = ‖e_m‖·v_m.

    There every absolute norm lies between ℓ∞ and ℓ1, so the programs are well scaled.
    """

    def __init__(self, norm: Callable[[Value], Value], M: int) -> None:
        self.norm = norm
        self.axes = np.array([norm(1.0 * (np.arange(M) == m)) for m in range(M)])
        self.x, self.r = cp.Variable(M), cp.Variable()
        self.ball, self.cone = (
            ConicSet(_bounded(lambda x: norm(x / self.axes), self.x, r)) for r in (1.0, self.r)
        )
        self._last = b"", 0.0  # the certificate and the weight step ask about the same u

    def dual(self, u: Array) -> float:
        """‖u‖_*."""
        key, value = self._last
        if key != u.tobytes():
            self._last = key, value = u.tobytes(), self._support(u)
        return value

    def _support(self, u: Array) -> float:
        """The largest u'v on the unit ball. If in doubt it errs upwards, which keeps D a bound."""
        top = (u / self.axes).max()
        if not 0 < top < np.inf:
            return float(top)
        x = self.ball.columns(self.x)
        linear = np.zeros(self.ball.A.shape[1])
        linear[x] = -u / self.axes / top
        for step in _STEP_FRACTIONS:
            point, bound = self.ball.minimise(linear, 0 * linear, np.ones_like(linear), step)
            v = np.abs(point[x]) / self.axes
            attained = u / top @ v / self.norm(v)
            if abs(attained + bound) <= _CLOSED * attained:
                return float(top * max(attained, -bound))
        residual = abs(attained + bound)
        return float(top * np.fmin(attained + 2 * residual, -linear.sum()))

    def update(self, theta: Array, u: Array) -> Array:
        """A proximal step, which needs no gradient and so serves norms with corners.

        With v = θu, the minimiser v' of ½‖v'‖² + Σ (v' − 2v)²/(2θ) has the subgradient
        g = (2v − v')/θ of ½‖v'‖², and the new weights are v'/g. If θ is optimal, v' = v and g = u.
        """
        u = u / u.max()
        growth = self._growth(theta, u)
        # A faint weight barely enters the program, so its factor would be noise, and a dropped
        # kernel could never return. It is read from a second program, with the weight lifted.
        least = FAINT * (theta @ u**2) / ((u / self.axes).max() * self.axes) ** 2
        if (theta < least).any():
            growth = np.where(theta < least, self._growth(np.maximum(theta, least), u), growth)
        # The exact step can zero a weight that is needed later, and the way back is long.
        typical = np.average(growth, weights=theta * u**2)
        return theta * np.maximum(growth, _SHRINKAGE * typical) ** _DAMPING

    def _growth(self, theta: Array, u: Array) -> Array:
        """The factors v'/(θg)."""
        target = np.sqrt(theta) * u
        target /= np.linalg.norm(target)
        x = self.cone.columns(self.x)
        linear, square = np.zeros((2, self.cone.A.shape[1]))
        scale = np.ones_like(linear)
        linear[x] = -target
        scale[x] = np.sqrt(theta) * self.axes
        square[x] = 1.0
        square[self.cone.columns(self.r)] = 1.0
        w = self.cone.minimise(linear, square, scale)[0][x]  # v' = √θ·w, in units where |2v/√θ| = 1
        w = np.clip(np.nan_to_num(w), 0, target)
        return w / np.maximum(target - w, target / _GROWTH + np.finfo(float).tiny)
