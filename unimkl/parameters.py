"""What losses and norms share: they are values, defined by their constructor's arguments."""

import inspect
from collections.abc import Callable, Hashable
from copy import deepcopy
from typing import Any, Self, TypeVar

import numpy as np
from joblib import wrap_non_picklable_objects

T = TypeVar("T")


class Parametrised:
    """Prints, compares, copies and pickles by its attributes, leaving out what it has cached."""

    def _cached(self, key: Hashable, build: Callable[[], T]) -> T:
        cache = vars(self).setdefault("_cache", {})
        if key not in cache:
            cache[key] = build()
        return cache[key]

    def _state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def __getstate__(self) -> dict[str, Any]:
        return {  # plain pickle cannot store a lambda
            name: wrap_non_picklable_objects(value, False) if inspect.isfunction(value) else value
            for name, value in self._state().items()
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(deepcopy(self._state(), memo))
        return twin

    def __copy__(self) -> Self:
        return deepcopy(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Parametrised) or type(self) is not type(other):
            return NotImplemented
        ours, theirs = self._state(), other._state()
        return ours.keys() == theirs.keys() and all(_same(ours[k], theirs[k]) for k in ours)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        names = inspect.signature(type(self)).parameters
        values = {name: getattr(self, name, None) for name in names}
        shown = (f"{name}={_show(value)}" for name, value in values.items() if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if inspect.ismethod(a) and inspect.ismethod(b):
        return _same(a.__func__, b.__func__) and _same(a.__self__, b.__self__)
    if inspect.isfunction(a) and inspect.isfunction(b):  # unpickling makes a new function
        return a.__code__ == b.__code__ and all(map(_same, _captured(a), _captured(b)))
    arrays = isinstance(a, np.ndarray) or isinstance(b, np.ndarray)
    return bool(np.array_equal(a, b) if arrays else a == b)


def _captured(function: Any) -> list[Any]:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [*cells, *(function.__defaults__ or ())]


def _show(value: Any) -> str:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        return f"[{', '.join(map(_show, value[:8]))}{', ...' * (len(value) > 8)}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return getattr(value, "__name__", None) or repr(value)
