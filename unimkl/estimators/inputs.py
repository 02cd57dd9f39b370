"""Reading an estimator's X: rows of features, or a stack of precomputed kernels."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from unimkl.arrays import Array, Data
from unimkl.banks.planning import checked_kernels
from unimkl.estimators.computed import Computed, default_kernels
from unimkl.estimators.precomputed import Precomputed
from unimkl.estimators.stack import KernelStack
from unimkl.frames import Frame, is_frame, objects, table
from unimkl.kernels import Kernel
from unimkl.kernels.columns import check_table
from unimkl.kernels.training import Training
from unimkl.runtime import in_time


class ReadsRows:
    """Checks X against `kernels`, and remembers what later X must agree with."""

    kernels: Sequence[Kernel] | str | None
    normalize: str | None
    _source: Computed | Precomputed

    def _new_rows(self, X: Data) -> Data:
        check_is_fitted(self)
        return self._rows(X, reset=False)

    def _rows(self, X: Data, reset: bool) -> Data:
        """X with a `shape` and rows to index. Unless `reset`, its columns must be those of fit."""
        if reset:
            for name in ("n_features_in_", "feature_names_in_"):
                vars(self).pop(name, None)
        if self._precomputed:
            return self._stack(X, reset)
        if not isinstance(self.kernels, list | tuple | Kernel | None):
            raise ValueError(
                f"kernels must be a list of kernels, 'precomputed' or None, not {self.kernels!r}."
            )
        rows = X if isinstance(X, KernelStack) else table(X)
        if isinstance(rows, KernelStack) or len(rows.shape) > 2:
            if isinstance(rows, KernelStack) or all(k.known_definite for k in self._listed()):
                raise ValueError("X looks like a stack of kernels: pass kernels='precomputed'.")
            rows = objects(rows)  # for a user's kernel, each example is a matrix
        names = rows.names if isinstance(rows, Frame) else []
        X = rows.native if isinstance(rows, Frame) else rows
        if len(X.shape) == 2:
            validate_data(self, X, reset=reset, skip_check_array=True)
        if self.kernels is None:
            X = _numbers(rows)
        elif not X.shape or not X.shape[0]:
            raise ValueError(f"X has shape {X.shape}, but at least one row is needed.")
        if reset:
            self._labels = names
        elif names and self._labels and names != self._labels:  # scikit-learn compares only text
            raise ValueError("The columns of X differ from those in fit, or are in another order.")
        return X.tocsr() if sparse.issparse(X) else X

    def _stack(self, X: Data, reset: bool) -> KernelStack:
        stack = X if isinstance(X, KernelStack) else KernelStack(X)
        if reset:
            return stack.symmetric() if stack.square else stack
        source = self._source
        assert isinstance(source, Precomputed)
        if source.reordered and stack is not X and not (stack.column_labels and source.labels):
            raise ValueError(
                "The model was fitted on the rows of a KernelStack in another order, so the order "
                "of these columns is unclear. Pass a KernelStack with that stack's columns."
            )
        return stack

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _listed(self) -> list[Kernel]:
        if self.kernels is None:
            return []
        return checked_kernels([self.kernels] if isinstance(self.kernels, Kernel) else self.kernels)

    def _choose_source(self, X: Data, weight: Array, has_intercept: bool) -> Computed | Precomputed:
        if self._precomputed:
            return Precomputed(X, self.normalize == "spherical")
        if self.kernels is None:
            return Computed(default_kernels(X, weight), self.normalize)
        shiftable = has_intercept and self.normalize in ("multiplicative", None)
        training = Training(Frame(X) if is_frame(X) else X, weight, shiftable)
        return Computed([k.fitted(training) for k in in_time(self._listed())], self.normalize)


def _numbers(X: Data) -> Data:
    """The input of the default kernels: finite float64, dense or CSR without repeated indices."""
    if isinstance(X, Frame):
        _refuse_text(X)
        X = X.values()
    elif X.ndim == 1 and X.dtype == object:
        check_table(X)
    X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _refuse_text(X: Frame) -> None:
    """Name a frame's column that is not numbers, which scikit-learn's message does not."""
    for place in X.other_than_numbers:
        column = X.values(np.array([place]))
        try:
            if column.dtype.kind in "mM":
                raise TypeError(f"it holds {column.dtype}")
            column.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"The default kernels need numbers, but column {X.names[place]!r} does not hold "
                f"them ({error}). Encode it, or pass kernels that choose their columns."
            ) from None
