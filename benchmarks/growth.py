"""Time and memory as n and M grow tenfold. Run as a module, it draws the scaling plot."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Result, timed
from benchmarks.workloads import rows, subsets
from unimkl import MKLClassifier
from unimkl.kernels import Gaussian, per_feature, widths

# Each family, with its usual n and M.
FAMILIES = {
    "widths": (lambda M: widths(np.logspace(-2, 0.5, M)), 1900, 100),
    "per feature": (lambda M: per_feature(widths(np.logspace(-1, 0, M // 10)), 10), 1900, 20),
    "column subsets": (lambda M: [Gaussian(0.3, columns=c) for c in subsets(10, 4, M)], 1000, 10),
}


def measure(family: str, n: int, M: int) -> tuple[float, float]:
    """Seconds and peak bytes of one fit on MAGIC."""
    fit = partial(MKLClassifier(FAMILIES[family][0](M), tol=1e-3).fit, *rows("magic", n))
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = timed(fit, repeat=1)[0]
    return (seconds if seconds > 1 else timed(fit, repeat=5)[0]), peak


def run() -> Iterator[Result]:
    for family, (_, n, M) in FAMILIES.items():
        usual, memory = measure(family, n, M)
        for name, size, target in (("n", (10 * n, M), 100), ("M", (n, 10 * M), 10)):
            seconds, peak = measure(family, *size)
            note = f"memory x {peak / memory:.1f}, to {peak / 1e6:.0f} MB"
            yield Result(
                f"{family}, 10 x {name}", seconds, f"n = {n}, M = {M}", usual, target, note
            )


def plot(path: str) -> None:
    import matplotlib.pyplot as plt

    figure, (by_n, by_M) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    factors = np.array([1, 2, 5, 10])
    for family, (_, n, M) in FAMILIES.items():
        by_n.loglog(
            factors * n, [measure(family, f * n, M)[0] for f in factors], "o-", label=family
        )
        by_M.loglog(factors * M, [measure(family, n, f * M)[0] for f in factors], "o-")
    for ax, label, power, guide in ((by_n, "examples n", 2, "n²"), (by_M, "kernels M", 1, "M")):
        x, y = ax.lines[-1].get_data()
        ax.loglog(x, 1.5 * y[0] * factors**power, "k:", label=f"slope of {guide}")
        ax.set(xlabel=label, ylabel="seconds per fit")
        ax.legend(loc="lower right")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    plot("docs/figures/scaling.png")
