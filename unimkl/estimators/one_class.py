"""Anomaly detection."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import OutlierMixin

from unimkl.arguments import instance
from unimkl.arrays import Array, Data
from unimkl.certificate import gap_floor
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.losses import chosen_loss
from unimkl.estimators.targets import Coding, Targets
from unimkl.estimators.tasks import Setting
from unimkl.losses import JointLoss, Loss, OneClass
from unimkl.norms import Regulariser
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem
from unimkl.solution import Solution

# Where nu times the total weight is a whole number of rows, rounding must not make it one fewer.
_NU_MARGIN = 1e-12
# Predictions differ from the solver's own values by less than this share of the kernel's size.
_PREDICTION_ERROR = 1e-9


@dataclass(repr=False, eq=False, kw_only=True)
class MKLOneClass(OutlierMixin, BaseMKL):
    """An anomaly detector that learns a weighted sum of kernels.

    It learns a region that holds most of the training rows, and needs no y. Its decision values and
    `dual_coef_` are scaled as in `OneClassSVM`, so each coefficient is at most its row's weight,
    whereas `solution_.alpha` sums to 1. See `BaseMKL` for the parameters, attributes and methods
    that all the estimators share.

    Args:
        p: The kernel weights satisfy ‖θ‖_p ≤ 1. At p = 1 few kernels get weight, and at infinity
            all get the same. It is not used if `norm` is given.
        nu: The largest share of the training rows that may fall outside the region.
        loss: A loss object that needs no targets, which takes the place of `OneClass(nu)`.

    Attributes:
        offset_: What `decision_function` subtracts from `score_samples`. It is `-intercept_`.
    """

    p: float = 2.0
    nu: float = 0.5
    loss: Loss | None = None

    def decision_function(self, X: Data) -> Array:
        """Compute the scores from which `predict` chooses.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A vector that is positive inside the learnt region and negative outside it.
        """
        return self.score_samples(X) - self.offset_

    def score_samples(self, X: Data) -> Array:
        """Compute the decision function without its offset.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A vector in which lower values mark more unusual rows.
        """
        return self._decision_values(X) + self.offset_

    def predict(self, X: Data) -> Array:
        """Tell inliers from outliers. A row on the boundary is an inlier.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A vector with +1 for an inlier and -1 for an outlier.
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> Array:
        return -self.intercept_

    def _loss(self) -> Loss:
        if self.loss in (None, "one_class"):
            return OneClass(self.nu)
        loss = chosen_loss(self.loss, {"one_class": OneClass}, ("none",))
        return instance("loss", loss, Loss, "OneClass(0.1)")

    def _targets(self, y: Data, weight: Array, covariates: Array | None) -> Targets:
        if covariates is not None:
            raise ValueError(
                "MKLOneClass takes no covariates: only the penalty on f bounds its objective, so "
                "an unpenalised term can leave it without a minimum. Give those columns a kernel."
            )
        unit = weight.sum() / self._loss().costs(1.0, weight).sum()
        return Targets(np.ones(len(weight)), weight, Coding(is_vector=True, unit=unit))

    def _held_out_targets(self, y: Data, weight: Array) -> tuple[Array, Array]:
        raise ValueError(
            "MKLOneClass has no held-out loss to compare kernels by: only the penalty on f keeps "
            "it from calling everything an inlier. Compare contributions(X) on known outliers."
        )

    def _final_coding(self, coding: Coding, problem: Problem, solution: Solution) -> Coding:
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
        if not has_formula_of(loss := problem.loss, OneClass):
            return coding
        f = bank.products(np.array([solution.alpha])).combined(solution.theta)[0]
        share = min(loss.nu * (1 + _NU_MARGIN), 1)
        edge = np.quantile(f, share, method="inverted_cdf", weights=problem.sample_weight)
        rounding = _PREDICTION_ERROR * solution.theta @ bank.sizes
        return replace(coding, origin=coding.unit * max(rounding - edge - solution.intercept, 0.0))

    def _tasks(self, targets: Targets, loss: Loss | JointLoss, norm: Regulariser) -> list[Setting]:
        return [Setting(loss, norm, targets.weight)]
