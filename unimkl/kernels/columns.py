"""Choosing columns from arrays, lists, sparse matrices and data frames."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices, Segments
from unimkl.frames import MissingValues, NamedColumns, is_missing, native, table

Columns = int | str | slice | Sequence[int] | Sequence[str] | Array | Callable[[Data], Any] | None
Rows = Any  # a prepared ndarray or CSR array, with a row per example

_NARROW = 64  # sparse selections of at most this many columns become dense
_IN_A_LABEL = 4  # columns that a label lists in full
_IN_A_MESSAGE = 5  # unknown columns that an error lists; it lists twice as many known ones
_FLATTEN = (
    "scikit-learn's transformers drop a MultiIndex, so before a Pipeline flatten it into names "
    "such as 'view.column', and choose each view with make_column_selector('^view')"
)


def parse(columns: Columns) -> tuple[str, tuple[Any, ...]]:
    """A selection's kind ("all", "slice", "mask", "positions", "names" or "call") and items."""
    if columns is None:
        return "all", ()
    if callable(columns):
        return "call", (columns,)
    if isinstance(columns, slice):
        ends = (columns.start, columns.stop, columns.step)
        if all(end is None or isinstance(end, Integral) for end in ends) and columns.step != 0:
            return "slice", ends
    elif are_labels(columns):
        return "names", tuple(columns)  # type: ignore[arg-type]
    elif np.ndim(columns) <= 1:
        items = tuple(np.array(columns, dtype=object, ndmin=1))
        if not items:
            raise ValueError("columns is empty: a kernel needs at least one column")
        types = set(map(type, items))
        for kind, allowed in ("mask", (bool, np.bool_)), ("positions", Integral), ("names", str):
            if all(issubclass(each, allowed) for each in types):
                return kind, items
    raise ValueError(
        "columns must be a position, a name, a list of either, a boolean mask, a slice of "
        f"positions, or a function from X to one of those; got {columns!r}"
    )


def are_labels(columns: Columns) -> bool:
    """Whether it lists columns of a MultiIndex, as in `[("clinical", "age")]`."""
    if not isinstance(columns, list) or not columns:
        return False
    return all(type(item) is tuple and item and isinstance(item[0], str) for item in columns)


def describe(columns: Columns) -> str:
    """A selection in a few characters."""
    kind, items = parse(columns)
    if kind == "call":
        return getattr(columns, "__name__", type(columns).__name__)
    if kind == "slice":
        ends = items[:2] if items[2] is None else items
        return ":".join("" if end is None else str(end) for end in ends)
    words = [str(item) for item in (np.flatnonzero(items) if kind == "mask" else items)]
    if len(words) > _IN_A_LABEL:
        return f"{words[0]}, {words[1]}, … {words[-1]} ({len(words)} columns)"
    return ", ".join(words)


def select(X: Data, columns: Columns) -> Rows:
    """The chosen columns as a 2-D ndarray or CSR array of any dtype, perhaps a view of X."""
    X = table(X)
    check_table(X)
    chosen = positions(X, columns)
    if isinstance(X, NamedColumns):
        part = X.values(chosen)
    else:
        part = (sparse.csr_array(X) if sparse.issparse(X) else X)[:, chosen]
    if part.shape[1] == 0:
        raise ValueError(f"columns={columns!r} selects none of the {X.shape[1]} columns of X")
    return part


def one_column(X: Data, place: int) -> Array:
    """As a dense vector of any dtype."""
    column = select(X, place)
    return (column.toarray() if sparse.issparse(column) else column)[:, 0]


def check_table(X: Data) -> None:
    """Raise ValueError unless the result of `table` has rows and columns."""
    if len(X.shape) == 1 and X.dtype == object and isinstance(next(iter(X), 0), list | np.ndarray):
        raise ValueError(
            "the rows of X have different lengths. If X is a list of views, put them side by side: "
            "X = pd.concat(views, axis=1, keys=names)"
        )
    if len(X.shape) != 2:
        raise ValueError(
            f"X must be 2-D, with a row per example; got shape {X.shape}. "
            "Reshape your data with X.reshape(-1, 1) if it has a single feature, or pass one row "
            "as a table of one row"
        )


