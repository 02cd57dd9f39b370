"""The classes that a stored model may name. Nothing else is ever built from a file.

The tables follow the packages' `__all__` and the fields of `Fitted`, so they need no upkeep.
"""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from types import ModuleType
from typing import get_args, get_origin, get_type_hints

from unimkl import estimators, kernels, losses, norms
from unimkl.estimators.base import BaseMKL
from unimkl.estimators.computed import StandardisedGaussian
from unimkl.estimators.defaults import EncodedGaussian
from unimkl.estimators.encoding import Encoding
from unimkl.estimators.fitted import Fitted
from unimkl.kernels.categorical import Vacant
from unimkl.kernels.imputed import MeanImputed
from unimkl.parameters import Parametrised


def field_names(kind: type) -> tuple[str, ...]:
    """Those of a dataclass or a named tuple. Other classes have none."""
    if is_dataclass(kind):
        return tuple(field.name for field in fields(kind) if field.init)
    return getattr(kind, "_fields", ())


def _exported(base: type, *packages: ModuleType) -> dict[str, type]:
    members = {name: getattr(package, name) for package in packages for name in package.__all__}
    return {
        name: member
        for name, member in members.items()
        if isinstance(member, type) and issubclass(member, base)
    }


def _records_in(annotation: object) -> Iterator[type]:
    """The records and enums that an annotation names, and those that their fields name."""
    if get_origin(annotation) is not None or not isinstance(annotation, type):
        for argument in get_args(annotation):
            yield from _records_in(argument)
    elif issubclass(annotation, Enum):
        yield annotation
    elif field_names(annotation):
        yield annotation
        for hint in get_type_hints(annotation).values():
            yield from _records_in(hint)


ESTIMATORS = _exported(BaseMKL, estimators)
#: Kernels, losses and norms, which are stored as the arguments of their constructors.
PARAMETRISED: dict[str, type] = _exported(Parametrised, kernels, losses, norms) | {
    kind.__name__: kind
    for kind in (StandardisedGaussian, EncodedGaussian, Encoding, MeanImputed, Vacant)
}
#: Dataclasses and named tuples, which are stored by their fields, and enums.
RECORDS = {kind.__name__: kind for kind in _records_in(Fitted)}
