"""Matching Gram matrices, targets and weights by the labels that data frames give their rows."""

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series
from scipy import sparse

from unimkl.arrays import Array, Data, Indices
from unimkl.frames import Frame, is_frame, take_rows

#: The examples' labels, as text: a CSV file turns the number 7 into the column name "7".
Labels = list[str] | None

_DEFAULT_PREFIXES = ("", "column_")  # pandas numbers its rows and columns; polars, its columns
_PARTLY_SHARED = (
    "The indexes of X and y share only some of their numbers, so the rows are paired by position. "
    "If the numbers name subjects, write y = y.loc[X.index] first. If not, pass y.to_numpy()."
)
_IN_A_MESSAGE = 3  # missing labels that an error lists


class Matrices(NamedTuple):
    """Matrices with the same rows and columns. `shuffled` says that some had to be reordered."""

    values: list[Array]
    rows: Labels = None
    columns: Labels = None
    shuffled: bool = False

    def symmetric(self) -> "Matrices":
        """Square matrices, with their columns in the order of their rows."""
        if self.rows is None or self.columns is None:
            labels = self.rows or self.columns
            return self._replace(rows=labels, columns=labels)
        if self.rows == self.columns:
            return self
        order = find(self.rows, self.columns, "the kernels' rows", "their columns")
        return Matrices(
            [gram.take(order, axis=1) for gram in self.values], self.rows, self.rows, shuffled=True
        )


def matrices(grams: Sequence[Data]) -> Matrices:
    """The matrices as arrays. Labelled ones take the order of the first that has labels."""
    if not any(is_frame(gram) for gram in grams):
        return Matrices([_dense(gram) for gram in grams])
    frames = [Frame(gram) if is_frame(gram) else None for gram in grams]
    values = [f.values() if f else _dense(gram) for f, gram in zip(frames, grams, strict=True)]
    rows = [row_labels(gram) for gram in grams]
    columns = [_unless_default(frame.names) if frame else None for frame in frames]
    first_rows, first_columns = (next(filter(None, each), None) for each in (rows, columns))
    square = all(value.shape == (len(value), len(value)) for value in values)
    if square and not first_rows and any(own not in (None, first_columns) for own in columns):
        raise ValueError(
            "The kernels' columns are labelled in different orders, and their rows have no "
            "labels, so it is unclear which rows belong together. Label the rows."
        )
    moved = [_reorder(values, rows, axis=0), _reorder(values, columns, axis=1)]
    return Matrices(values, first_rows, first_columns, any(moved))


def _reorder(values: list[Array], labels: list[Labels], axis: int) -> bool:
    """Replace the matrices whose labels along this axis differ from the first's. True if any do."""
    first = next(filter(None, labels), [])
    noun = ("rows", "columns")[axis]
    others = [(m, own) for m, own in enumerate(labels) if own is not None and own != first]
    if others and None in labels:
        raise ValueError(
            f"The labels of the kernels' {noun} differ, and kernel {labels.index(None)} has none, "
            "so its order is unclear. Label them all."
        )
    for m, own in others:
        order = match(first, own, f"the first kernel's {noun}", f"those of kernel {m}")
        values[m] = values[m].take(order, axis=axis)
    return bool(others)


def aligned_to_rows(X: Data, **vectors: Data) -> list[Data]:
    """Targets and the like, in the order of a table's rows if their labels name the same subjects.

    Numbers that only overlap may be unrelated counters, and then go by position, with a warning.
    """
    labelled = [v for v in vectors.values() if _has_index(v)] if _has_index(X) else []
    others = [vector for vector in labelled if not vector.index.equals(X.index)]
    labels = row_labels(X) if others else None
    for vector in others:
        ours, theirs = set(labels or ()), set(row_labels(vector) or ())
        named = X.index.dtype.kind not in "iuf" and ours & theirs
        if labels and len(ours) == len(labels) and (ours == theirs or named):
            return aligned(labels, "X", **vectors)
        if ours & theirs and ours != theirs:
            warnings.warn(_PARTLY_SHARED, stacklevel=2)
    return list(vectors.values())


def aligned(labels: Labels, owner: str = "the kernels", /, **vectors: Data) -> list[Data]:
    """Targets, weights and the like, in the order of `labels` if they have labels of their own."""
    found = []
    moved = []
    bare = []
    for name, vector in vectors.items():
        own = row_labels(vector) if labels else None
        if labels and own and own != labels:
            vector = take_rows(
                vector, match(labels, own, f"the rows of {owner}", f"the rows of {name}")
            )
            moved.append(name)
        elif labels and own is None and np.ndim(vector):
            bare.append(name)
        found.append(vector)
    if moved and bare:
        raise ValueError(
            f"The labels of {moved[0]} are in another order than those of {owner}, and "
            f"{bare[0]} has none, so its order is unclear. Label it too."
        )
    return found


def row_labels(X: Data) -> Labels:
    return _unless_default(list(X.index)) if _has_index(X) else None


def _has_index(X: Data) -> bool:
    return is_pandas_like_dataframe(X) or is_pandas_like_series(X)


def match(wanted: list[str], held: list[str], ours: str, theirs: str) -> Indices:
    """`find`, for two lists that must hold the same labels."""
    find(held, wanted, theirs, ours)
    return find(wanted, held, ours, theirs)


def find(wanted: list[str], held: list[str], ours: str, theirs: str) -> Indices:
    """The position in `held` of each label that is `wanted`. The last two say what they label."""
    if wanted == held:
        return np.arange(len(held))
    places = {label: place for place, label in enumerate(held)}
    if missing := [label for label in wanted if label not in places]:
        raise ValueError(
            f"The labels of {ours} cannot be matched to {theirs}, which lack "
            f"{missing[:_IN_A_MESSAGE]}. Select the same examples from both, as y.loc[X.index] "
            "does, and do so before any cross-validation. Pass arrays to go by position."
        )
    if len(places) < len(held):
        raise ValueError(f"The labels of {ours} cannot be matched to {theirs}, where some repeat.")
    return np.array([places[label] for label in wanted], dtype=np.intp)


def _unless_default(labels: Sequence[Hashable]) -> Labels:
    text = [_text(label) for label in labels]
    for prefix in _DEFAULT_PREFIXES:
        if all(label == f"{prefix}{place}" for place, label in enumerate(text)):
            return None
    return text


def _text(label: Hashable) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _dense(gram: Data) -> Array:
    return gram if callable(gram) else np.asarray(gram.toarray() if sparse.issparse(gram) else gram)
