"""Checking a problem's data, and stating the data fit that suits its loss."""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array, Data
from unimkl.fits.base import DataFit
from unimkl.fits.joint import Joint
from unimkl.fits.multiclass import MulticlassHinge, Softmax
from unimkl.fits.separable import Separable
from unimkl.fits.smooth import Smooth
from unimkl.fits.survival import Survival
from unimkl.fits.unpenalised import Unpenalised
from unimkl.losses import Cox, CrammerSinger, JointLoss, Loss, Multinomial
from unimkl.parameters import has_formula_of

_BUILT_IN: dict[type[JointLoss], type[Joint]] = {
    Multinomial: Softmax,
    CrammerSinger: MulticlassHinge,
    Cox: Survival,
}
_SHOWN = 6  # distinct labels, in a message
_FEW_CLASSES = 6  # beyond this, more classes than examples mean that y holds something else
_STEP = 1e-5  # of the differences against which a user's derivatives are checked
_AGREEMENT = 1e-4  # of the gradient's length, within which the two slopes must agree
_PROBES = 3  # random points and directions at which they are compared


class Observations(NamedTuple):
    """The checked data of a problem. alpha and the predictions have the shape `layout`."""

    y: Array
    weight: Array
    covariates: Array | None
    layout: tuple[int, ...]

    @property
    def tasks(self) -> int:
        return self.layout[1] if len(self.layout) > 1 else 1


def observations(
    loss: Loss | JointLoss, n: int, y: Data, weight: Data, covariates: Data
) -> Observations:
    """Read-only copies. Raises ValueError for data that the loss cannot take."""
    if loss.targets == "survival" and np.asarray(y).dtype.names:
        raise ValueError(f"{loss} takes no records: stack the time and the event as two columns.")
    y = _checked("y", np.ones(n) if loss.targets == "none" else y, n)
    layout = _joint_layout(loss, y) if isinstance(loss, JointLoss) else _scalar_layout(loss, y)
    weight = _checked("sample_weight", np.ones(n) if weight is None else weight, n)
    if weight.ndim == 2 and (weight.shape != layout or isinstance(loss, JointLoss)):
        raise ValueError(
            f"sample_weight has shape {weight.shape}, but y has {y.shape}: give one weight for "
            "each example."
        )
    if weight.min() < 0 or not weight.any(axis=0).all():
        raise ValueError("sample_weight must be non-negative, and not all zero.")
    if covariates is not None:
        covariates = _checked("covariates", covariates, n).reshape(n, -1)
    return Observations(y, weight, covariates, layout)


def data_fit(
    loss: Loss | JointLoss, sample: Observations, C: float, fit_intercept: bool
) -> DataFit:
    """Raises ValueError if the problem plainly has no minimum."""
    n = len(sample.y)
    has_intercept = fit_intercept and loss.targets != "survival"
    unpenalised = Unpenalised.plain(n, has_intercept)
    if sample.covariates is not None:
        used = sample.weight.reshape(n, -1).max(axis=1) > 0
        centred = (has_intercept and not loss.total) or loss.targets == "survival"
        unpenalised = Unpenalised.of(sample.covariates, used, has_intercept, centred)
    if isinstance(loss, JointLoss):
        return _joint_fit(loss, sample, C, unpenalised)
    return _separable_fit(loss, sample, C, unpenalised)


def _separable_fit(
    loss: Loss, sample: Observations, C: float, unpenalised: Unpenalised
) -> Separable:
    n, T = len(sample.y), sample.tasks
    targets = np.ascontiguousarray(sample.y.reshape(n, T, *loss.target_shape).swapaxes(0, 1))
    costs = np.ascontiguousarray(loss.costs(C, np.full((T, n), sample.weight.T).T).T)
    if loss.targets == "labels":
        _check_labels(loss, targets, costs, unpenalised.has_intercept)
    loss.verify(targets)
    fit = Separable(loss, targets, costs, unpenalised)
    if fit.has_intercept and not (loss.quadratic or loss.total):
        _check_levels_off(fit)
    return fit


def _check_levels_off(fit: Separable) -> None:
    """If every example draws the intercept the same way, that must end somewhere."""
    least_pull = max(fit.lower.sum(axis=1).max(), -fit.upper.sum(axis=1).min())
    if least_pull > 0 or (least_pull == 0 and fit.loss.states_derivatives):
        raise ValueError(
            f"{fit.loss} has no minimum for these targets: it falls for ever as the intercept "
            "moves. Check y, or use fit_intercept=False."
        )


