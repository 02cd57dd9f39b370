"""Reading an estimator's X: rows of features, or a stack of precomputed kernels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from unimkl.arrays import Array
from unimkl.estimators.computed import Computed, default_kernels
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.stack import KernelStack
from unimkl.kernels import Kernel
from unimkl.kernels.columns import table


class ReadsRows:
    """Checks X against `kernels`, and remembers what later X must agree with."""

    kernels: Sequence[Kernel] | str | None
    normalize: str | None
    _source: Computed | Precomputed

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._rows(X, reset=False)

    def _rows(self, X: Any, reset: bool) -> Any:
        """X with a `shape` and rows to index. Unless `reset`, its columns must be those of fit."""
        if reset:
            self.__dict__.pop("n_features_in_", None)
        if self._precomputed:
            return self._stack(X, reset)
        if isinstance(X, KernelStack) or len((X := table(X)).shape) == 3:
            raise ValueError("X looks like a stack of kernels: pass kernels='precomputed'.")
        if not isinstance(self.kernels, list | tuple | Kernel | None):
            raise ValueError(
                f"kernels must be a list of kernels, 'precomputed' or None, not {self.kernels!r}."
            )
        labels = list(getattr(X, "columns", ()))
        if self.kernels is None:
            _refuse_text(X)
            X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=np.float64)
        else:
            X = validate_data(self, X, reset=reset, skip_check_array=True)
            if not X.shape or not X.shape[0]:
                raise ValueError(f"X has shape {X.shape}, but at least one row is needed.")
        if reset:
            self._labels = labels
        elif labels and self._labels and labels != self._labels:  # scikit-learn compares only text
            raise ValueError("The columns of X differ from those in fit, or are in another order.")
        return X.tocsr() if sparse.issparse(X) else X

    def _stack(self, X: Any, reset: bool) -> KernelStack:
        if isinstance(X, KernelStack):
            return X
        if not reset and isinstance(self._source, Precomputed) and self._source.reordered:
            raise ValueError(
                "The model was fitted on the rows of a KernelStack in another order, so the order "
                "of these columns is unclear. Pass a KernelStack with that stack's columns."
            )
        return KernelStack(X)

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _choose_source(self, X: Any, weight: Array) -> Computed | Precomputed:
        if self._precomputed:
            return Precomputed(X, self.normalize == "spherical")
        if self.kernels is None:
            return Computed(default_kernels(X, weight), self.normalize)
        kernels = [self.kernels] if isinstance(self.kernels, Kernel) else self.kernels
        return Computed(list(kernels), self.normalize)  # type: ignore[arg-type]


def _refuse_text(X: Any) -> None:
    """Name a frame's column that is not numbers, which scikit-learn's message does not."""
    if not (hasattr(X, "iloc") and X.ndim == 2):
        return
    for name, column in X.iloc[:, [dtype.kind not in "biufc" for dtype in X.dtypes]].items():
        try:
            column.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The default kernels need numbers, but column {name!r} does not hold them "
                f"({error}). Encode it, or pass kernels that choose their columns."
            ) from None
