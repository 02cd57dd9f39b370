"""The one progress bar of the job in progress. Whatever runs inside that job shows no other."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_INTERVAL = 0.2  # seconds between two redrawings that only move the clock


class Bar:
    """It counts the weight steps of a fit or, given a `total`, the fits of a search."""

    def __init__(self, title: str, total: int | None) -> None:
        self.counts_steps = total is None
        self.meter = tqdm(desc=title, total=total, unit=" steps" if total is None else " fits")
        self.drawn = time.time()
        self.shares = 0.0


_CURRENT: ContextVar[Bar | None] = ContextVar("bar", default=None)


@contextmanager
def showing(wanted: bool, title: str, total: int | None = None) -> Iterator[None]:
    """A new bar if one is wanted and there is none. A bar of steps takes this title."""
    if (bar := _CURRENT.get()) is not None or not wanted:
        if bar is not None and bar.counts_steps:
            bar.meter.set_description(title)
        yield
        return
    bar = Bar(title, total)
    token = _CURRENT.set(bar)
    try:
        yield
    finally:
        _CURRENT.reset(token)
        bar.meter.close()


def is_showing_steps() -> bool:
    return (bar := _CURRENT.get()) is not None and bar.counts_steps


def count_step(gap: float) -> None:
    if (bar := _CURRENT.get()) is not None and bar.counts_steps:
        bar.meter.set_postfix_str(f"gap {gap:.1e}", refresh=False)
        bar.meter.update()
    pulse()


def count_fits(done: int) -> None:
    """So many are done in all."""
    if (bar := _CURRENT.get()) is not None and not bar.counts_steps:
        bar.meter.update(max(done - bar.meter.n, 0))


def count_share(share: float) -> None:
    """This share of a fit is done. Shares that sum to 1 count as one."""
    if (bar := _CURRENT.get()) is not None and not bar.counts_steps:
        bar.shares += share
        count_fits(round(bar.shares))


def pulse() -> None:
    """Keep the bar's clock running."""
    if (bar := _CURRENT.get()) is not None and time.time() > bar.drawn + _INTERVAL:
        bar.drawn = time.time()
        bar.meter.refresh()
