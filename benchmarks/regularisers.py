"""Sets and penalties on the kernel weights, beside `LpWeights(2)` on the same kernels."""

from collections.abc import Iterator
from functools import partial

import cvxpy as cp

from benchmarks.harness import Result, timed
from benchmarks.workloads import WORKLOADS, Workload, gaussians, mnist, subsets
from unimkl import Problem, Solution, solve
from unimkl.norms import Regulariser, WeightPenalty, WeightSet

TARGET = 3
REGULARISERS = {
    "box": WeightSet(lambda theta: [theta <= 1, cp.sum(theta) <= 5]),
    "wedge": WeightSet(lambda theta: [theta[:-1] >= theta[1:], cp.sum(theta) <= 5]),
    "ball": WeightSet(lambda theta: [cp.norm2(theta) <= 1]),
    "prior": WeightPenalty(lambda theta: 100 * cp.sum_squares(theta - 0.2)),
    "entropy": WeightPenalty(
        lambda theta: -10 * cp.sum(cp.entr(theta)), lambda theta: [cp.sum(theta) == 1]
    ),
}


def run() -> Iterator[Result]:
    X, y = mnist(2000)
    yield from compare("MNIST 2000 x 30", Workload(gaussians(X, subsets(784, 100, 30)), y), TARGET)
    for name, target in (("Abalone 2000 x 30, SVR", TARGET), ("MNIST 1000 x 300 subsets", None)):
        yield from compare(name, WORKLOADS[name](), target)


def compare(title: str, workload: Workload, target: float | None) -> Iterator[Result]:
    baseline, _ = timed(partial(workload.solve, 2))
    for name, norm in REGULARISERS.items():
        seconds, solution = timed(partial(_solve, workload, norm))
        note = f"{len(solution.history)} steps of {solution.method}"
        yield Result(f"{title}, {name}", seconds, "LpWeights(2)", baseline, target, note)


def _solve(workload: Workload, norm: Regulariser) -> Solution:
    K, y, C, loss = workload
    return solve(Problem(K, y, C=C, loss=loss, norm=norm))
