"""Survival analysis with Cox's proportional hazards."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from unimkl.arguments import positive, row_weights
from unimkl.arrays import Array, Data
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.concordance import concordance
from unimkl.estimators.targets import Coding, Hazard, Targets, real_targets
from unimkl.estimators.tasks import Setting
from unimkl.frames import Frame, is_frame
from unimkl.kernels.columns import one_column
from unimkl.losses import Cox, JointLoss, Loss
from unimkl.losses.cox import RiskSets
from unimkl.norms import Regulariser
from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.spans import predictions

_FORMS = (
    "y must be scikit-survival's record array, or have two columns: the time, and then 1 for an "
    "event or 0 for a censored time"
)


@dataclass(repr=False, eq=False, kw_only=True)
class MKLSurvival(BaseMKL):
    """A Cox proportional-hazards model that learns a weighted sum of kernels.

    y has two columns: the time, and then 1 for an event or 0 for a censored time. It may also be
    scikit-survival's record array. Tied times are treated by Breslow's method. See `BaseMKL` for
    the parameters, attributes and methods that all the estimators share.

    Args:
        p: The kernel weights satisfy ‖θ‖_p ≤ 1. At p = 1 few kernels get weight, and at infinity
            all get the same. It is not used if `norm` is given.
        C: The weight of the loss against the regulariser. A larger C fits the training rows more
            closely.

    Attributes:
        event_times_: The distinct times of the training events, in ascending order.
    """

    p: float = 2.0
    C: float = 1.0

    def predict(self, X: Data) -> Array:
        """Predict the risk of each row. A higher risk means an earlier event.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            The logarithm of each row's hazard, up to a term that is the same for all rows.
        """
        return self._decision_values(X)

    def predict_cumulative_hazard_function(self, X: Data, times: ArrayLike | None = None) -> Array:
        """Predict each row's cumulative hazard, from Breslow's estimate of the baseline.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.
            times: The times at which to evaluate it, which are `event_times_` by default.

        Returns:
            A matrix of shape (rows, times).
        """
        known, logarithms = self._hazard
        at = known if times is None else np.atleast_1d(np.asarray(times, dtype=float))
        if at.ndim != 1 or np.isnan(at).any():
            raise ValueError(f"times must be a list of numbers, not {times!r}.")
        baseline = np.append(-np.inf, logarithms)[known.searchsorted(at, side="right")]
        return self._decision_values(X, partial(_hazards, baseline))

    def predict_survival_function(self, X: Data, times: ArrayLike | None = None) -> Array:
        """Predict each row's chance of having no event up to and including a time.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.
            times: The times at which to evaluate it, which are `event_times_` by default.

        Returns:
            A matrix of probabilities, of shape (rows, times).
        """
        return np.exp(-self.predict_cumulative_hazard_function(X, times))

    def score(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> float:
        """Measure Harrell's concordance index of the predicted risks.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.
            y: Their times and events, in the same form as in `fit`.
            sample_weight: The weight of each row in the score. By default all are 1.

        Returns:
            Of the pairs of rows in which one is known to have had its event first, the share in
                which that row has the higher risk. Guessing gives 0.5, and a perfect order gives 1.
        """
        risk = np.asarray(self.predict(X))
        y, sample_weight = self._aligned(X, y, sample_weight)
        return concordance(_outcomes(y, len(risk)), risk, row_weights(sample_weight, len(risk)))

    @property
    def event_times_(self) -> Array:
        return self._hazard.times.copy()

    @property
    def _hazard(self) -> Hazard:
        hazard = self._fitted.coding.hazard
        assert hazard is not None
        return hazard

    def _loss(self) -> Cox:
        return Cox()

    def _targets(self, y: Data, weight: Array, covariates: Array | None) -> Targets:
        coding = Coding(is_vector=True)
        return Targets(_outcomes(y, len(weight)), weight, coding, covariates=covariates)

    def _held_out_targets(self, y: Data, weight: Array) -> tuple[Array, Array]:
        return _outcomes(y, len(weight)), weight

    def _tasks(self, targets: Targets, loss: Loss | JointLoss, norm: Regulariser) -> list[Setting]:
        C = positive("C", self.C)
        return [Setting(loss, norm, targets.weight, targets.y, C, covariates=targets.covariates)]

    def _intercept_absorbs_shifts(self) -> bool:
        return True

    def _final_coding(self, coding: Coding, problem: Problem, solution: Solution) -> Coding:
        (f,) = predictions(problem, solution, None)
        time, event = problem.y.T
        sets = RiskSets.of(problem.y, problem.sample_weight)
        times = np.unique(time[(event > 0) & (problem.sample_weight > 0)])
        return replace(coding, hazard=Hazard(times, sets.log_hazards(f[sets.members])))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _outcomes(y: Data, n: int) -> Array:
    """The time and the event as two columns. A field or a column of booleans is the event."""
    if is_frame(y):
        frame = Frame(y)
        y = _time_first([one_column(frame, j) for j in range(frame.shape[1])])
    elif y is not None and (names := np.asarray(y).dtype.names):
        y = _time_first([np.asarray(y)[name] for name in names])
    try:
        y = real_targets(y, n)
    except TypeError as error:
        raise ValueError(f"{_FORMS} ({error}).") from None
    if y.shape[1:] != (2,):
        raise ValueError(f"{_FORMS}. It has shape {y.shape}.")
    if not _is_indicator(y[:, 1]):
        hint = " They look swapped." if _is_indicator(y[:, 0]) else ""
        raise ValueError(f"{_FORMS}. Its second column holds {np.unique(y[:, 1])[:4]}.{hint}")
    if y[:, 0].min() < 0:
        raise ValueError("y holds a negative time.")
    return y


def _time_first(columns: list[Array]) -> Array:
    if any(column.dtype.kind in "mM" for column in columns):
        raise ValueError(f"{_FORMS}. Give the time as a number, such as days since entry.")
    return np.column_stack(sorted(columns, key=lambda column: column.dtype == bool))


def _is_indicator(column: Array) -> bool:
    return bool(np.isin(column, (0, 1)).all())


@np.errstate(over="ignore")
def _hazards(baseline: Array, risk: Array) -> Array:
    return np.exp(risk[:, None] + baseline)
