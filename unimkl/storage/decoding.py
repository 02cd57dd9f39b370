"""Values from the plain data of `encoding`. It builds only catalogued and supplied classes."""

import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import cast

from scipy import sparse

from unimkl.arrays import Array
from unimkl.estimators.unsupplied import Unsupplied
from unimkl.frames import objects
from unimkl.parameters import Parametrised
from unimkl.storage.catalogue import PARAMETRISED, RECORDS
from unimkl.storage.encoding import Tree

_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "float": float,
    "decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
}
_FROM_ITEMS: dict[str, Callable[..., object]] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "slice": lambda ends: slice(*ends),
    "range": lambda ends: range(*ends),
}


class Decoder:
    """The inverse of `Encoder`. What needs a name that is not `supplied` becomes `Unsupplied`.

    Attributes:
        missing: The names that were needed and not supplied, once for each time.
    """

    def __init__(
        self, shared: Sequence[Tree], arrays: Sequence[Array], supplied: Mapping[str, object]
    ) -> None:
        self.shared = shared
        self.arrays = arrays
        self.supplied = supplied
        self.missing: list[str] = []
        self._decoded: dict[int, object] = {}

    def decode(self, tree: Tree) -> object:
        if isinstance(tree, list):
            return self._items(tree)
        if isinstance(tree, str):
            return sys.intern(tree)  # a column's name recurs in every kernel that reads it
        if not isinstance(tree, dict):
            return tree
        match tree["type"], tree["value"]:
            case "shared", int(place):
                return self._shared(place)
            case "array", int(place):
                return self.arrays[place]
            case "bytes", {"value": int(place)}:
                return self.arrays[place].tobytes()
            case "objects", [list(shape), list(items)]:
                return objects(self._items(items)).reshape(cast(list[int], shape))
            case "sparse", list(parts):
                return _sparse(self._items(parts))
            case "enum", [str(name), value]:
                return _record_class(name)(value)
            case "record", [str(name), dict(contents)]:
                return _record_class(name)(**self.members(contents))
            case "object", [str(name), dict(contents)]:
                return self._parametrised(name, contents)
            case "supplied", str(name):
                return self.supplied[name] if self._has(name) else Unsupplied(name, (name,))
            case str(kind), str(text) if kind in _FROM_TEXT:
                return _FROM_TEXT[kind](text)
            case str(kind), list(items) if kind in _FROM_ITEMS:
                return _FROM_ITEMS[kind](self._items(items))
        raise ValueError(f"it holds a value of the unknown type {tree['type']!r}")

    def members(self, trees: Mapping[str, Tree]) -> dict[str, object]:
        return {name: self.decode(tree) for name, tree in trees.items()}

    def _items(self, trees: list[Tree]) -> list[object]:
        return [self.decode(tree) for tree in trees]

    def _shared(self, place: int) -> object:
        if place in self._decoded:
            return self._decoded[place]
        before = len(self.missing)
        value = self.decode(self.shared[place])
        if len(self.missing) == before:  # otherwise each use must report what is missing
            self._decoded[place] = value
        return value

    def _has(self, name: str) -> bool:
        if name not in self.supplied:
            self.missing.append(name)
        return name in self.supplied

    def _parametrised(self, name: str, trees: Mapping[str, Tree]) -> object:
        before = len(self.missing)
        known = name in PARAMETRISED or self._has(name)
        contents = self.members(trees)
        if known and name not in PARAMETRISED:
            kind = self.supplied[name]
            if not (isinstance(kind, type) and issubclass(kind, Parametrised)):
                raise ValueError(f"functions[{name!r}] must be the class itself, not {kind!r}")
            whole = _completed(kind, contents) if len(self.missing) > before else contents
            if whole is not None:
                del self.missing[before:]
                value = object.__new__(kind)
                vars(value).update(whole)
                return value
        if not known or len(self.missing) > before:
            return Unsupplied(name, tuple(dict.fromkeys(self.missing[before:])), contents)
        return PARAMETRISED[name](**contents)


def _completed(kind: type[Parametrised], contents: dict[str, object]) -> dict[str, object] | None:
    """The attributes, with those that are missing made again by the constructor, if it can."""
    given = {key: value for key, value in contents.items() if not _is_missing(value)}
    keys = {name: kind._stored_as.get(name, name) for name in kind._argument_names()}
    if not set(keys.values()) <= given.keys():
        return None
    made = vars(kind(**{name: given[key] for name, key in keys.items()}))
    return made | given if contents.keys() <= made.keys() | given.keys() else None


def _is_missing(value: object) -> bool:
    parts = list(value.values()) if isinstance(value, dict) else value
    if isinstance(parts, list | tuple):
        return any(map(_is_missing, parts))
    return isinstance(value, Unsupplied)


def _record_class(name: str) -> type:
    if name not in RECORDS:
        raise ValueError(f"it holds a record of the unknown kind {name!r}")
    return RECORDS[name]


def _sparse(parts: list[object]) -> sparse.csr_array:
    *contents, shape = parts
    matrix = sparse.csr_array(tuple(contents), shape=shape)
    matrix.check_format(full_check=True)  # compiled loops trust the indices
    return matrix
