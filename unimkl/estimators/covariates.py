"""The columns of X that enter a model linearly, with no penalty."""

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices
from unimkl.frames import Frame, table
from unimkl.kernels.columns import Columns, are_labels, check_table, numbers, places_of


def covariate_positions(X: Data, covariates: Columns) -> Indices | None:
    """The places of the chosen columns in a `table`, or None if there are none."""
    shape = np.asarray(covariates, dtype=object).shape
    if covariates is None or shape == (0,):
        return None
    if len(shape) > 1 and not are_labels(covariates):
        raise ValueError(
            "covariates must choose columns of X by position, name or mask. Put their values in X."
        )
    try:
        check_table(X)
        chosen = places_of(X, covariates)
    except ValueError as error:
        raise ValueError(f"covariates must choose columns of X: {error}.") from None
    return chosen if len(chosen) else None


def covariate_values(X: Data, places: Indices) -> Array:
    """Z, dense and finite, of shape (rows, covariates)."""
    X = table(X)
    check_table(X)
    return np.hstack([_column(X, place) for place in places.tolist()])


def _column(X: Data, place: int) -> Array:
    try:
        column = numbers(X, place)
    except ValueError as error:
        name = X.names[place] if isinstance(X, Frame) else place
        raise ValueError(
            f"covariates must be finite numbers, but column {name!r} holds other values, or NaN or "
            "infinity. Encode categories as columns of 0 and 1, and fill in what is missing."
        ) from error
    return column.toarray() if sparse.issparse(column) else column