def _joint_fit(loss: JointLoss, sample: Observations, C: float, unpenalised: Unpenalised) -> Joint:
    y, weight = sample.y, sample.weight
    if loss.targets == "classes" and unpenalised.has_intercept:
        missing = np.setdiff1d(np.arange(sample.tasks), y[weight > 0])
        if len(missing):
            raise ValueError(
                f"Class {missing[0]} has no example of positive weight. y must number the classes "
                "0, 1, … without gaps; MKLClassifier takes any labels."
            )
    if loss.targets == "survival" and not (y[:, 1] * weight).any():
        raise ValueError("y has no event among the examples of positive weight.")
    for known, kind in _BUILT_IN.items():
        if has_formula_of(loss, known):
            return kind(loss, y, C, weight, unpenalised, sample.layout)
    if np.ptp(weight):
        raise ValueError(
            "A JointLoss has no term for each example that sample_weight could multiply. Write "
            "the weights into its formula."
        )
    if type(loss).derivatives is JointLoss.derivatives:
        return Joint(loss, y, C, weight, unpenalised, sample.layout)
    return _verified(Smooth(loss, y, C, weight, unpenalised, sample.layout))


def _verified(fit: Smooth) -> Smooth:
    """The certificate rests on a user's gradient, so it is compared with the formula."""
    for t, d in np.random.default_rng(0).normal(size=(_PROBES, 2, *fit.shape)):
        try:
            gradient, hessian = fit.derivatives(t)
            hessian(d)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "derivatives(t, y) must return a gradient shaped like t, and a Hessian that "
                f"multiplies t.ravel(): {error}"
            ) from error
        claimed = float(np.vdot(gradient, d))
        measured = (fit.value(t + _STEP * d) - fit.value(t - _STEP * d)) / (2 * _STEP)
        if not abs(claimed - measured) <= _AGREEMENT * np.linalg.norm(gradient):
            raise ValueError(
                f"The gradient of {fit.loss} is wrong: along a random direction it gives the slope "
                f"{claimed / fit.C:.8g}, and the formula gives {measured / fit.C:.8g}."
            )
    return fit


def _scalar_layout(loss: Loss, y: Array) -> tuple[int, ...]:
    if loss.y_columns is None:
        return y.shape
    if y.shape[1:] != loss.target_shape:
        raise ValueError(f"{loss} needs y of shape {(len(y), loss.y_columns)}, not {y.shape}.")
    return (len(y),)


def _joint_layout(loss: JointLoss, y: Array) -> tuple[int, ...]:
    if loss.targets == "classes":
        most = max(len(y), _FEW_CLASSES)
        if y.ndim != 1 or y.min() < 0 or (y % 1).any() or not 0 < y.max() < most:
            raise ValueError(
                f"{loss} needs a vector of two or more classes 0, 1, …, but y holds "
                f"{np.unique(y)[:_SHOWN]}. MKLClassifier takes any labels."
            )
        return len(y), int(y.max()) + 1
    if loss.targets == "survival" and (y.shape[1:] != (2,) or not np.isin(y[:, 1], (0, 1)).all()):
        raise ValueError(f"{loss} needs y of shape (n, 2): the time, then 1 for an event or 0.")
    return (len(y),) if loss.outputs is None else (len(y), loss.outputs)


def _checked(name: str, values: Data, n: int) -> Array:
    try:
        if np.asarray(values).dtype.kind in "USVc":
            raise TypeError
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        hint = ": labels are -1 and +1 (MKLClassifier takes any)" if name == "y" else ""
        raise ValueError(f"{name} must hold real numbers{hint}.") from None
    if array.ndim not in (1, 2) or len(array) != n or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, but the kernels have {n} examples.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} has non-finite entries (NaN or infinity).")
    array.flags.writeable = False
    return array


def _check_labels(loss: Loss, targets: Array, costs: Array, has_intercept: bool) -> None:
    if (np.abs(targets) != 1).any():
        raise ValueError(
            f"{loss} needs the labels -1 and +1, but y holds {np.unique(targets)[:_SHOWN]}. "
            "MKLClassifier takes any labels."
        )
    present = targets * (costs > 0)
    if has_intercept and (present.max(axis=1) - present.min(axis=1)).min() < 2:
        raise ValueError(
            "y has only one class among the examples of positive weight. That needs "
            "fit_intercept=False."
        )
