"""How far to go along a Newton step.

A sample's Hessian is wrong in a few directions, along which its steps would zigzag. So the step is
corrected in the span of the last moves, as in conjugate gradients (Narkiss and Zibulevsky, 2005).
That costs no read of the features.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.optimize import minimize_scalar

from unimkl.arrays import EPSILON, Array
from unimkl.runtime.shards import Shards
from unimkl.solvers.primal.examples import Examples
from unimkl.solvers.primal.model import Model, ModelMinimum

_ROUNDING = 10 * EPSILON  # a relative rise that is not held against a step
_SHORTEST = 1e-12  # of the whole step
_ACCURACY = 0.05  # in the logarithm of a step's length
_LEAST_WEIGHT = 1e-12  # of the largest; it keeps a move out of kernels that are not used


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The `directions` in w are the step that the `examples` have tried, and their last moves."""

    model: Model
    examples: Shards[Examples]
    directions: list[Array]

    def move(self, lengths: Array) -> Array:
        return reduce(np.add, map(np.multiply, lengths, self.directions))

    def lengths(self, found: ModelMinimum, objective: float) -> Array:
        """One for each direction, or for the step alone. `objective` is the whole step's."""
        start = self.model.value + self.model.omega(self.model.w)
        if len(self.directions) > 1 and np.isfinite(objective):
            lengths = self._in_span(found)
            if self._objective(lengths) < min(objective, start):
                return lengths
        if objective <= start + _ROUNDING * abs(start):
            return np.ones(1)
        with np.errstate(all="ignore"):
            best = minimize_scalar(
                lambda x: self._objective(np.exp([x])),
                bounds=(np.log(_SHORTEST), 0),
                options={"xatol": _ACCURACY},
            )
        return np.exp([best.x]) if best.fun < start else np.zeros(1)

    def _in_span(self, found: ModelMinimum) -> Array:
        """A Newton step from the whole step, with the weights held."""
        model = self.model
        sums = self.examples.total(Examples.subspace)
        directions = np.array(self.directions)
        weights = np.maximum(found.theta, _LEAST_WEIGHT * found.theta.max())
        pulls = directions * model.design.by_row(1 / weights, 0.0)
        hessian = sums[:-1] + np.einsum("atj,btj->ab", pulls, directions)
        gradient = sums[-1] + np.einsum("atj,tj->a", pulls, found.w)
        gradient += model.problem.fit.total * directions[:, :, 0].sum(axis=1)
        return np.eye(len(gradient))[0] - np.linalg.lstsq(hessian, gradient)[0]

    def _objective(self, lengths: Array) -> float:
        value = float(self.examples.total(Examples.value_along, lengths))
        value += self.model.omega(self.model.w + self.move(lengths))
        return value if value < np.inf else np.finfo(float).max * min(abs(lengths[0]), 1)
