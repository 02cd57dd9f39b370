"""Values as plain data: what JSON can hold, and a list of arrays.

None, booleans, finite numbers, text and lists stand for themselves. Any other value becomes
`{"type": ..., "value": ...}`. Arrays and long lists are stored once in a table, however often
they occur, and the tree refers to their place in it.
"""

import inspect
import math
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import TypeAlias

import numpy as np
from narwhals.dependencies import is_into_series, is_pandas_like_index
from scipy import sparse

from unimkl.arrays import Array
from unimkl.estimators.unsupplied import Unsupplied
from unimkl.parameters import Parametrised, same
from unimkl.storage.catalogue import PARAMETRISED, RECORDS, field_names

Tree: TypeAlias = "None | bool | int | float | str | list[Tree] | dict[str, Tree]"

_LONG = 16  # items from which a list takes more room than a reference to it


class Encoder:
    """Turns values into trees, collecting their arrays and the user's objects on the side.

    Args:
        for_pickle: Whether the user's objects will travel with the tree. If not, the caller of
            `load` supplies them, which is reasonable for code but not for data.

    Attributes:
        shared: The trees of the values that are stored once.
        arrays: The arrays, by their number in the trees. Only a pickle's hold objects.
        named: The user's functions, classes and objects, by their name in the trees.
    """

    def __init__(self, for_pickle: bool) -> None:
        self.for_pickle = for_pickle
        self.shared: list[Tree] = []
        self.arrays: list[Array] = []
        self.named: dict[str, object] = {}
        self._names: dict[int, str] = {}
        self._seen: dict[int, tuple[object, Tree]] = {}  # holds each value, so its id stays its own

    def encode(self, value: object, place: str) -> Tree:
        """`place` says where in the estimator the value is, such as `kernels[2].f`."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or type(value) in (bool, int, str):
            return value  # type: ignore[return-value]
        if type(value) is float:
            return value if math.isfinite(value) else _tagged("float", str(value))
        if not _worth_sharing(value):
            return self._compound(value, place)
        if id(value) not in self._seen:
            self.shared.append(self._compound(value, place))
            self._seen[id(value)] = value, _tagged("shared", len(self.shared) - 1)
        return self._seen[id(value)][1]

    def members(self, values: Mapping[str, object], place: str = "") -> dict[str, Tree]:
        prefix = f"{place}." if place else ""
        return {name: self.encode(value, prefix + name) for name, value in values.items()}

    def name(self, value: object, place: str) -> str:
        """The name under which the caller is to supply a function, class or object of theirs.

        It is the value's own. A lambda or an instance has none, and is named by its place.
        """
        if (known := self._known_name(value)) is not None:
            return known
        own = getattr(value, "__name__", None)
        usable = isinstance(own, str) and own.isidentifier()
        taken = own in self.named or own in PARAMETRISED
        name = str(own) if usable and not taken else place
        while name in self.named:
            name += "'"
        self.named[name] = value
        self._names[id(value)] = name
        return name

    def _known_name(self, value: object) -> str | None:
        """Unpickling may have split one function into several copies."""
        if id(value) in self._names or not inspect.isroutine(value):
            return self._names.get(id(value))
        return next((name for name, other in self.named.items() if same(value, other)), None)

    def _compound(self, value: object, place: str) -> Tree:
        kind = type(value)
        if RECORDS.get(kind.__name__) is kind:
            return self._record(value, place)
        match value:
            case list() if kind is list:
                return self._items(value, place)
            case tuple() | set() | frozenset() if kind in (tuple, set, frozenset):
                return _tagged(kind.__name__, self._items(value, place))
            case dict() if kind is dict:
                return _tagged("dict", self._items(map(list, value.items()), place))
            case slice() | range():
                ends = value.start, value.stop, value.step
                return _tagged(kind.__name__, self._items(ends, place))
            case bytes():
                return _tagged("bytes", self._array(np.frombuffer(value, np.uint8), place))
            case np.ndarray() if not (value.dtype.names and value.dtype.hasobject):
                return self._array(np.asarray(value), place)
            case sparse.sparray() | sparse.spmatrix():
                csr = sparse.csr_array(value)
                parts = csr.data, csr.indices, csr.indptr, csr.shape
                return _tagged("sparse", self._items(parts, place))
            case Parametrised():
                return self._parametrised(value, place)
            case Unsupplied(name, _, None):
                return _tagged("supplied", name)
            case Unsupplied(name, _, contents) if contents is not None:
                return _tagged("object", [name, self.members(contents, place)])
        if self.for_pickle:
            return _tagged("supplied", self.name(value, place))
        return self._foreign(value, place)

    def _items(self, values: Iterable[object], place: str) -> list[Tree]:
        return [self.encode(value, f"{place}[{k}]") for k, value in enumerate(values)]

    def _record(self, record: object, place: str) -> Tree:
        name = type(record).__name__
        if isinstance(record, Enum):
            return _tagged("enum", [name, record.value])
        contents = {field: getattr(record, field) for field in field_names(type(record))}
        return _tagged("record", [name, self.members(contents, place)])

    def _array(self, array: Array, place: str) -> Tree:
        if array.dtype.hasobject and not self.for_pickle:
            return _tagged("objects", [list(array.shape), self._items(array.flat, place)])
        self.arrays.append(array)
        return _tagged("array", len(self.arrays) - 1)

    def _parametrised(self, value: Parametrised, place: str) -> Tree:
        kind = type(value)
        if PARAMETRISED.get(kind.__name__) is kind:
            arguments = value.get_params(deep=False)
            return _tagged("object", [kind.__name__, self.members(arguments, place)])
        if self.for_pickle:
            return _tagged("supplied", self.name(value, place))
        # A user's class may have learnt more in `fitted` than its constructor takes.
        return _tagged("object", [self.name(kind, place), self.members(value._state(), place)])

    def _foreign(self, value: object, place: str) -> Tree:
        """For a file, a value of a type that is neither plain nor ours."""
        if isinstance(value, date):
            return _tagged("datetime" if isinstance(value, datetime) else "date", value.isoformat())
        if isinstance(value, Decimal):
            return _tagged("decimal", str(value))
        if is_pandas_like_index(value) or is_into_series(value):
            return self._array(np.asarray(value), place)
        is_data = place.startswith("fitted.") and not place.startswith("fitted.source.")
        if is_data:
            raise ValueError(
                f"The model cannot be saved: its training rows or labels hold objects of type "
                f"{type(value).__name__} (at {place}), which only pickle can store. Use pickle, or "
                "give the rows as numbers, text, arrays, or lists, sets and dicts of those."
            )
        return _tagged("supplied", self.name(value, place))


def _tagged(kind: str, value: Tree) -> Tree:
    return {"type": kind, "value": value}


def _worth_sharing(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) >= _LONG
    return isinstance(value, bytes) or hasattr(value, "shape")
