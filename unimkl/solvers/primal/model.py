"""The quadratic model of the data fit about the present w, to be minimised with the regulariser:

    min over w + d of  L − α'Xd + ½ d'X'DXd + Ω.

It is itself a problem (P), with a weighted squared loss. Its dual solution α − DXd has the forms
and the weights that give back w + d. So every Newton step ends at a model that can be certified.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from unimkl.arrays import Array
from unimkl.norms import Regulariser
from unimkl.problem import Problem
from unimkl.runtime.shards import Shards
from unimkl.solvers.primal.design import Design
from unimkl.solvers.primal.examples import Examples
from unimkl.solvers.primal.hessian import Hessian

_LEAST_CURVATURE = 1e-9  # of the unpenalised coefficients, relative to that of a typical loss


class ModelMinimum(NamedTuple):
    """A model's minimiser, its weights on the working set, and the certificate's error for it."""

    w: Array
    theta: Array
    error: float


@dataclass(frozen=True, eq=False)
class Model:
    """D is `factor` times the Hessian's, L is `value`, and `theta` are any earlier weights.

    It is to be solved to the error `accuracy`, or to `forcing` times the first if that is more.
    """

    problem: Problem
    design: Design
    examples: Shards[Examples]
    hessian: Hessian
    factor: float
    w: Array
    theta: Array | None
    value: float
    accuracy: float
    forcing: float

    def goal(self, first_error: float) -> float:
        return max(self.accuracy, self.forcing * min(first_error, 1.0))

    @cached_property
    def norm(self) -> Regulariser:
        """The regulariser of the working set."""
        norm = self.problem.norm
        return norm if self.design.is_whole else norm.restricted(self.design.kernels)

    def omega(self, w: Array) -> float:
        """The terms of (P) beside L: the regulariser, and that of a one-class loss's offset."""
        lengths = self.design.squares(w) ** 0.5
        return self.norm.omega(lengths) + self.problem.fit.total * w[:, 0].sum()

    @cached_property
    def gradient(self) -> Array:
        """X'α, which points downhill."""
        gradient = self.examples.total(Examples.gradient)
        gradient[:, 0] -= self.problem.fit.total
        return gradient

    @property
    def grams(self) -> Array:
        """The Hessians, but for `factor`."""
        return self.hessian.gram(self.examples, self.design.width)

    @property
    def least_curvature(self) -> float:
        """Gives the intercept a finite step even if the loss is linear at every example."""
        return _LEAST_CURVATURE * float(self.problem.costs[0].sum())
