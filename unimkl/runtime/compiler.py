"""Compiling loops with numba, into a cache that cannot go stale.

numba discards a cached function when its own file changes. But the machine code also holds the
functions and constants that it took from other files, so their digest is made part of its name.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import numba
from numba.extending import is_jitted

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
_LIBERTIES = {"reassoc", "contract", "nsz"}
#: The array entries that one compiled call should touch at most, so that Ctrl-C is soon heard.
WORK_PER_CALL = 2e8
_digests: dict[str, str] = {}  # of each module that has compiled functions


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """The function as machine code that releases the GIL. It compiles on its first call."""
    return _compile(function, _LIBERTIES)


def compiled_as_written(function: Callable[P, R]) -> Callable[P, R]:
    """`compiled`, with every operation rounded as it stands."""
    return _compile(function, set())


def _compile(function: Callable[P, R], liberties: set[str]) -> Callable[P, R]:
    function.__qualname__ += f"_{_digest(function.__module__)}"
    jit = partial(numba.njit, nogil=True, error_model="numpy", fastmath=liberties)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # numba found no folder that it may write to
        return jit()(function)


def _digest(name: str) -> str:
    """Covers a module's source, its constants, and the modules whose compiled code it imports."""
    if name not in _digests:
        module = sys.modules[name]
        inputs = [inspect.getsource(sys.modules[__name__]), inspect.getsource(module)]
        for key, value in vars(module).items():
            if key.isupper() and isinstance(value, int | float | str | tuple):
                inputs.append(repr(value))
            elif is_jitted(value):
                inputs.append(_digests.get(value.__module__, ""))
            elif inspect.ismodule(value):
                inputs.append(_digests.get(value.__name__, ""))
        _digests[name] = hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:12]
    return _digests[name]
