"""Binary, multiclass and multilabel classification."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d, compute_class_weight
from sklearn.utils.metaestimators import available_if

from unimkl.arrays import Array, Data
from unimkl.estimators.losses import chosen_loss, is_elementwise
from unimkl.estimators.supervised import Supervised
from unimkl.estimators.targets import Coding, Targets, checked_targets
from unimkl.losses import (
    CrammerSinger,
    Hinge,
    JointLoss,
    Logistic,
    Loss,
    Multinomial,
    Squared,
    SquaredHinge,
)
from unimkl.parameters import has_formula_of

_LOSSES: dict[str, type[Loss | JointLoss]] = {
    "hinge": Hinge,
    "squared_hinge": SquaredHinge,
    "logistic": Logistic,
    "squared": Squared,
    "multinomial": Multinomial,
    "crammer_singer": CrammerSinger,
}


def _is_multiclass(loss: object) -> bool:
    """Of a loss or its name, which need not be valid."""
    return getattr(_LOSSES.get(loss) if isinstance(loss, str) else loss, "targets", "") == "classes"


def _has_probabilities(model: "Classification") -> bool:
    named = model.loss in ("logistic", "multinomial")
    if named or has_formula_of(model.loss, Logistic) or has_formula_of(model.loss, Multinomial):
        return True
    raise AttributeError("Probabilities need loss='logistic' or loss='multinomial'.")


@dataclass(repr=False, eq=False, kw_only=True)
class Classification(ClassifierMixin, Supervised):
    """One task of -1 against +1 for two classes, and otherwise one for each class or label.

    A multiclass loss instead takes the classes' numbers, and has a prediction for each class.
    """

    loss: Loss | JointLoss | str | None = "hinge"
    class_weight: Mapping[Hashable, float] | str | None = None

    @property
    def classes_(self) -> Array:
        classes = self._fitted.coding.classes
        assert classes is not None
        return classes

    def decision_function(self, X: Data) -> Array:
        """Compute the scores from which `predict` chooses.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            For two classes, a vector that is positive where `classes_[1]` is predicted. Otherwise
                it is a matrix with a column for each class or label.
        """
        return self._decision_values(X)

    def predict(self, X: Data) -> Array:
        """Predict the class, or the labels, of each row.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A vector of classes, or a matrix of 0 and 1 if y was such a matrix.
        """
        return self._decision_values(X, partial(_labels, self._fitted.coding))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Data) -> Array:
        """Estimate probabilities. Only the logistic and the multinomial loss give them.

        If each class was fitted against the rest, a row's probabilities are scaled to sum to 1.
        Those of the labels of a multilabel model are not.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A matrix with a column for each entry of `classes_`.
        """
        return np.exp(self.predict_log_proba(X))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Data) -> Array:
        """Compute the logarithms of `predict_proba`, without its underflow.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A matrix with a column for each entry of `classes_`.
        """
        return self._decision_values(X, partial(_log_probabilities, self._fitted.coding))

    def score(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy of `predict`.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.
            y: Their true classes or labels.
            sample_weight: The weight of each row in the score. By default all are 1.

        Returns:
            The share of the rows that are predicted correctly. With several labels, all of a row's
                must be right.
        """
        return super().score(X, *self._aligned(X, y, sample_weight))

    def _loss(self) -> Loss | JointLoss:
        loss = chosen_loss(self.loss, _LOSSES, ("labels", "real", "classes"))
        if loss.targets != "classes" and not is_elementwise(loss):
            raise ValueError(
                f"A classifier's loss takes one label of -1 or +1 at a time, or is a multiclass "
                f"loss, but {loss} is neither. Code y yourself, and use MKLRegressor or Problem."
            )
        return loss

    def _targets(self, y: Data, weight: Array, covariates: Array | None) -> Targets:
        y = checked_targets(y, len(weight))
        coded = self._multilabel if y.ndim == 2 and y.shape[1] > 1 else self._one_label
        return coded(y, weight)._replace(covariates=covariates)

    def _one_label(self, y: Array, weight: Array) -> Targets:
        y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        classes = _classes(y[weight > 0])
        self._check_tasks(len(classes), len(y))
        if self.class_weight is not None:
            weight = self._weighted(y, weight, classes)
        coding = Coding(len(classes) == 2, classes=classes, competing=_is_multiclass(self.loss))
        return Targets(_coded(coding, y), weight, coding)

    def _held_out_targets(self, y: Data, weight: Array) -> tuple[Array, Array]:
        coding = self._fitted.coding
        y = checked_targets(y, len(weight))
        if coding.indicator is not None:
            return np.where(y == 1, 1.0, -1.0), weight
        y = column_or_1d(y)
        if not (known := (y[:, None] == self.classes_).any(axis=1)).all():
            raise ValueError(
                f"y holds {y[~known].tolist()[0]!r}, which is none of the model's classes."
            )
        if self.class_weight is not None:
            weight = self._weighted(y, weight, np.unique(y[weight > 0]))
        return _coded(coding, y), weight

    def _multilabel(self, y: Array, weight: Array) -> Targets:
        if _is_multiclass(self.loss):
            raise ValueError(
                f"{self._loss()} needs one class for each row, but y has shape {y.shape}. For "
                "several labels a row, use a loss such as 'logistic' or 'hinge'."
            )
        self._check_tasks(y.shape[1], len(y))
        if not np.isin(y, (0, 1)).all():
            raise ValueError(
                "Unknown label type: a 2-D y must hold only 0 and 1, a column a label."
            )
        if len(fixed := np.flatnonzero((y[weight > 0] == y[weight.argmax()]).all(axis=0))):
            raise ValueError(f"Column {fixed[0]} of y has only one class: it never varies.")
        coding = Coding(is_vector=False, classes=np.arange(y.shape[1]), indicator=y.dtype.str)
        weights = None
        if self.class_weight is not None:
            weights = np.array([self._weighted(c, weight, np.arange(2)) for c in y.T]).T
        return Targets(np.where(y == 1, 1.0, -1.0), weight, coding, weights)

    def _weighted(self, y: Array, weight: Array, classes: Array) -> Array:
        """Sample weights times class weights. "balanced" counts a row as often as its weight."""
        members = y[:, None] == classes
        if self.class_weight == "balanced":
            factors = weight.sum() / (len(classes) * (weight @ members))
        else:
            factors = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if not (np.isfinite(factors) & (factors > 0)).all():
            raise ValueError(f"class_weight must be positive and finite, not {self.class_weight}.")
        return weight * (members @ factors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = not _is_multiclass(self.loss)
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class MKLClassifier(Classification):
    """A classifier that learns a weighted sum of kernels.

    y holds a class for each row, or is a matrix of 0 and 1 with a column for each label. See
    `BaseMKL` for the parameters, attributes and methods that all the estimators share.

    Args:
        p: The kernel weights satisfy ‖θ‖_p ≤ 1. At p = 1 few kernels get weight, and at infinity
            all get the same. It is not used if `norm` is given.
        C: The weight of the loss against the regulariser. A larger C fits the training rows more
            closely.
        loss: The losses "hinge", "squared_hinge", "logistic" and "squared" fit each class against
            the rest, while "multinomial" and "crammer_singer" fit all classes together. It may also
            be an object from `unimkl.losses`.
        class_weight: A dict with a factor on the sample weights of each class, or "balanced" to
            give every class the same total weight.
        joint: Whether all classes or labels share one set of kernel weights. If not, each learns
            its own.
        fit_intercept: Whether the model has a constant term.

    Attributes:
        classes_: The classes in ascending order, or the numbers of the labels if y was a matrix.
    """

    p: float = 2.0
    C: float = 1.0


def _coded(coding: Coding, y: Array) -> Array:
    members = y[:, None] == coding.classes  # a row of no weight may be in none
    if coding.competing:
        return members.argmax(axis=1)
    return np.where(members[:, 1] if coding.is_vector else members, 1.0, -1.0)


def _labels(coding: Coding, scores: Array) -> Array:
    if coding.indicator is not None:
        return (scores > 0).astype(coding.indicator)
    assert coding.classes is not None
    return coding.classes[np.where(scores > 0, 1, 0) if scores.ndim == 1 else scores.argmax(axis=1)]


def _log_probabilities(coding: Coding, scores: Array) -> Array:
    if coding.indicator is not None:
        return log_expit(scores)
    if scores.ndim == 1:
        return log_expit(np.column_stack([-scores, scores]))
    return log_softmax(scores if coding.competing else log_expit(scores), axis=1)


def _classes(y: Array) -> Array:
    if y.dtype.kind == "f" and (y != y.round()).any():
        raise ValueError("Unknown label type: y is continuous. Use MKLRegressor for such targets.")
    try:
        classes = np.unique(y)
        if (classes != classes).any():
            raise ValueError("Input y contains NaN.")
    except TypeError as error:
        raise ValueError("Unknown label type: y has missing labels or mixed types.") from error
    if len(classes) < 2:
        raise ValueError("y has only one class among the examples of positive weight.")
    return classes
