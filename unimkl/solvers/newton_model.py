"""The second-order model of J around one point of the ℓp ball, and its minimisers."""

import numpy as np
import scipy.special

from unimkl.arrays import Array
from unimkl.runtime import compiled
from unimkl.solvers.block import Block
from unimkl.solvers.weights import floored

_ENTERING = 32  # kernels that one round of pricing takes from the top


class Model:
    """Gradient -s/2 and Hessian W'W at x, in units where x's = 1.

    The ball's `bend` adds diag(bend * s/2) to the Hessian. A `linear` model moves x on the
    simplex, and can reach exact zeros. Any other moves log x.
    """

    def __init__(
        self, x: Array, s: Array, W: Array, bend: Array | float, p: float, linear: bool
    ) -> None:
        unit, self.bend, self.p, self.linear = float(x.dot(s)), bend, p, linear
        self.x = x if linear else floored(x)
        self.s, self.W = np.maximum(s / unit, 1e-20), W / unit**0.5

    def minimise(self, length: float) -> Array:
        """A `length` below 1 damps the step."""
        return (self._on_simplex if self.linear else self._in_logs)(length)

    def _in_logs(self, length: float) -> Array:
        """Newton's method on log s - (p - 1) log x = constant.

        It is exact for any p if s does not move. Damping bends it towards the analytic update.
        """
        x, s, p = self.x, self.s, self.p
        residual = np.log(s) - (p - 1) * np.log(x)
        residual -= (x * s) @ residual
        # A form far below its target would have a wild logarithmic slope. The logarithmic mean of
        # the two stands in for it.
        s = s * scipy.special.exprel((-residual).clip(0, 40))
        share = x * s
        unrest = np.sqrt((x * self.s) @ residual**2)
        shift = max(p - 1, min(0.6 * unrest, p + 1), 1e-12) + (1 / length - 1) * (p - 1 + unrest)
        shift += x * self.bend
        Y = self.W * np.sqrt(x / s)
        Y *= np.sqrt(2 / shift / np.maximum(1, np.vecdot(Y.T, Y.T)))  # W'W ≤ diag(s / x)
        rhs = (np.sqrt(share / shift) * np.array([residual, np.ones(len(x))])).T
        if len(Y) < len(x):
            solved = rhs - Y.T @ _solve_shifted(Y @ Y.T, Y @ rhs)
        else:
            solved = _solve_shifted(Y.T @ Y, rhs)
        move, level = solved.T / np.sqrt(share * shift)
        move = move - level * (share @ move) / (share @ level)
        z = x * np.exp(move.clip(-4, 3))
        if p == 1:  # a weight near zero would take many steps to grow back
            z = np.maximum(z, 1e-5 * length * residual.clip(0, 1) / s)
        return floored(z)

    def _on_simplex(self, length: float) -> Array:
        """The minimum of ½‖W(z - x)‖² - s'z/2, damped by the distance from optimal."""
        x, s, W = self.x, self.s, self.W.copy()
        distance, ridge = _temper(x, s, W, 0.03 + 0.3 * (1 / length - 1))
        if not isinstance(self.bend, float):
            ridge += self.bend / 4 * (1 + np.sqrt(s))  # a secant, which is exact if W = 0
        # The further from the optimum, the less an exact minimum is worth.
        tolerance = 0.01 * distance * min(1, 10 * distance**0.5) + 1e-13
        if len(x) <= 2 * _ENTERING:
            z = _descend(W, ridge, s / 2, x.copy(), tolerance)
        else:
            z = self._priced(W, ridge, tolerance)
        return z if length > 0.05 else x + 20 * length * (z - x)

    def _priced(self, W: Array, ridge: Array, tolerance: float) -> Array:
        """Solve on some candidates, and add those whose slope says that they are missing."""
        x = self.x
        # Without damping, a minimum needs no more kernels than the Hessian has rank.
        candidates = np.argsort(-x)[: min(np.count_nonzero(x), 2 * len(W) + 20, 1500)]
        z = np.zeros(len(x))
        z[candidates] = x[candidates] / x[candidates].sum()
        for _ in range(20):
            slope = self.s / 2 - (W @ (z - x)) @ W - ridge * (z - x)
            better = slope > slope[z > 0].min() + tolerance
            if not better.any():
                break
            entering = np.flatnonzero(better & (z == 0))
            entering = entering[np.argsort(-slope[entering])]
            # The best are often alike, so some come from further down.
            spread = entering[:: len(entering) // _ENTERING + 1]
            used = np.unique(np.concatenate([np.flatnonzero(z), entering[:_ENTERING], spread]))
            z[used] = _descend(W[:, used], ridge[used], slope[used], z[used], tolerance)
        return z


@compiled
def _temper(x: Array, s: Array, W: Array, damping: float) -> tuple[float, Array]:
    """The distance from optimal, and a ridge in proportion to it. Rescales the columns of W.

    A form falls like 1/x² as its own weight grows, and W gets the curvature of that law's secant
    from s to 1. Without it, weights overshoot to zero and then creep back.
    """
    top, ridge, secant = 1.0, np.zeros(len(x)), np.empty(len(x))
    for m in range(len(x)):
        bounded = min(max(s[m], 0.1), 10.0)
        top, secant[m] = max(top, s[m]), np.sqrt((np.sqrt(bounded) + 1) / (2 * bounded))
    for row in W:
        for m in range(len(x)):
            ridge[m] += row[m] ** 2
            row[m] *= secant[m]
    for m in range(len(x)):
        ridge[m] = 1e-9 * (min(ridge[m], 1e3) + 1) + (1 - 1 / top) * damping / (x[m] + 0.01)
    return 1 - 1 / top, ridge


def _descend(W: Array, ridge: Array, slope: Array, z: Array, tolerance: float) -> Array:
    """The model on the simplex has the form of SMO's problem."""
    zeros = np.zeros(len(z))
    Block(ridge, slope, z, zeros, zeros + np.inf, 0.0, W.T.dot(W)).solve(tolerance / 2)
    return z


def _solve_shifted(A: Array, B: Array) -> Array:
    """(A + I)⁻¹B. Spends A."""
    A.flat[:: len(A) + 1] += 1
    return np.linalg.solve(A, B)
