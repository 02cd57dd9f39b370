"""What losses, norms and kernels share: they are values, defined by their constructor's arguments.

Whatever is derived from those arguments follows them. Assigning to a parameter runs the
constructor again, and a subclass with a new formula inherits none of the old one's closed forms.
"""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import cache, wraps
from types import FunctionType, MethodType
from typing import Any, ClassVar, Self, TypeGuard, TypeVar

import numpy as np
from joblib import wrap_non_picklable_objects
from scipy import sparse

Kind = TypeVar("Kind", bound="Parametrised")

_BOOKKEEPING = ("_constructing", "_snapshot", "_cache")  # attributes that are not part of the value
_SHOWN = 8  # entries of a list in a repr


class Parametrised:
    """Has scikit-learn's `get_params` and `set_params`, and prints, compares, copies and pickles.

    A subclass keeps each argument of its constructor as an attribute of the same name.
    """

    #: The method that states the formula.
    _defined_by: ClassVar[str] = "__call__"
    #: The members that hold for one formula only.
    _closed_forms: ClassVar[tuple[str, ...]] = ()
    #: The attribute of any argument whose own name is that of a method.
    _stored_as: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls):
            cls.__init__ = _constructor(cls.__init__)  # type: ignore[method-assign]
        root = _provider(cls, "_closed_forms")
        formula = _provider(cls, cls._defined_by)
        for name in cls._closed_forms:
            # A closed form is written for the formula of its own class. One in a mixin has none.
            written_for = _provider(_provider(cls, name) or cls, cls._defined_by)
            if written_for not in (formula, root, None):
                setattr(cls, name, inspect.getattr_static(root, name))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. With `deep`, also theirs, as in `kernel__gamma`."""
        attributes = {name: self._stored_as.get(name, name) for name in self._argument_names()}
        own = {name: getattr(self, key) for name, key in attributes.items() if hasattr(self, key)}
        nested = {
            f"{name}__{inner}": value
            for name, part in own.items()
            if deep and isinstance(part, Parametrised)
            for inner, value in part.get_params().items()
        }
        return own | nested

    def set_params(self, **changes: object) -> Self:
        """Change some of the arguments. They are checked as the constructor checks them."""
        self._refuse_if_frozen()
        arguments = self.get_params(deep=False)
        for key, value in changes.items():
            name, _, inner = key.partition("__")
            if name not in arguments or (inner and not isinstance(arguments[name], Parametrised)):
                raise ValueError(f"{self!r} has no parameter {key!r}: it has {list(arguments)}.")
            if inner:
                value = deepcopy(arguments[name]).set_params(**{inner: value})
            arguments[name] = value
        vars(self).update(vars(type(self)(**arguments)))
        vars(self).pop("_snapshot", None)
        return self

    def __setattr__(self, name: str, value: object) -> None:
        if "_constructing" not in vars(self) and name in vars(self):
            parameter = next((key for key, own in self._stored_as.items() if own == name), name)
            names = self._argument_names()
            if parameter in names and len(self.get_params(deep=False)) == len(names):
                self.set_params(**{parameter: value})
                return
        if hasattr(type(self), name):
            self._refuse_if_frozen()
        object.__setattr__(self, name, value)

    @classmethod
    def _argument_names(cls) -> tuple[str, ...]:
        kind: type = cls
        return _arguments(kind)

    def _refuse_if_frozen(self) -> None:
        if "_cache" in vars(self):
            raise AttributeError(
                f"{self!r} belongs to a Problem, and cannot change. Use problem.replace."
            )

    def _state(self) -> dict[str, object]:
        state = vars(self).copy()
        for name in _BOOKKEEPING:
            state.pop(name, None)
        return state

    def _public(self) -> dict[str, object]:
        """The attributes that decide equality."""
        return {
            name: value.__func__ if self._is_own_method(value) else value
            for name, value in vars(self).items()
            if not name.startswith("_")
        }

    def _is_own_method(self, value: object) -> TypeGuard[MethodType]:
        return type(value) is MethodType and type(value.__self__) is type(self)

    def __getstate__(self) -> dict[str, object]:
        return {name: picklable(value) for name, value in self._state().items()}

    def __setstate__(self, state: dict[str, object]) -> None:
        for name, value in state.items():
            if not isinstance(getattr(type(self), name, None), property):
                vars(self)[name] = value

    def __copy__(self) -> Self:
        return self._with(self._state())

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        twin = memo[id(self)] = self._with({})  # first, since an attribute may be its own method
        vars(twin).update(deepcopy(self._state(), memo))
        return twin

    def __sklearn_clone__(self) -> Self:
        return deepcopy(self)

    def _with(self, state: dict[str, object]) -> Self:
        twin = object.__new__(type(self))
        object.__setattr__(twin, "__dict__", state)
        return twin

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Parametrised) or type(self) is not type(other):
            return NotImplemented
        ours = self._public()
        theirs = other._public()
        return ours.keys() == theirs.keys() and all(same(ours[k], theirs[k]) for k in ours)

    def __hash__(self) -> int:
        numbers = {value for value in self._public().values() if isinstance(value, int | float)}
        return hash((type(self), frozenset(numbers)))

    def __repr__(self) -> str:
        given = self.get_params(deep=False).items()
        shown = (f"{name}={self._show(value)}" for name, value in given if is_set(value))
        return f"{type(self).__name__}({', '.join(shown)})"

    def _show(self, value: object) -> str:
        return _show(value)


def has_formula_of(value: object, kind: type[Kind]) -> TypeGuard[Kind]:
    """Like `isinstance`, but false for a subclass that has replaced the formula."""
    name = kind._defined_by
    return isinstance(value, kind) and getattr(type(value), name) is getattr(kind, name)


def is_set(argument: object) -> bool:
    """Whether it is worth showing. None and False leave an option off."""
    return argument is not None and argument is not False


def is_built_in(value: object) -> bool:
    return type(value).__module__.startswith("unimkl.")


def is_ours(method: Callable[..., object]) -> bool:
    """Whether the package defines this method, and not a user's subclass."""
    return method.__module__.startswith("unimkl.")


