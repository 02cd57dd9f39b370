"""Tables as users hold them: data frames of any library, arrays, sparse matrices and lists."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    is_into_dataframe,
    is_into_series,
    is_pandas_like_dataframe,
    is_pandas_like_series,
)
from narwhals.dtypes import DType
from scipy import sparse

from unimkl.arrays import Array, Data, Indices

_NUMBERS = "biuf"  # NumPy's kinds of real number
_MISSING_TYPES = (
    "NoneType",
    "NAType",
    "NaTType",
)  # Python's and pandas' own types of missing value


class MissingValues(ValueError):
    """A kernel has met a value that is missing. An estimator may yet make up for a whole view."""


class NamedColumns(ABC):
    """A table whose columns differ in type. `names` may repeat, and need not be text."""

    names: list[Hashable]
    shape: tuple[int, int]

    @cached_property
    def places(self) -> dict[Hashable, list[int]]:
        """The positions of the columns of each name."""
        places: dict[Hashable, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name, []).append(place)
        return places

    @cached_property
    def views(self) -> dict[str, list[int]]:
        """The positions under each name in the top level of a MultiIndex, if there is one."""
        views: dict[str, list[int]] = {}
        if all(isinstance(name, tuple) for name in self.names):
            for place, name in enumerate(self.names):
                views.setdefault(str(cast(tuple, name)[0]), []).append(place)
        return views

    @abstractmethod
    def values(self, columns: slice | Indices = slice(None)) -> Array:
        """The columns at these positions: as numbers if all are, and otherwise as objects."""


class Frame(NamedColumns):
    """A data frame, read through narwhals."""

    def __init__(self, native: Data) -> None:
        self.native = native
        if is_pandas_like_dataframe(native):  # the one kind whose names narwhals may refuse
            self.names = native.columns.tolist()
            native = native.set_axis([str(j) for j in range(len(self.names))], axis=1)
            self._frame = nw.from_native(native, eager_only=True)
        else:
            self._frame = nw.from_native(native, eager_only=True)
            self.names = list(self._frame.columns)
        self._keys = np.array(self._frame.columns, dtype=object)
        self.shape = self._frame.shape

    def values(self, columns: slice | Indices = slice(None)) -> Array:
        keys = self._keys[columns].tolist()
        if len(set(keys)) == len(keys) > 1 and self._numeric[columns].all():
            whole = len(keys) == len(self._keys) and keys == self._keys.tolist()
            block = (self._frame if whole else self._frame[:, keys]).to_numpy()
            if block.dtype.kind in _NUMBERS:
                return block
        if not keys:
            return np.empty((self.shape[0], 0))
        return _side_by_side([self._column(key) for key in keys])

    def _column(self, key: str) -> Array:
        """Among objects, whatever stands for a missing value becomes None."""
        series = self._frame.get_column(key)
        values = series.to_numpy()
        if values.dtype == object and series.null_count():
            values = values.copy()
            values[series.is_null().to_numpy()] = None
        return values

    def is_categorical(self, place: int) -> bool:
        return self._types[place] in (nw.Categorical, nw.Enum)

    def alike_columns(self, columns: Indices) -> list[Indices]:
        """These positions, in sets whose `values` can be read together without changing them."""
        if self._numeric[columns].all():
            return [columns]
        sets: dict[Hashable, list[int]] = {}
        for place in columns.tolist():
            sets.setdefault(self._types[place] if self._numeric[place] else place, []).append(place)
        return [np.array(places) for places in sets.values()]

    @property
    def other_than_numbers(self) -> list[int]:
        """The positions of the columns whose type is not numeric."""
        return np.flatnonzero(~self._numeric).tolist()

    @cached_property
    def _types(self) -> list[DType]:
        return list(self._frame.schema.values())

    @cached_property
    def _numeric(self) -> Array:
        if is_pandas_like_dataframe(self.native):  # narwhals is slow to list a wide frame's types
            kinds = [dtype.kind for dtype in self.native.dtypes.tolist()]
            if all(kind in _NUMBERS for kind in kinds):
                return np.ones(len(kinds), dtype=bool)
        return np.array([kind.is_numeric() or kind == nw.Boolean for kind in self._types], bool)


class ColumnSet(NamedTuple):
    """Columns of one type, at these ascending positions of a table."""

    positions: Indices
    values: Array


@dataclass(eq=False)
class Excerpt(NamedColumns):
    """A copy of some columns of a table. They keep their names and positions in the whole."""

    names: list[Hashable]
    shape: tuple[int, int]
    sets: list[ColumnSet]

    @classmethod
    def of(cls, X: Frame | Array, columns: Indices) -> "Excerpt":
        """The columns at these ascending positions."""
        if isinstance(X, Frame):
            sets = [ColumnSet(own, np.array(X.values(own))) for own in X.alike_columns(columns)]
            return cls(X.names, X.shape, sets)
        return cls([], (X.shape[0], X.shape[1]), [ColumnSet(columns, X[:, columns])])

    @cached_property
    def held(self) -> Indices:
        """The positions of the columns that were copied, ascending."""
        return np.sort(np.concatenate([own.positions for own in self.sets]))

    def take(self, rows: Indices) -> "Excerpt":
        sets = [ColumnSet(own.positions, own.values[rows]) for own in self.sets]
        return Excerpt(self.names, (len(rows), self.shape[1]), sets)

    def numbers(self) -> Array | None:
        """All that was copied, as float64, if it is all numbers."""
        if len(self.sets) > 1 or self.sets[0].values.dtype.kind not in _NUMBERS:
            return None
        return self.sets[0].values.astype(float, copy=False)

    def values(self, columns: slice | Indices = slice(None)) -> Array:
        owners, places = self._index[:, columns]
        if (owners < 0).any():
            raise ValueError("The model does not hold all the columns that its kernels read.")
        if not len(owners):
            return np.empty((self.shape[0], 0))
        if (owners == owners[0]).all():
            block = self.sets[owners[0]].values
            whole = len(places) == block.shape[1] and (places == np.arange(len(places))).all()
            return block if whole else block[:, places]
        pairs = zip(owners, places, strict=True)
        return _side_by_side([self.sets[owner].values[:, place] for owner, place in pairs])

    @cached_property
    def _index(self) -> Indices:
        """For each column of the whole, its set and its place in that set; -1 if it is in none."""
        index = np.full((2, self.shape[1]), -1)
        for owner, own in enumerate(self.sets):
            index[0, own.positions] = owner
            index[1, own.positions] = np.arange(len(own.positions))
        return index


def _side_by_side(columns: list[Array]) -> Array:
    if len({column.dtype.kind in _NUMBERS for column in columns}) > 1:
        columns = [column.astype(object) for column in columns]
    return np.column_stack([part if part.ndim == 1 else objects(part) for part in columns])


def framed(X: Data) -> Data:
    """A data frame wrapped in a `Frame`, which many kernels can share. Any other X as it is."""
    return Frame(X) if is_frame(X) else X


def native(X: Data) -> Data:
    """X as the user gave it, if it has been wrapped in a `Frame`."""
    return X.native if isinstance(X, Frame) else X


def is_frame(X: object) -> bool:
    return not isinstance(X, np.ndarray) and is_into_dataframe(X)


def table(X: Data) -> Data:
    """X with a shape: a `Frame`, a sparse matrix, or an array.

    A list whose items are not rows of one length, such as graphs, becomes a vector of objects.
    """
    if isinstance(X, NamedColumns) or sparse.issparse(X):
        return X
    if is_frame(X):
        return Frame(X)
    if isinstance(X, list | tuple) and not _rectangular(X):
        return objects(X)
    array = np.asarray(X)
    # NumPy would turn the numbers of a mixed list into text, and a missing string into "nan".
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array


def height(X: Data) -> int:
    """The number of rows, of a table or of a list."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def objects(items: Collection[object]) -> Array:
    """A vector of the items, whatever they are."""
    return np.fromiter(items, dtype=object, count=len(items))


