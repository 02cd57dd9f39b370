"""Reading an estimator's X when it holds rows of features."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from unimkl.arrays import Array, Data, Indices
from unimkl.estimators.covariates import covariate_positions
from unimkl.estimators.stack import KernelStack
from unimkl.frames import Frame, is_missing, native, objects, table
from unimkl.kernels import Kernel
from unimkl.kernels.columns import Columns, check_table, one_column


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of the training rows, with which later rows must agree.

    Attributes:
        width: Their number, if X was a table.
        feature_names: Their names, if X was a data frame and all are text.
        labels: Their names of any type, if X was a data frame.
        all_numbers: Whether X must hold only numbers, as for the default kernels on an array.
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
        all_numbers=kernels is None and not isinstance(rows, Frame),
    )
    checked = native(_checked(rows, layout))
    return checked, replace(layout, covariates=covariate_positions(rows, covariates))


def new_rows(X: Data, kernels: Sequence[Kernel], layout: Layout, model: BaseEstimator) -> Data:
    """X with a `shape`, if its columns are those on which `model` was fitted."""
    rows = _with_every_view(_examples(X, kernels), layout)
    labels = rows.names if isinstance(rows, Frame) else None
    same_labels = bool(labels) and labels == layout.labels
    if len(rows.shape) == 2 and not same_labels:
        validate_data(model, native(rows), reset=False, skip_check_array=True)
    rows = _checked(rows, layout)
    if _all_missing(rows):
        raise ValueError("X holds nothing but missing values (NaN).")
    if labels and layout.labels and not same_labels:  # scikit-learn compares only text
        raise ValueError("The columns of X differ from those in fit, or are in another order.")
    return rows


def _with_every_view(rows: Data, layout: Layout) -> Data:
    """Under a MultiIndex, the columns in their training order, with NaN for absent views."""
    if not isinstance(rows, Frame) or not layout.labels or rows.names == layout.labels:
        return rows
    known = set(layout.labels)
    has_views = all(isinstance(label, tuple) for label in known)
    if not has_views or len(known) < len(layout.labels):
        return rows
    if not rows.views:
        raise ValueError(
            "The model was fitted on views, so the columns of X need their view's name above "
            "them. Write X = pd.concat({name: table}, axis=1), with the views that you have."
        )
    if unknown := [name for name in rows.names if name not in known]:
        raise ValueError(f"X has columns that were not in fit, such as {unknown[0]!r}.")
    for label in cast(list[tuple], layout.labels):
        if str(label[0]) in rows.views and label not in rows.places:
            raise ValueError(f"X has the view {label[0]!r}, but lacks its column {label!r}.")
    return Frame(rows.native.reindex(columns=layout.labels))


def refuse_views(X: Data, kernels: Sequence[Kernel]) -> None:
    """Raise ValueError for a dict or a list of tables. A user's kernel may take such a list."""
    if isinstance(X, Mapping) and not sparse.issparse(X):
        raise ValueError(
            "X is a dict of views, but it must be one table with a row for each subject. Write "
            "X = pd.concat(views, axis=1), with each view as a DataFrame. If it holds Gram "
            "matrices, pass kernels='precomputed'."
        )
    listed = isinstance(X, list | tuple) and len(X) and all(k.known_definite for k in kernels)
    if listed and all(len(getattr(item, "shape", ())) == 2 for item in X):
        raise ValueError(
            "X is a list of views, but it must be one table with a row for each subject. Write "
            "X = pd.concat(views, axis=1, keys=names), with each view as a DataFrame. If it is a "
            "stack of kernels, pass kernels='precomputed'."
        )


def _examples(X: Data, kernels: Sequence[Kernel]) -> Data:
    """X as a table, or as a vector of objects."""
    if not isinstance(X, KernelStack):
        refuse_views(X, kernels)
        rows = table(X)
        if len(rows.shape) <= 2:
            return rows
        if not all(kernel.known_definite for kernel in kernels):
            return objects(rows)  # for a user's kernel, each example is a matrix
    raise ValueError("X looks like a stack of kernels: pass kernels='precomputed'.")


def _checked(rows: Data, layout: Layout) -> Data:
    if layout.all_numbers:
        return _numbers(rows)
    if not rows.shape or not all(rows.shape):
        raise ValueError(f"X has shape {rows.shape}, but at least one row and column is needed.")
    return rows.tocsr() if sparse.issparse(rows) else rows


def _all_missing(X: Data) -> bool:
    """The first column nearly always settles it."""
    if sparse.issparse(X) or len(X.shape) != 2:
        return False
    columns = (one_column(X, place) for place in range(X.shape[1]))
    return all(is_missing(column[:1]).all() and is_missing(column).all() for column in columns)


def _numbers(X: Data) -> Data:
    """The input of the default kernels: finite float64, dense or CSR without repeated indices."""
    if isinstance(X, Frame):
        _refuse_text(X)
        X = X.values()
    elif X.ndim == 1 and X.dtype == object:
        check_table(X)
    try:
        X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
    except ValueError as error:
        if "NaN" not in str(error) and "to float" not in str(error):
            raise
        raise ValueError(
            f"{str(error).splitlines()[0]} The default kernels take text and missing values only "
            "from a data frame, in fit and after it."
        ) from None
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
                f"The model was fitted on numbers, but column {X.names[place]!r} does not hold "
                f"them ({error})."
            ) from None