def picklable(value: object) -> object:
    """The value, wrapped if it is a function, since plain pickle cannot store a lambda."""
    if inspect.isfunction(value):
        return wrap_non_picklable_objects(value, keep_wrapper=False)
    return value


def _provider(kind: type, name: str) -> type | None:
    """The class from which `kind` takes this member."""
    return next((base for base in kind.__mro__ if name in vars(base)), None)


@cache
def _arguments(kind: type) -> tuple[str, ...]:
    """The constructor's named arguments, followed by those that its `**options` pass on."""
    names: list[str] = []
    for base in kind.__mro__[:-1]:
        if "__init__" in vars(base):
            _, *given = inspect.signature(vars(base)["__init__"]).parameters.values()
            names += [p.name for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            if not any(p.kind == p.VAR_KEYWORD for p in given):
                break
    return tuple(dict.fromkeys(names))


def _constructor(init: Callable[..., None]) -> Callable[..., None]:
    """`init`, with the assignments inside it taken as they are."""

    @wraps(init)
    def construct(self: Parametrised, *arguments: object, **options: object) -> None:
        if "_constructing" in vars(self):
            return init(self, *arguments, **options)
        vars(self)["_constructing"] = True
        try:
            return init(self, *arguments, **options)
        finally:
            del vars(self)["_constructing"]

    return construct


def same(a: Any, b: Any) -> bool:
    """Equality that also suits arrays, and functions that have been pickled."""
    if a is b:
        return True
    if inspect.ismethod(a) and inspect.ismethod(b):
        return same(a.__func__, b.__func__) and same(a.__self__, b.__self__)
    if inspect.isfunction(a) and inspect.isfunction(b):  # unpickling makes a new function
        return a.__code__ == b.__code__ and all(map(same, _captured(a), _captured(b)))
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if sparse.issparse(a) and sparse.issparse(b):
        return a.shape == b.shape and not (a != b).nnz
    if hasattr(a, "__array__") or hasattr(b, "__array__"):
        return np.array_equal(a, b)
    return (a == b) is True


def _captured(function: FunctionType) -> list[object]:
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    return [*cells, *(function.__defaults__ or ())]


def _show(value: object) -> str:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list):
        entries = [_show(entry) for entry in value[:_SHOWN]]
        return f"[{', '.join([*entries, '...'] if len(value) > _SHOWN else entries)}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return getattr(value, "__name__", None) or repr(value)
