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
from llvmlite import ir
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.extending import intrinsic, is_jitted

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


@intrinsic
def prefetch(
    typing: object, vector: numba.types.Array, index: numba.types.Integer
) -> tuple[object, Callable[..., ir.Value]]:
    """Ask for the memory of a contiguous `vector[index]` now, in compiled code that needs it
    soon."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: object, arguments: list[ir.Value]
    ) -> ir.Value:
        data = context.make_array(vector)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        read_into_nearest_cache = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *read_into_nearest_cache])
        return context.get_dummy_value()

    return numba.types.void(vector, index), generate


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
