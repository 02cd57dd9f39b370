"""Kernels on categories, and one that reads nothing."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices
from unimkl.frames import MissingValues, is_missing, objects, table
from unimkl.kernels.base import FeatureKernel
from unimkl.kernels.columns import Rows, check_table, one_column, places_of

_BITS = 62  # of a category's hash: among a million, the chance that two are confused is 1e-7


class Categorical(FeatureKernel):
    """The share of the selected columns on which two rows agree.

    Categories may be text, numbers, booleans or dates. A missing value is a category of its own,
    but a row in which every selected column is missing lacks the kernel's view: the kernel alone
    refuses it, and an estimator imputes it.
    """

    def prepare(self, X: Data) -> Rows:
        X = table(X)
        X = X[:, None] if len(X.shape) == 1 and X.dtype.kind in "OS" else X
        check_table(X)
        if self.lacking(X).any():
            raise MissingValues(f"a row lacks every column of {self.label}")
        places = places_of(X, self.columns).tolist()
        keys = np.empty((X.shape[0], len(places)), dtype=np.int64)
        for j, place in enumerate(places):
            names, codes = levels(one_column(X, place))
            keys[:, j] = np.array([_key(j, name) for name in names], dtype=np.int64)[codes]
        keys.sort(axis=1)
        values = np.full(keys.size, len(places) ** -0.5)
        starts = np.arange(len(keys) + 1) * len(places)
        return sparse.csr_array((values, keys.ravel(), starts), shape=(len(keys), 2**_BITS))

    def lacking(self, X: Data) -> Array:
        X = table(X)
        return super().lacking(X[:, None] if len(X.shape) == 1 else X)


class Vacant(FeatureKernel):
    """The kernel 0, which stands in for one whose function chose no columns."""

    def prepare(self, X: Data) -> Rows:
        return np.zeros((table(X).shape[0], 1))

    def lacking(self, X: Data) -> Array:
        return np.zeros(table(X).shape[0], dtype=bool)


class Levels(NamedTuple):
    """A vector of categories: entry i is `names[codes[i]]`. That of a missing value is empty."""

    names: Array
    codes: Indices


def levels(column: Array) -> Levels:
    """The names do not depend on how a file was read: 1, 1.0, True and "1" are one category."""
    if column.dtype.kind == "M":
        column = column.astype("datetime64[us]")
    if column.dtype == object:
        try:
            distinct = objects(dict.fromkeys(column.tolist()))
        except TypeError as error:
            raise ValueError(f"a category must be text, a number or a date ({error})") from None
        places = {entry: place for place, entry in enumerate(distinct)}
        codes = np.fromiter(map(places.__getitem__, column), np.intp, len(column))
    else:
        distinct, codes = np.unique(column, return_inverse=True)
    names = objects(list(map(_text, distinct.tolist())))
    names[is_missing(distinct)] = ""
    return Levels(names, codes)


def _text(category: object) -> str:
    if isinstance(category, bool | np.bool_ | float | np.floating) and float(category).is_integer():
        return str(int(category))
    return category.decode("latin-1") if isinstance(category, bytes) else str(category)


def _key(column: int, category: str) -> int:
    digest = blake2b(f"{column}:{category}".encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) % 2**_BITS
