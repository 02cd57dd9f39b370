"""Reading an estimator's X when it holds rows of features."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.covariates import covariate_positions
from unimkl.estimators.stack import KernelStack
from unimkl.frames import Frame, native, objects, table
from unimkl.kernels import Kernel
from unimkl.kernels.columns import Columns, check_table


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of the training rows, with which later rows must agree.

    Attributes:
        width: Their number, if X was a table.
        feature_names: Their names, if X was a data frame and all are text.
        labels: Their names of any type, if X was a data frame.
        all_numbers: Whether X must hold only numbers, as for the default kernels.
        covariates: The positions of those that enter the model unpenalised, if any do.
    """

    width: int | None = None
    feature_names: Array | None = None
    labels: list[Hashable] | None = None
    all_numbers: bool = False
    covariates: Indices | None = None


def training_rows(
    X: Data, kernels: Sequence[Kernel] | None, covariates: Columns
) -> tuple[Data, Layout]:
    """X with a `shape` and rows to index, and its layout. No kernels means the default ones."""
    rows = _examples(X, kernels or [])
    seen = BaseEstimator()  # on which scikit-learn notes the columns
    if len(rows.shape) == 2:
        validate_data(seen, native(rows), skip_check_array=True)
    layout = Layout(
        width=getattr(seen, "n_features_in_", None),
        feature_names=getattr(seen, "feature_names_in_", None),
        labels=rows.names if isinstance(rows, Frame) else None,
        all_numbers=kernels is None,
    )
    checked = native(_checked(rows, layout))
    return checked, replace(layout, covariates=covariate_positions(rows, covariates))


def new_rows(X: Data, kernels: Sequence[Kernel], layout: Layout, model: BaseEstimator) -> Data:
    """X with a `shape`, if its columns are those on which `model` was fitted."""
    rows = _examples(X, kernels)
    labels = rows.names if isinstance(rows, Frame) else None
    same_labels = bool(labels) and labels == layout.labels
    if len(rows.shape) == 2 and not same_labels:
        validate_data(model, native(rows), reset=False, skip_check_array=True)
    rows = _checked(rows, layout)
    if labels and layout.labels and not same_labels:  # scikit-learn compares only text
        raise ValueError("The columns of X differ from those in fit, or are in another order.")
    return rows


def _examples(X: Data, kernels: Sequence[Kernel]) -> Data:
    """X as a table, or as a vector of objects."""
    if not isinstance(X, KernelStack):
        rows = table(X)
        if len(rows.shape) <= 2:
            return rows
        if not all(kernel.known_definite for kernel in kernels):
            return objects(rows)  # for a user's kernel, each example is a matrix
    raise ValueError("X looks like a stack of kernels: pass kernels='precomputed'.")


def _checked(rows: Data, layout: Layout) -> Data:
    if layout.all_numbers:
        return _numbers(rows)
    if not rows.shape or not rows.shape[0]:
        raise ValueError(f"X has shape {rows.shape}, but at least one row is needed.")
    return rows.tocsr() if sparse.issparse(rows) else rows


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
