"""The deadline of the fit in progress.

Solvers watch `seconds_left` and stop in good order. Long loops over kernel values call
`check_time`, which abandons them once the deadline is well past.
"""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from unimkl.runtime.bars import pulse

T = TypeVar("T")

# A model that exists at the deadline still needs its certificate, which may take this much longer.
_GRACE_SHARE = 0.1
_LEAST_GRACE = 0.5  # seconds


class Deadline(NamedTuple):
    """Times since the epoch, so that they mean the same in a worker on another machine."""

    stop: float = math.inf
    abandon: float = math.inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        stop = time.time() + seconds
        return cls(stop, stop + max(_GRACE_SHARE * seconds, _LEAST_GRACE))


_NEVER = Deadline()
_CURRENT = ContextVar("deadline", default=_NEVER)


@contextmanager
def until(end: Deadline) -> Iterator[None]:
    """Hold the block to this deadline, or to an earlier one that is already in force."""
    token = _CURRENT.set(Deadline(*map(min, end, deadline())))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def deadline() -> Deadline:
    return _CURRENT.get()


def seconds_left() -> float:
    return deadline().stop - time.time()


def check_time() -> None:
    if time.time() > deadline().abandon:
        raise TimeoutError(
            "time_limit ran out before there was a model. Raise it, or use fewer rows or kernels."
        )


def in_time(items: Iterable[T]) -> Iterator[T]:
    """The items of a long loop. The first is always given, so that small jobs always finish."""
    for number, item in enumerate(items):
        if number:
            check_time()
            pulse()
        yield item