def is_missing(values: Array) -> Array:
    """Where an array of any type holds NaN, NaT, None or pandas' NA."""
    if values.dtype == object:
        return np.array([_is_missing_object(value) for value in values.flat], bool).reshape(
            values.shape
        )
    return np.isnan(values) if values.dtype.kind in "fmM" else np.zeros(values.shape, bool)


def _is_missing_object(value: object) -> bool:
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(np.isnan(value))
    return type(value).__name__ in _MISSING_TYPES


def take_rows(X: Data, rows: Indices) -> Data:
    """Some rows, in the kind of container that X is."""
    X = native(X)
    if isinstance(X, Excerpt):
        return X.take(rows)
    if isinstance(X, list | tuple | range):
        return [X[i] for i in rows.tolist()]
    if sparse.issparse(X):
        return X.tocsr()[rows]
    if hasattr(X, "take") and hasattr(X, "iloc"):  # keeps the labels, repeated ones too
        return X.take(rows)
    if is_frame(X) or is_into_series(X):
        return nw.from_native(X, eager_only=True, allow_series=True)[rows].to_native()
    return X[rows] if hasattr(X, "__getitem__") else np.asarray(X)[rows]


def stacked(parts: list[Data]) -> Data:
    """Tables of one kind, one above the other."""
    if len(parts) == 1:
        return parts[0]
    if sparse.issparse(parts[0]):
        return sparse.vstack(parts, format="csr")
    if is_pandas_like_dataframe(parts[0]) or is_pandas_like_series(parts[0]):
        return sys.modules[type(parts[0]).__module__.partition(".")[0]].concat(parts)
    return np.concatenate(parts)


def is_lazy(X: object) -> bool:
    """Whether it is a Dask array, frame or series."""
    return hasattr(type(X), "__dask_graph__")


def _rectangular(items: Sequence[object]) -> bool:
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
