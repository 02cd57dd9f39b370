"""Tables as users hold them: data frames of any library, arrays, sparse matrices and lists."""

from collections.abc import Hashable
from functools import cached_property
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series, is_pandas_like_dataframe
from scipy import sparse

from unimkl.arrays import Array, Data, Indices


class Frame:
    """A data frame, read through narwhals. `names` may repeat, and need not be text."""

    def __init__(self, native: Data) -> None:
        self.native = native
        if is_pandas_like_dataframe(native):  # the one kind whose names narwhals may refuse
            self.names: list[Hashable] = list(native.columns)
            native = native.set_axis([str(j) for j in range(len(self.names))], axis=1)
            self._frame = nw.from_native(native, eager_only=True)
        else:
            self._frame = nw.from_native(native, eager_only=True)
            self.names = list(self._frame.columns)
        self._keys = np.array(self._frame.columns, dtype=object)
        self.shape: tuple[int, int] = self._frame.shape

    @cached_property
    def places(self) -> dict[Hashable, list[int]]:
        """The positions of the columns of each name."""
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    def values(self, columns: slice | Indices = slice(None)) -> Array:
        """The columns at these positions: as numbers if all are, and otherwise as objects."""
        keys = self._keys[columns].tolist()
        if len(set(keys)) == len(keys) > 1 and not self.other_than_numbers:
            whole = len(keys) == len(self._keys) and keys == self._keys.tolist()
            block = (self._frame if whole else self._frame[:, keys]).to_numpy()
            if block.dtype.kind in "biuf":
                return block
        parts = [self._frame.get_column(key).to_numpy() for key in keys]
        if not parts:
            return np.empty((self.shape[0], 0))
        if len({part.dtype.kind in "biuf" for part in parts}) > 1:
            parts = [part.astype(object) for part in parts]
        return np.column_stack([part if part.ndim == 1 else objects(part) for part in parts])

    @cached_property
    def other_than_numbers(self) -> list[int]:
        """The positions of the columns whose type is not numeric."""
        kinds = enumerate(self._frame.schema.values())
        return [place for place, kind in kinds if not (kind.is_numeric() or kind == nw.Boolean)]


def is_frame(X: object) -> bool:
    return not isinstance(X, np.ndarray) and is_into_dataframe(X)


def table(X: Data) -> Data:
    """X with a shape: a `Frame`, a sparse matrix, or an array.

    A list whose items are not rows of one length, such as graphs, becomes a vector of objects.
    """
    if isinstance(X, Frame) or sparse.issparse(X):
        return X
    if is_frame(X):
        return Frame(X)
    if isinstance(X, list | tuple) and not _rectangular(X):
        return objects(X)
    array = np.asarray(X)
    # NumPy would turn the numbers of a mixed list into text, and a missing string into "nan".
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array


def objects(items: Any) -> Array:
    """A vector of the items, whatever they are."""
    return np.fromiter(items, dtype=object, count=len(items))


def take_rows(X: Data, rows: Indices) -> Data:
    """Some rows, in the kind of container that X is."""
    if isinstance(X, list | tuple | range):
        return [X[i] for i in rows.tolist()]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "take") and hasattr(X, "iloc"):  # keeps the labels, repeated ones too
        return X.take(rows)
    if is_frame(X) or is_into_series(X):
        return nw.from_native(X, eager_only=True, allow_series=True)[rows].to_native()
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]


def _rectangular(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether the items are all scalars, or all sequences of one length."""
    if all(isinstance(item, str | bytes | Number | np.generic | None) for item in items):
        return True
    if not all(isinstance(item, list | tuple | range) or _is_array(item) for item in items):
        return False
    try:
        np.asarray(items)
    except ValueError:
        return False
    return True


def _is_array(item: object) -> bool:
    return hasattr(item, "__array__")
