"""Anomaly detection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from unimkl.arrays import Array
from unimkl.certificate import gap_floor
from unimkl.estimators.base import BaseMKL, chosen_loss
from unimkl.estimators.targets import Targets
from unimkl.losses import Loss, OneClass
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem
from unimkl.solution import Solution


@dataclass(repr=False, eq=False, kw_only=True)
class MKLOneClass(OutlierMixin, BaseMKL):
    """A one-class machine that learns its kernel. See `BaseMKL` for the shared parameters.

    Decision values and `dual_coef_` are scaled as in `OneClassSVM`: each coefficient is at most
    its row's weight. `solution_.alpha` sums to 1.

    Args:
        p: Kernel weights satisfy ‖theta‖_p ≤ 1: sparse at 1, all equal at infinity.
        nu: At most this share of the training rows falls outside.
        loss: A loss object that needs no targets, in place of `OneClass(nu)`.
    """

    p: float = 2.0
    nu: float = 0.5
    loss: Loss | None = None

    def decision_function(self, X: Any) -> Array:
        """Positive inside the learnt region and negative outside."""
        return self.score_samples(X) - self.offset_

    def score_samples(self, X: Any) -> Array:
        """The decision function without its offset."""
        return self._outputs(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """+1 for an inlier and -1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Array:
        return -self.intercept_

    def _loss(self) -> Loss:
        if self.loss in (None, "one_class"):
            return OneClass(self.nu)
        return chosen_loss(self.loss, {"one_class": OneClass}, ("none",))

    def _targets(self, y: Any, weight: Array) -> Targets:
        unit = weight.sum() / self._loss().costs(1.0, weight).sum()
        return Targets(np.ones(len(weight)), weight, unit=unit)

    def _settle(self, problem: Problem, solution: Solution) -> None:
        """Put the rows on the boundary inside it, or rounding would label them.

        With discrete features they can be most rows. The intercept rises, if at all, to where
        at most nu of the weight lies outside, which is also its exact optimum.
        """
        bank = problem.bank
        if -solution.dual <= gap_floor(problem, solution.theta):
            raise ValueError(
                "The best model is w = 0, which can flag nothing: in the features of every kernel, "
                "the origin lies among the data. That happens with linear kernels on centred "
                "columns. Use Gaussian kernels."
            )
        if has_formula_of(loss := problem.loss, OneClass):
            f = bank.products(np.array([solution.alpha])).combined(solution.theta)[0]
            share, weight = min(loss.nu * (1 + 1e-12), 1), problem.sample_weight
            edge = np.quantile(f, share, method="inverted_cdf", weights=weight)
            rounding = 1e-9 * solution.theta @ bank.sizes
            self._origin = self._unit * max(rounding - edge - solution.intercept, 0.0)

    def _tasks(self, targets: Targets) -> list[dict[str, Any]]:
        return [{"sample_weight": targets.weight}]
