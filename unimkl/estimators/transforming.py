"""The learnt kernel as a scikit-learn transformer."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_feature_names_in

from unimkl.arrays import Array, Data
from unimkl.estimators.predicting import Predicting


class Transforming(TransformerMixin, Predicting):
    """The methods of a transformer. They are absent if the estimator has a `rank`."""

    def transform(self, X: Data) -> Array:
        """Evaluate the learnt kernel between the rows of X and the training rows.

        If each task has its own kernel weights, their mean is used.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            A matrix of shape (rows, training rows).
        """
        fitted = self._fitted
        theta = np.mean([solution.theta for solution in fitted.solutions], axis=0)
        return fitted.against_training(self._new_rows(X), theta)

    def fit_transform(self, X: Data, y: Data = None, **options: Data) -> Array:
        """Fit the model, and evaluate the learnt kernel among its training rows.

        Args:
            X: The training rows, as for `fit`.
            y: Their targets.
            **options: Further arguments of `fit`, such as `sample_weight`.

        Returns:
            A square matrix, with a row and a column for each training row.
        """
        return self.fit(X, y, **options).transform(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns that `transform` gives.

        Args:
            input_features: The names of the columns of X. They are only checked against those in
                `fit`.

        Returns:
            A name for each training row, such as "mklclassifier0".
        """
        rows = range(len(self._fitted.solutions[0].alpha))
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array([f"{type(self).__name__.lower()}{row}" for row in rows], dtype=object)


def _has_training_rows(model: Transforming) -> bool:
    if getattr(model, "rank", None) is not None:
        raise AttributeError("With rank=, a model holds no training rows. Use learnt_kernel(X, Z).")
    return True


# scikit-learn wraps these for `set_output` when the class is made, so the condition goes on after.
for _method in ("transform", "fit_transform", "get_feature_names_out"):
    setattr(Transforming, _method, available_if(_has_training_rows)(vars(Transforming)[_method]))
