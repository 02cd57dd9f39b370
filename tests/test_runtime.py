"""Ctrl-C arrives as itself, wherever it lands."""

import signal

import numpy as np
import pytest

from unimkl.banks import table
from unimkl.runtime import in_parallel


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("work", [0, 1e9], ids=["serial", "parallel"])
def test_an_interrupt_inside_a_compiled_call(work):
    widths, D = table.Table(np.ones(1), 10.0), np.ones((2000, 2000))
    polynomials = widths.combine(np.ones(1))
    table.evaluate(D[:1], widths.grid, polynomials)

    def task(part, parts):
        if part == 0:
            signal.setitimer(signal.ITIMER_REAL, 1e-3)
            for _ in range(1000):
                table.evaluate(D, widths.grid, polynomials)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            in_parallel(task, work)
    finally:
        signal.signal(signal.SIGALRM, previous)
