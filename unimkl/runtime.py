"""Compiled loops, and the threads that run them.

The loops release the GIL and run on an ordinary thread pool: numba's own pools are unsafe either
from threads or after a fork.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba
import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
compiled = numba.njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
)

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
    if work < 2 * _WORTH_A_THREAD or _THREADS.get() == 1:
        with _Interruptible():
            return [task(0, 1)]
    parts = int(min(_THREADS.get(), work // _WORTH_A_THREAD))

    def run(part: int) -> T:
        with threads(1):
            return task(part, parts)

    with serial_blas():
        others = [_shared(os.getpid()).pool.submit(run, part) for part in range(1, parts)]
        return [run(0), *(other.result() for other in others)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its idle threads spin, and would starve the pool's."""
    shared = _shared(os.getpid())
    with shared.lock:
        if shared.users == 0:
            shared.limit = shared.blas.limit(limits=1)
        shared.users += 1
    try:
        with _Interruptible():
            yield
    finally:
        with shared.lock:
            shared.users -= 1
            if shared.users == 0:
                shared.limit.restore_original_limits()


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


class _Shared:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)
        self.blas = ThreadpoolController().select(user_api="blas")
        self.lock = threading.Lock()
        self.users = 0
        self.limit: Any = None


@cache
def _shared(pid: int) -> _Shared:
    """Keyed by process, because threads and held locks do not survive a fork."""
    return _Shared()
