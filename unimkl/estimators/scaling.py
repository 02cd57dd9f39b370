"""Standardising a regression target, in a way that outliers do not upset."""

import math

import numpy as np

from unimkl.arrays import Array
from unimkl.estimators.losses import is_elementwise
from unimkl.fits.unpenalised import Unpenalised
from unimkl.losses import JointLoss, Loss

# An outlier deviates `_FENCE` times as far as this share of the rows do. For a normal target that
# is nearly six standard deviations, so clean data keep their plain mean and deviation.
_BULK = 0.85
_FENCE = 4
_HUBER_ROUNDS = 20  # on the covariates: a scale needs few digits, and clean data need one round
# Where the covariates explain nearly all of a target, what is left may be rounding. So the unit
# is at least this share of the target's own.
_LEAST_SHARE = 1e-4
_TRIAL_TARGETS = np.array([-2.0, 0.5, 3.0])  # typical standardised ones, at which a loss is tried
_TRIAL_RESIDUALS = np.array([[-0.25], [0.25]])


def location_and_scale(
    y: Array, weight: Array, centred: bool, covariates: Array | None
) -> tuple[Array, Array]:
    """Each target's mean, and the deviation of what the covariates leave for the kernels."""
    used = weight > 0
    y, weight = y[used], weight[used]
    location, scale = _moments(y, weight, centred)
    if covariates is not None:
        Z = Unpenalised.of(covariates, used, centred, centred).columns[used]
        _, left = _moments(_residuals(y - location, weight, Z), weight, centred)
        scale = np.maximum(left, _LEAST_SHARE * scale)
    return location, np.where(scale > 0, scale, 1.0)


@np.errstate(all="ignore")
def takes_standardised(loss: Loss | JointLoss) -> bool:
    """Whether its predictions are in the target's unit, and targets of either sign suit it.

    That is so if the loss is least at t = y, or if its slope depends on y − t alone.
    """
    if not is_elementwise(loss):
        return False
    rises = loss(_TRIAL_TARGETS + _TRIAL_RESIDUALS, _TRIAL_TARGETS) - loss(
        _TRIAL_TARGETS, _TRIAL_TARGETS
    )
    return bool(np.isfinite(rises).all() and (rises.min() >= 0 or np.allclose(rises, rises[:, :1])))


def _moments(y: Array, weight: Array, centred: bool) -> tuple[Array, Array]:
    """The mean and standard deviation of each target, after drawing its outliers in."""
    centre = _quantile(y, 0.5, _by_entry(weight, y)) if centred else np.zeros(y.shape[1:])
    deviation = _fenced(y - centre, weight)
    share = weight / weight.sum()
    shift = share @ deviation if centred else 0.0
    return centre + shift, np.sqrt(share @ (deviation - shift) ** 2)


def _residuals(y: Array, weight: Array, Z: Array) -> Array:
    """Those of Huber's regression on Z, by repeated least squares on the fenced residuals."""
    root = np.sqrt(weight)
    least_squares = np.linalg.pinv(Z * root[:, None]) * root
    for _ in range(_HUBER_ROUNDS):
        y = y - Z @ (least_squares @ _fenced(y, weight))
    return y


def _fenced(deviation: Array, weight: Array) -> Array:
    """The fence is set by the rows that deviate, so it also suits a target that is mostly zero."""
    differs = (deviation != 0) | ~deviation.any(axis=0)
    weights = np.where(differs, _by_entry(weight, deviation), 0.0)
    fence = _FENCE * _quantile(np.abs(deviation), _BULK, weights)
    return deviation.clip(-fence, fence)


def _by_entry(weight: Array, y: Array) -> Array:
    return np.broadcast_to(weight, y.T.shape).T


def _quantile(values: Array, share: float, weights: Array) -> Array:
    if not np.ptp(weights):  # a plain sort is ten times as quick
        return np.sort(values.T.copy())[..., math.ceil(share * len(values)) - 1]
    return np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf")
