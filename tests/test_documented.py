"""Every public function and class documents its arguments, and a function also its result."""

import importlib
import inspect
import re

import pytest

PACKAGES = "", ".banks", ".estimators", ".inspection", ".kernels", ".losses", ".norms", ".plots"
PACKAGES += ".testing", ".theory"
PUBLIC = {
    f"{thing.__module__}.{name}": thing
    for module in (importlib.import_module("unimkl" + package) for package in PACKAGES)
    for name in module.__all__
    if inspect.isfunction(thing := getattr(module, name)) or inspect.isclass(thing)
}


def documented(thing):
    """The names that have an entry of their own, in its docstring or that of a base class."""
    owners = thing.__mro__ if inspect.isclass(thing) else [thing]
    text = "\n".join(inspect.cleandoc(owner.__doc__ or "") for owner in owners)
    return set(re.findall(r"^    \**(\w+):", text, re.M))


@pytest.mark.parametrize("name", PUBLIC)
def test_arguments_and_result(name):
    thing = PUBLIC[name]
    if inspect.isclass(thing) and not inspect.isfunction(thing.__init__):
        assert thing.__doc__
        return
    signature = inspect.signature(thing)
    assert set(signature.parameters) <= documented(thing)
    if inspect.isfunction(thing) and signature.return_annotation is not None:
        assert re.search(r"^\s*(Returns|Yields):$", thing.__doc__, re.M)
