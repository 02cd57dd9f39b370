"""The problem stated in `smo`, over all examples at once, for a kernel of low rank.

Working sets crawl there: each can be fitted by a w of its own. But with a proximal term on alpha,
alpha is an explicit function of (w, b), and Newton's method finds those few variables.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.optimize import brentq

from unimkl.arrays import Array
from unimkl.banks.low_rank import Quadratic
from unimkl.runtime import compiled
from unimkl.solvers.block import Subproblem, cholesky

_NEWTON_STEPS = 100


@dataclass
class FeatureBlock(Subproblem):
    kernel: Quadratic
    has_intercept: bool

    def solve(self, softness: float) -> Array:
        """The new alpha, with the extra penalty ½ softness ‖change‖²."""
        kernel, c = self.kernel, self.c + softness
        # With K = Z'Z, the change is each variable's response to the outputs Z'w + b.
        size = kernel.rank + self.has_intercept
        penalty = np.append(np.ones(kernel.rank), 0.0)  # none on the intercept
        w, image, r = np.zeros(len(penalty)), np.zeros(len(penalty)), self.r.copy()
        hessian, old, was_free = np.diag(penalty), self.alpha, np.zeros(len(c), dtype=bool)

        new = self.respond(c, r)
        for _ in range(_NEWTON_STEPS):
            free = (new > self.lower) & (new < self.upper) & ((new != 0) | (self.kink == 0))
            flipped = np.flatnonzero(free != was_free)
            hessian += kernel.moments(flipped, np.where(free[flipped], 1, -1) / c[flipped])
            image += kernel.project(new - old)
            old, was_free, step = new, free, np.zeros(len(w))
            diagonal = hessian.diagonal().copy()
            diagonal[-1] = diagonal[-1] if free.any() else 1e-6 / c.min()
            U = cholesky(hessian[:size, :size].copy(), diagonal[:size], diagonal[:size])
            step[:size] = scipy.linalg.cho_solve(
                (U.T, True), (image - w)[:size], check_finite=False
            )
            outputs = kernel.expand(step[:-1]) + step[-1]
            step *= penalty

            # Passed as `args`, since brentq leaves its function in a cycle, with all that it holds.
            line = (self, c, r, outputs, float(step @ w), float(step @ step))
            first, last = _slope(0.0, *line), _slope(1.0, *line)
            if first >= 0:
                break
            exact = abs(last) <= -1e-8 * first  # no variable changed sides
            t = 1.0 if exact or last < 0 else brentq(_slope, 0, 1, line, xtol=1e-9, rtol=1e-2)
            w += t * step
            r -= t * outputs
            new = self.respond(c, r)
            if exact:
                break
        return new

    def respond(self, c: Array, r: Array) -> Array:
        return _respond(r, c, self.alpha, self.lower, self.upper, self.kink)


def _slope(
    t: float, block: FeatureBlock, c: Array, r: Array, outputs: Array, linear: float, square: float
) -> float:
    """The derivative of the convex objective in (w, b), a fraction t along a step."""
    return linear + t * square - outputs @ (block.respond(c, r - t * outputs) - block.alpha)


@compiled
def _respond(r: Array, c: Array, alpha: Array, lower: Array, upper: Array, kink: float) -> Array:
    """The best value of each variable on its own."""
    out = np.empty(len(r))
    for i in range(len(r)):
        free, pull = alpha[i] + r[i] / c[i], kink / c[i]
        out[i] = min(max(free - min(max(free, -pull), pull), lower[i]), upper[i])
    return out
