"""The bounds for M kernels with M eigenvalues each, in NumPy sums over that array."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Result, timed
from unimkl import theory


def run() -> Iterator[Result]:
    for size in (20, 1000):
        index = np.arange(1.0, size + 1)
        equal = np.random.default_rng(0).permuted(np.tile(0.5 / index**2, (size, 1)), axis=1)
        # Unequal spectra put the best exponent inside its range, which is the longest search.
        unequal = equal / index[:, None] ** 0.3
        baseline = timed(equal.sum, repeat=30)[0]
        for name, bound in _bounds(equal, unequal).items():
            target = 100 if size == 1000 and name.startswith("local") else None
            seconds = timed(partial(bound, D=1.5), repeat=5)[0]
            yield Result(f"{name}, M = {size}", seconds, "one NumPy sum", baseline, target)


def _bounds(equal: np.ndarray, unequal: np.ndarray) -> dict:
    plain = {"n": 100_000, "q": 4 / 3, "B": 1}
    upper = partial(theory.local_upper_bound, r=0.01, c_delta=0.5, **plain)
    risk = {"c_delta": 0.5, "L": 1, "F": 1}
    return {
        "local upper bound, equal spectra": partial(upper, equal),
        "local upper bound, unequal spectra, q = 1": partial(upper, unequal, q=1),
        "local lower bound": partial(theory.local_lower_bound, equal, 0.01, **plain),
        "global bound": partial(theory.global_bound, unequal.sum(axis=1), n=100_000, q=1),
        "global population bound": partial(theory.global_population_bound, unequal, **plain),
        "fixed point": partial(theory.fixed_point, unequal, **plain, **risk),
        "excess risk": partial(theory.excess_risk_bound, unequal, x=3, **plain, **risk),
        "crossover": partial(theory.crossover, unequal, q=4 / 3, B=1, x=3, **risk),
    }
