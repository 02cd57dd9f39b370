"""Regression with one target or several."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from unimkl.arrays import Array, Data
from unimkl.estimators.base import chosen_loss
from unimkl.estimators.supervised import Supervised
from unimkl.estimators.targets import Coding, Targets, checked_targets
from unimkl.losses import EpsilonInsensitive, Huber, Loss, Quantile, Squared
from unimkl.parameters import has_formula_of

_LOSSES = {
    "epsilon_insensitive": EpsilonInsensitive,
    "squared": Squared,
    "huber": Huber,
    "quantile": Quantile,
}
# An outlier deviates `_FENCE` times as far as this share of the rows do. For a normal target that
# is nearly six standard deviations, so clean data keep their plain mean and deviation.
_BULK = 0.85
_FENCE = 4
# A loss of bounded slope does not care how far away a target is that f cannot reach. But its term
# would swamp the objective, and with it the gap, so such targets are brought in to this distance.
_OUT_OF_REACH = 1e5


@dataclass(repr=False, eq=False, kw_only=True)
class Regression(MultiOutputMixin, RegressorMixin, Supervised):
    """One task for each column of y."""

    loss: Loss | str | None = "epsilon_insensitive"
    scale_target: bool | str = "auto"

    def predict(self, X: Data) -> Array:
        return self._decision_values(X)

    def score(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> float:
        """R² of `predict`."""
        return super().score(X, *self._aligned(X, y, sample_weight))

    def _loss(self) -> Loss:
        return chosen_loss(self.loss, _LOSSES, ("real",))

    def _targets(self, y: Data, weight: Array) -> Targets:
        if hasattr(y, "shape") and len(y.shape) == 2:
            self._check_tasks(y.shape[1], y.shape[0])
        y = checked_targets(checked_targets(y, len(weight)).astype(float), len(weight))
        if self.scale_target not in ("auto", True, False):
            raise ValueError(f"scale_target must be 'auto' or a bool, not {self.scale_target!r}.")
        stated = isinstance(self.loss, Loss) or self.normalize is None
        if not self.scale_target or (self.scale_target == "auto" and stated):
            return Targets(y, weight, Coding(is_vector=y.ndim == 1))
        origin, unit = _location_and_scale(y, weight, bool(self.fit_intercept))
        standard = (y - origin) / unit
        if any(
            has_formula_of(self._loss(), kind) for kind in (EpsilonInsensitive, Huber, Quantile)
        ):
            standard = standard.clip(-_OUT_OF_REACH, _OUT_OF_REACH)
        return Targets(standard, weight, Coding(is_vector=y.ndim == 1, unit=unit, origin=origin))


def _location_and_scale(y: Array, weight: Array, centred: bool) -> tuple[Array, Array]:
    """The mean and standard deviation of each target, after drawing its outliers in to a fence.

    The fence is set by the rows that differ from the median, so it also suits a target that is
    mostly zero.
    """
    y, weight = y[weight > 0], weight[weight > 0]
    weights = np.broadcast_to(weight, y.T.shape).T
    centre = _quantile(y, 0.5, weights) if centred else np.zeros(y.shape[1:])
    deviation = y - centre
    differs = (deviation != 0) | ~deviation.any(axis=0)
    fence = _FENCE * _quantile(np.abs(deviation), _BULK, np.where(differs, weights, 0.0))
    deviation = deviation.clip(-fence, fence)
    share = weight / weight.sum()
    shift = share @ deviation if centred else 0.0
    scale = np.sqrt(share @ (deviation - shift) ** 2)
    return centre + shift, np.where(scale > 0, scale, 1.0)


def _quantile(values: Array, share: float, weights: Array) -> Array:
    return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")


@dataclass(repr=False, eq=False, kw_only=True)
class MKLRegressor(Regression):
    """A regressor that learns its kernel. See `BaseMKL` for the shared parameters and attributes.

    Args:
        p: Kernel weights satisfy ‖theta‖_p ≤ 1: sparse at 1, all equal at infinity.
        C: The weight of the loss.
        loss: "epsilon_insensitive", "squared", "huber", "quantile" or a loss object.
        scale_target: Whether to fit the target standardised, in a way that outliers do not upset,
            which frees C and the loss of its unit. "auto" does, unless `loss` is an object or
            `normalize` is None. Predictions, `dual_coef_` and `intercept_` are in the target's
            own unit either way.
        joint: Learn one set of kernel weights for all columns of y, or else one for each.
        fit_intercept: Whether the model has an intercept.
    """

    p: float = 2.0
    C: float = 1.0
