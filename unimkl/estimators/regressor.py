"""Regression with one target or several."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags

from unimkl.arrays import Array, Data
from unimkl.estimators.losses import chosen_loss, is_elementwise
from unimkl.estimators.scaling import location_and_scale, takes_standardised
from unimkl.estimators.supervised import Supervised
from unimkl.estimators.targets import Coding, Targets, real_targets
from unimkl.losses import EpsilonInsensitive, Huber, JointLoss, Loss, Poisson, Quantile, Squared
from unimkl.parameters import has_formula_of

_LOSSES: dict[str, type[Loss | JointLoss]] = {
    "epsilon_insensitive": EpsilonInsensitive,
    "squared": Squared,
    "huber": Huber,
    "quantile": Quantile,
    "poisson": Poisson,
}
# A loss of bounded slope does not care how far away a target is that f cannot reach. But its term
# would swamp the objective, and with it the gap, so such targets are brought in to this distance.
# An unpenalised covariate can reach any target.
_OUT_OF_REACH = 1e5
_BOUNDED_SLOPE = (EpsilonInsensitive, Huber, Quantile)


@dataclass(repr=False, eq=False, kw_only=True)
class Regression(MultiOutputMixin, RegressorMixin, Supervised):
    """One task for each column of y."""

    loss: Loss | JointLoss | str | None = "epsilon_insensitive"
    scale_target: bool | str = "auto"

    def predict(self, X: Data) -> Array:
        """Predict the targets of each row.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            The model's values f, or for the Poisson loss the means exp(f). They are a vector, or a
                matrix with a column for each target.
        """
        f = self._decision_values(X)
        return np.exp(f) if self._fitted.coding.logarithmic else f

    def score(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> float:
        """Measure the coefficient of determination of `predict`.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.
            y: Their true targets.
            sample_weight: The weight of each row in the score. By default all are 1.

        Returns:
            R², averaged over the targets if there are several.
        """
        return super().score(X, *self._aligned(X, y, sample_weight))

    def _loss(self) -> Loss | JointLoss:
        return chosen_loss(self.loss, _LOSSES, ("real",))

    def _targets(self, y: Data, weight: Array, covariates: Array | None) -> Targets:
        if hasattr(y, "shape") and len(y.shape) == 2:
            self._check_tasks(y.shape[1], y.shape[0])
        y = real_targets(y, len(weight))
        loss = self._loss()
        is_vector = _has_one_prediction(loss, y)
        if not self._standardises(loss):
            coding = Coding(is_vector, logarithmic=has_formula_of(loss, Poisson))
            return Targets(y, weight, coding, covariates=covariates)
        origin, unit = location_and_scale(y, weight, bool(self.fit_intercept), covariates)
        standard = (y - origin) / unit
        if covariates is None and any(has_formula_of(loss, kind) for kind in _BOUNDED_SLOPE):
            standard = standard.clip(-_OUT_OF_REACH, _OUT_OF_REACH)
        return Targets(standard, weight, Coding(is_vector, unit, origin), covariates=covariates)

    def _held_out_targets(self, y: Data, weight: Array) -> tuple[Array, Array]:
        coding = self._fitted.coding
        y = real_targets(y, len(weight))
        return (y - coding.origin) / coding.unit, weight

    def _with_loss_object(self) -> dict[str, object]:
        return super()._with_loss_object() | {"scale_target": self._standardises(self._loss())}

    def _standardises(self, loss: Loss | JointLoss) -> bool:
        if self.scale_target not in ("auto", True, False):
            raise ValueError(f"scale_target must be 'auto' or a bool, not {self.scale_target!r}.")
        if self.scale_target == "auto":
            stated = loss is self.loss or self.normalize is None
            return not stated and takes_standardised(loss)
        if self.scale_target and not takes_standardised(loss):
            raise ValueError(
                f"scale_target=True would change the meaning of {loss}, which is not known to "
                "compare each prediction with a target of any sign in the same unit. Leave "
                "scale_target out."
            )
        return bool(self.scale_target)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss == "poisson" or has_formula_of(
            self.loss, Poisson
        )
        return tags


def _has_one_prediction(loss: Loss | JointLoss, y: Array) -> bool:
    """For each row, as opposed to a row of them."""
    if isinstance(loss, JointLoss):
        return loss.outputs is None
    return y.ndim == 1 or not is_elementwise(loss)


@dataclass(repr=False, eq=False, kw_only=True)
class MKLRegressor(Regression):
    """A regressor that learns a weighted sum of kernels.

    y is a vector, or a matrix with a column for each target. See `BaseMKL` for the parameters,
    attributes and methods that all the estimators share.

    Args:
        p: The kernel weights satisfy ‖θ‖_p ≤ 1. At p = 1 few kernels get weight, and at infinity
            all get the same. It is not used if `norm` is given.
        C: The weight of the loss against the regulariser. A larger C fits the training rows more
            closely.
        loss: One of "epsilon_insensitive", "squared", "huber", "quantile" and "poisson", or an
            object from `unimkl.losses`. With the Poisson loss the model is the logarithm of the
            mean, and `predict` gives the mean.
        scale_target: Whether to standardise the target for the fit, in a way that outliers do not
            upset, so that C and the loss do not depend on its unit. "auto" does so unless `loss` is
            an object or "poisson", or `normalize` is None. Predictions, `dual_coef_` and
            `intercept_` are in the target's own unit either way.
        joint: Whether all columns of y share one set of kernel weights. If not, each learns its
            own.
        fit_intercept: Whether the model has a constant term.
    """

    p: float = 2.0
    C: float = 1.0