def numbers(X: Data, columns: Columns) -> Rows:
    """The chosen columns as finite float64: C-contiguous, or canonical CSR if sparse and wide."""
    part = select(X, columns)
    where = "X" if columns is None else f"X[{describe(columns)}]"
    if part.dtype.kind not in "biufO":
        raise ValueError(f"{where} must hold real numbers, not {part.dtype}")
    if sparse.issparse(part):
        part = part.astype(np.float64)
        part.sum_duplicates()
        part = part.toarray() if part.shape[1] <= _NARROW else part
    else:
        try:
            part = np.require(part, np.float64, ["C", "W", "E"])
        except (TypeError, ValueError) as error:
            if isinstance(error, TypeError) and is_missing(part).any():
                raise MissingValues(f"{where} must hold real numbers, with none missing") from error
            raise ValueError(
                f"{where} must hold real numbers ({error}). Choose the numeric columns with "
                "columns=, and give categories a Categorical kernel"
            ) from error
    if not np.isfinite(entries(part)).all():
        kind = MissingValues if np.isnan(entries(part)).any() else ValueError
        raise kind(f"{where} contains NaN or infinity")
    return part


def entries(A: Rows) -> Array:
    """The stored values of a dense or sparse array."""
    return A.data if sparse.issparse(A) else A


def resolved(X: Data, selector: Callable[[Data], Any]) -> Columns | None:
    """What a function chooses of a `table`, by name where names suffice. None if it is nothing."""
    try:
        chosen = selector(native(X))
    except ValueError as error:
        raise ValueError(
            f"the function that chooses columns failed ({error}). In a Pipeline, keep the "
            "columns' names with set_output(transform='pandas')"
        ) from error
    if isinstance(chosen, Integral | str | slice):
        return chosen  # type: ignore[return-value]
    if not np.iterable(chosen):
        raise ValueError(f"the function that chooses columns returned {chosen!r}")
    items = chosen.tolist() if hasattr(chosen, "tolist") else list(chosen)
    if isinstance(X, NamedColumns) and any(isinstance(item, tuple) for item in items):
        return [place for item in items for place in X.places[item]]
    return items if items and not all(item is False for item in items) else None


def selections(X: Data, choices: Sequence[Columns]) -> Segments:
    """`positions` for many choices at once, counted from 0."""
    every = np.arange(X.shape[1])

    def chosen(columns: Columns) -> Indices:
        if type(columns) is int and 0 <= columns < len(every):
            return every[columns : columns + 1]
        if type(columns) in (slice, list, np.ndarray):
            with suppress(IndexError, TypeError):  # names, or a fault that `positions` explains
                return every[columns]  # type: ignore[index]
        return every[positions(X, columns)]

    pieces = list(map(chosen, choices))
    sizes = np.array([piece.size for piece in pieces])
    for m in np.flatnonzero(sizes == 0).tolist():
        select(X, choices[m])  # raises the error for an empty choice
    return Segments(np.concatenate(pieces, axis=None), Segments.of_sizes(sizes).starts)


def places_of(X: Data, columns: Columns) -> Indices:
    """`positions` as an array, counted from 0."""
    return np.arange(X.shape[1])[positions(X, columns)]


def positions(X: Data, columns: Columns) -> slice | Indices:
    """Where the chosen columns lie in a `table`. Negative positions count from the end."""
    kind, items = parse(columns)
    width = X.shape[1]
    if kind == "call":
        chosen = resolved(X, *items)
        return np.arange(0) if chosen is None else positions(X, chosen)
    if kind == "all":
        return slice(None)
    if kind == "slice":
        return slice(*items)
    if kind == "mask":
        if len(items) != width:
            raise ValueError(f"the column mask has {len(items)} entries, but X has {width} columns")
        return np.flatnonzero(items)
    if kind == "positions":
        if not -width <= min(items) <= max(items) < width:
            outside = [int(item) for item in items if not -width <= item < width]
            raise ValueError(f"unknown columns {outside[:_IN_A_MESSAGE]}: X has {width} columns")
        return np.array(items, dtype=np.intp)
    if not isinstance(X, NamedColumns):
        raise ValueError(
            f"columns named {describe(columns)} need a DataFrame, but X has no names. In a "
            f"Pipeline, keep them with set_output(transform='pandas'). {_FLATTEN}"
        )
    by_view = bool(X.views) and isinstance(items[0], str)
    places: Mapping[Any, list[int]] = X.views if by_view else X.places  # type: ignore[assignment]
    if unknown := [str(name) for name in items if name not in places]:
        shown = list(places)[: 2 * _IN_A_MESSAGE]
        known = ", ".join(map(repr, shown)) + (", …" if len(places) > len(shown) else "")
        renamed = all(re.fullmatch(r"x\d+", str(name)) for name in shown)
        cause = f". {_FLATTEN}" if renamed else ""
        if by_view:
            cause = ". Choose one column of a view as [('view', 'column')]"
        raise ValueError(f"unknown columns {unknown[:_IN_A_MESSAGE]}: X has {known}{cause}")
    if by_view:
        return np.concatenate([places[name] for name in items])
    if repeated := [str(name) for name in items if len(places[name]) > 1]:
        raise ValueError(f"X has several columns named {repeated[0]!r}")
    return np.array([places[name][0] for name in items])
