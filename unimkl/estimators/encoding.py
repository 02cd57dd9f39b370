"""The columns of a raw data frame as numbers.

Numbers, booleans and dates keep one column each, in which the training mean fills any gap. A
category gets a column of 0 and 1 for each of its levels, and so does the fact of a gap.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from numbers import Number

import numpy as np
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from unimkl.arrays import Array, Data, Indices
from unimkl.frames import Frame, MissingValues, NamedColumns, is_missing, objects
from unimkl.kernels.categorical import Levels, levels
from unimkl.kernels.columns import Rows, one_column, select
from unimkl.parameters import Parametrised

NUMBER, DATE, CATEGORY = "number", "date", "category"

_IDENTIFYING = 20  # rows, from which text that never repeats is taken for names and not for levels
_MOST_DENSE = 500  # levels in all, beyond which the result is sparse
# Of a column's distinct entries: with this share of numbers, the rest may stand for gaps.
_MOSTLY = 0.8


class Encoding(Parametrised):
    """How to encode some columns.

    Args:
        kinds: For each column, "number", "date" or "category".
        means: For each column that is no category, its mean.
        gapped: Those of them that had gaps in training, by their place among them.
        categories: For each category, its levels. Any other level counts as none of them.
    """

    def __init__(
        self, kinds: list[str], means: Array, gapped: Indices, categories: list[list[str]]
    ) -> None:
        self.kinds = kinds
        self.means = means
        self.gapped = gapped
        self.categories = categories

    @classmethod
    def of(cls, X: Frame, places: Indices, kinds: list[str], weight: Array) -> "Encoding":
        """Learn from rows that count `weight` times."""
        values, texts = _read(X, places, kinds)
        gaps = np.isnan(values[weight > 0])
        means = np.zeros(values.shape[1])
        if (known := ~gaps.all(axis=0)).any():
            scaler = StandardScaler(with_std=False).fit(values[:, known], sample_weight=weight)
            means[known] = scaler.mean_
        categories = [sorted(set(names[np.unique(codes[weight > 0])])) for names, codes in texts]
        return cls(kinds, means, np.flatnonzero(gaps.any(axis=0)), categories)

    def __call__(self, X: Data, places: Indices) -> Rows:
        """The filled columns come first, and then those of 0 and 1."""
        values, texts = _read(X, places, self.kinds)
        gaps = np.isnan(values)
        blank = np.all([(names == "")[codes] for names, codes in texts], axis=0)
        if (gaps.all(axis=1) & blank).any():
            raise MissingValues("a row of X holds only missing values (NaN)")
        parts = [np.where(gaps, self.means, values), gaps[:, self.gapped]]
        if not texts:
            return np.ascontiguousarray(np.hstack(parts))
        pairs = zip(self._one_hot, texts, strict=True)
        hot = sparse.hstack([own.transform(names[:, None])[codes] for own, (names, codes) in pairs])
        if hot.shape[1] <= _MOST_DENSE:
            return np.ascontiguousarray(np.hstack([*parts, hot.toarray()]))
        parts[0] -= self.means  # sparse distances would lose the digits of an offset
        return sparse.hstack([*map(sparse.csr_array, parts), hot], format="csr", dtype=float)

    @cached_property
    def _one_hot(self) -> list[OneHotEncoder]:
        return [
            OneHotEncoder(handle_unknown="ignore").fit(objects(own)[:, None])
            for own in self.categories
        ]


def kinds_of(X: Frame, used: Array) -> list[str]:
    """What each `used` column holds. Text that is all numbers or ISO dates counts as those."""
    kinds = [NUMBER] * X.shape[1]
    for place in X.other_than_numbers:
        if not used[place]:
            continue
        column = one_column(X, place)
        given = column[~is_missing(column)]
        kinds[place] = CATEGORY if X.is_categorical(place) else _kind(given, X.names[place])
    return kinds


def _kind(given: Array, name: object) -> str:
    if given.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in column {name!r}.")
    if given.dtype.kind in "mM":
        return DATE
    for kind in set(map(type, given)):
        if issubclass(kind, list | tuple | set | dict | np.ndarray):
            raise ValueError(
                f"Column {name!r} holds {kind.__name__} objects, which the default kernels "
                "cannot read. Expand it into columns, or pass a FunctionKernel."
            )
    distinct = list(dict.fromkeys(given.tolist()))
    words = [entry for entry in distinct if not _is_number(entry)]
    if not words:
        return NUMBER
    if len(words) == len(distinct):
        with suppress(TypeError, ValueError):
            _seconds(given)
            return DATE
    if len(words) < (1 - _MOSTLY) * len(distinct):
        raise ValueError(
            f"Column {name!r} holds numbers, but also {words[:3]}. If those are missing values, "
            "use pd.to_numeric(column, errors='coerce'). If all are labels, use astype('category')."
        )
    if len(distinct) == len(given) >= _IDENTIFYING:
        raise ValueError(
            f"Column {name!r} has different text in every row, so it holds no categories. If it "
            "names the subjects, make it the index. For sequences, pass string kernels."
        )
    return CATEGORY


def _is_number(entry: object) -> bool:
    if isinstance(entry, str | bytes):
        with suppress(ValueError):
            float(entry)
            return True
    return isinstance(entry, Number | np.bool_) and not isinstance(entry, np.timedelta64)


def _read(X: Data, places: Indices, kinds: Sequence[str]) -> tuple[Array, list[Levels]]:
    """The columns that are no categories, with NaN for a gap; and the categories."""
    if set(kinds) == {NUMBER}:
        block = select(X, places.tolist())
        block = block.toarray() if sparse.issparse(block) else block
        if block.dtype.kind in "biuf" and not np.isinf(block).any():
            return block.astype(float, copy=False), []
    values = [np.empty((X.shape[0], 0))]
    texts = []
    for place, kind in zip(places.tolist(), kinds, strict=True):
        column = one_column(X, place)
        if kind == CATEGORY:
            texts.append(levels(column))
        else:
            name = X.names[place] if isinstance(X, NamedColumns) and X.names else place
            values.append(_numbers(column, kind, name))
    return np.column_stack(values), texts


def _numbers(column: Array, kind: str, name: object) -> Array:
    given = ~is_missing(column)
    values = np.full(len(column), np.nan)
    try:
        if kind == NUMBER and column.dtype.kind in "mMc" and given.any():
            raise TypeError(f"it holds {column.dtype}")
        values[given] = _seconds(column[given]) if kind == DATE else column[given].astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {name!r} must hold a {kind} in each row ({error}).") from None
    if np.isinf(values).any():
        raise ValueError(f"Column {name!r} contains infinity.")
    return values


def _seconds(times: Array) -> Array:
    """Since 1970, or of a duration."""
    if times.dtype.kind == "M":
        times = times.astype("datetime64[us]") - np.datetime64(0, "us")
    if times.dtype.kind == "m":
        return times / np.timedelta64(1, "s")
    return np.array([_second(time) for time in times.tolist()], dtype=float)


def _second(time: object) -> float:
    if isinstance(time, timedelta):
        return time.total_seconds()
    if not isinstance(time, str | date):
        raise TypeError(f"it holds {time!r}")
    moment = datetime.fromisoformat(time if isinstance(time, str) else time.isoformat())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
