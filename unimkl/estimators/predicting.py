"""Evaluating a fitted estimator on new rows, which may be memory-mapped or a Dask collection."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data
from unimkl.estimators.attributes import FittedAttributes
from unimkl.estimators.fitted import Fitted
from unimkl.estimators.inputs import new_rows
from unimkl.estimators.precomputed import Precomputed
from unimkl.frames import is_lazy
from unimkl.kernels.tiles import spans

_MAPPED_ROWS = 100_000  # of a memory-mapped X, that are converted and predicted at once


class Predicting(FittedAttributes):
    """The methods that need only the `Fitted` record, and none of the parameters."""

    def contributions(self, X: Data) -> Array:
        """Split the decision values into a part for each kernel.

        The sum of the parts, plus `intercept_` and `Z @ covariate_coef_.T` for any covariates Z,
        gives the decision values.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.

        Returns:
            An array of shape (rows, M), or (rows, M, tasks) if the decision values are a matrix.
        """
        return self._by_rows(X, Fitted.contributions, (self._fitted.source.M,))

    def learnt_kernel(self, X: Data, Z: Data = None) -> Array | float:
        """Evaluate the learnt kernel Σ_m θ_m k_m, where each k_m is normalised as in `fit`.

        Args:
            X: The rows to evaluate, in the same form as in `fit`.
            Z: The rows to compare them with, which are X itself by default. Precomputed kernels
                take no Z, since their columns are the training rows.

        Returns:
            A matrix with a row for each row of X and a column for each row of Z. If each task has
                its own kernel weights, there is a first axis over the tasks. Two vectors give a
                number, as `KernelRidge` and `KernelPCA` expect of a callable kernel.
        """
        if _is_one_row(X) and _is_one_row(Z):
            return self._learnt_matrix(X.reshape(1, -1), Z.reshape(1, -1))[..., 0, 0][()]
        return self._learnt_matrix(X, Z)

    def _new_rows(self, X: Data) -> Data:
        fitted = self._fitted
        if isinstance(fitted.source, Precomputed):
            return fitted.source.new_stack(X)
        return new_rows(X, fitted.source.kernels, fitted.layout, self)

    def _decision_values(self, X: Data, then: Callable[[Array], Array] = np.asarray) -> Array:
        """`then` applied to the decision values, which are (rows,) or (rows, tasks)."""
        return self._by_rows(X, Fitted.outputs, (), then)

    def _by_rows(
        self,
        X: Data,
        evaluate: Callable[[Fitted, Data], Array],
        shape: tuple[int, ...],
        then: Callable[[Array], Array] = np.asarray,
    ) -> Array:
        """`then` applied to the result of `evaluate`, which has this `shape` for each row and task.

        If X is a Dask collection, so is the result.
        """
        if is_lazy(X):
            from unimkl.runtime.cluster import by_blocks

            like = self._fitted.coding.shaped(np.zeros((1, *shape, len(self.intercept_))))
            block = partial(copy.copy(self)._by_rows, evaluate=evaluate, shape=shape, then=then)
            return by_blocks(block, X, then(like))
        found = [evaluate(self._fitted, self._new_rows(part)) for part in _parts(X)]
        return then(found[0] if len(found) == 1 else np.concatenate(found))

    def _learnt_matrix(self, X: Data, Z: Data) -> Array:
        fitted = self._fitted
        if not isinstance(fitted.source, Precomputed):
            rows = self._new_rows(X)
            matrix = partial(fitted.between, rows, None if Z is None else self._new_rows(Z))
        elif Z is None:
            matrix = partial(fitted.against_training, self._new_rows(X))
        else:
            raise ValueError("With precomputed kernels, learnt_kernel takes one stack and no Z.")
        each = [matrix(solution.theta) for solution in fitted.solutions]
        return each[0] if len(each) == 1 else np.array(each)


def _parts(X: Data) -> list[Data]:
    """X in pieces that fit in memory."""
    if isinstance(X, np.memmap) and len(X):
        return [X[rows] for rows in spans(len(X), _MAPPED_ROWS)]
    return [X]


def _is_one_row(X: Data) -> bool:
    """scikit-learn hands a callable kernel each row as a vector, or as a sparse matrix."""
    if sparse.issparse(X):
        return X.ndim == 1 or X.shape[0] == 1
    return isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "biuf"
