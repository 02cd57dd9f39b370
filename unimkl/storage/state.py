"""The versioned state of an estimator, which files and pickles share."""

from dataclasses import MISSING, fields
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import TypedDict

from unimkl.estimators.base import BaseMKL
from unimkl.estimators.fitted import Fitted
from unimkl.storage.decoding import Decoder
from unimkl.storage.encoding import Encoder, Tree

FORMAT = "unimkl model"
#: Raise it when stored names or meanings change, and teach `migrations` to read the old ones.
VERSION = 1


class State(TypedDict):
    """Plain data, but for the arrays and the user's objects to which it refers."""

    format: str
    version: int
    written_by: str
    parameters: dict[str, Tree]
    fitted: Tree
    shared: list[Tree]


def state_of(model: BaseMKL, parameters: dict[str, object], encoder: Encoder) -> State:
    fitted = model._record and model._record.for_storage()
    return State(
        format=FORMAT,
        version=VERSION,
        written_by=_package_version(),
        parameters=encoder.members(parameters),  # first, so that lambdas get their short names
        fitted=encoder.encode(fitted, "fitted"),
        shared=encoder.shared,
    )


def parameters_of(model: BaseMKL) -> dict[str, object]:
    """The values of the parameters, including those that a user's subclass adds."""
    names = [field.name for field in fields(model)] + model._get_param_names()
    return {name: vars(model)[name] for name in names if name in vars(model)}


def check_version(state: State) -> None:
    if state["version"] > VERSION:
        raise ValueError(
            f"it is in format {state['version']}, from unimkl {state.get('written_by')}, which is "
            f"newer than this version can read (format {VERSION}). Upgrade unimkl"
        )


def attributes_from(kind: type[BaseMKL], state: State, decoder: Decoder) -> dict[str, object]:
    """The attributes of the estimator. Parameters added since it was stored get their defaults."""
    defaults = {field.name: field.default for field in fields(kind) if field.default is not MISSING}
    if unknown := set(state["parameters"]) - {*defaults, *kind._get_param_names()}:
        raise ValueError(
            f"it has the parameters {sorted(unknown)}, which {kind.__name__} lacks. It was written "
            f"by unimkl {state['written_by']}, which may be newer"
        )
    attributes = defaults | decoder.members(state["parameters"])
    if state["fitted"] is not None:
        fitted = decoder.decode(state["fitted"])
        if not isinstance(fitted, Fitted):
            raise ValueError("it holds no fitted model")
        fitted.check()
        attributes["_record"] = fitted
    return attributes


@cache
def _package_version() -> str:
    try:
        return version("unimkl")
    except PackageNotFoundError:
        return "unknown"
