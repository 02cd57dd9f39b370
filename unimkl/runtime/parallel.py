"""The threads that run compiled loops.

They are an ordinary pool: numba's own pools are unsafe either from threads or after a fork.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import numba

from unimkl.runtime.blas import serial_blas

T = TypeVar("T")

_THREADS = ContextVar("threads", default=numba.config.NUMBA_NUM_THREADS)
_WORTH_A_THREAD = 400_000  # array entries; waking a thread costs about as much as reading these


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads for the work that this thread starts inside the block."""
    token = _THREADS.set(count)
    try:
        yield
    finally:
        _THREADS.reset(token)


def in_parallel(task: Callable[[int, int], T], work: float) -> list[T]:
    """Run `task(part, parts)` for every part; `work` is roughly how many entries they touch."""
    parts = int(min(_THREADS.get(), work // _WORTH_A_THREAD))
    if parts < 2:
        with _Interruptible():
            return [task(0, 1)]

    def run(part: int) -> T:
        with threads(1), serial_blas():
            return task(part, parts)

    with solving():
        pool = _pool(os.getpid())
        others = [pool.submit(copy_context().run, run, part) for part in range(1, parts)]
        return [run(0), *(other.result() for other in others)]


def share(count: int, part: int, parts: int) -> slice:
    """This part's run of range(count)."""
    return slice(count * part // parts, count * (part + 1) // parts)


@contextmanager
def solving() -> Iterator[None]:
    """For a block of compiled calls: BLAS keeps to one thread, and Ctrl-C arrives as itself."""
    with serial_blas(), _Interruptible():
        yield


class _Interruptible:
    """If Ctrl-C arrives in a compiled call that returns arrays, numba buries it in SystemErrors."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        cause = error
        while isinstance(cause, SystemError):
            cause = cause.__cause__
        if cause is not error and isinstance(cause, KeyboardInterrupt):
            raise cause from None


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """Keyed by process, because threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)
