"""Keeping BLAS on one thread while ours run: its idle threads spin, and would starve them.

Some builds of BLAS have a limit for each calling thread. Others, NumPy's among them, have one for
the whole process, which fits on several threads must share. threadpoolctl lets only one thread at
a time change such a limit: the first that sets it, until that thread leaves a `with` block.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

_PROCESS_WIDE = ["pthreads", "windows"]  # the threading layers that have one limit for all
_RETRY_SECONDS = 0.02
_RETRIES = 30_000  # ten minutes; after that, the next fit restores the limit


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread inside the block."""
    process_wide, per_thread = _libraries(os.getpid())
    process_wide.hold()
    try:
        with per_thread.limit(limits=1) if per_thread.lib_controllers else nullcontext():
            yield
    finally:
        process_wide.release()


class _SharedLimit:
    """A limit of one thread, which lasts while anybody holds it."""

    def __init__(self, libraries: ThreadpoolController) -> None:
        self.libraries = libraries
        self.lock = threading.Lock()
        self.holders = 0
        self.original: list[int] | None = None  # the counts that are still to be restored

    def hold(self) -> None:
        with self.lock:
            self.holders += 1
            if self.holders == 1:
                before = self._counts()
                if self._set([1] * len(before)) and self._counts() != before:
                    self.original = self.original or before

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
        if not self._restore():
            threading.Thread(target=self._restore_later, daemon=True).start()

    def _restore(self) -> bool:
        """False if another thread has control of the limit."""
        with self.lock:
            if self.holders or self.original is None:
                return True
            if not self._set(self.original):
                return False
            self.original = None
            return True

    def _restore_later(self) -> None:
        """That thread found our limit in force, and will put it back when it has finished."""
        for _ in range(_RETRIES):
            time.sleep(_RETRY_SECONDS)
            if self._restore():
                return

    def _counts(self) -> list[int]:
        return [library.num_threads for library in self.libraries.lib_controllers]

    def _set(self, counts: list[int]) -> bool:
        """Set the limits without keeping control of them. False if that had no effect."""
        for library, count in zip(self.libraries.lib_controllers, counts, strict=True):
            library.set_num_threads(count)
        with self.libraries.limit(limits=None):  # leaving a block gives up control
            return self._counts() == counts


@cache
def _libraries(pid: int) -> tuple[_SharedLimit, ThreadpoolController]:
    """Keyed by process, because held locks do not survive a fork."""
    blas = ThreadpoolController().select(user_api="blas")
    shared = blas.select(threading_layer=_PROCESS_WIDE)
    # To limit a build without threads, as cvxpy brings one, would only take control of them all.
    others = [
        each["filepath"]
        for each in blas.info()
        if each.get("threading_layer") not in (*_PROCESS_WIDE, "disabled")
    ]
    return _SharedLimit(shared), blas.select(filepath=others)
