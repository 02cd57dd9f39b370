"""What each heuristic of the fast solvers earns, measured by switching it off.

`python -m benchmarks.heuristics [name ...]` solves the workloads and the first seeds of the
campaign with the method that the heuristic belongs to, once with it and once without.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.harness import timed
from benchmarks.workloads import WORKLOADS, gaussians, rows, subsets
from tests.solvers.campaign import random_problem
from unimkl import Problem, solve
from unimkl.banks import kernel_bank
from unimkl.kernels import Linear, per_feature, widths
from unimkl.losses import Logistic
from unimkl.norms import BlockLp, ElasticNet, Grouped, LpWeights

SEEDS = 500
STEPS = 300  # after which a solve counts as short


class Heuristic(NamedTuple):
    """`off` holds the replacements, under `unimkl.solvers`, that switch it off."""

    method: str
    off: dict[str, object]


def _first(value, *_):
    return value


HEURISTICS = {
    "forecasts": Heuristic("newton", {"reading._WORTH_A_FORECAST": np.inf}),
    "stepping ahead": Heuristic("newton", {"reading._MOSTLY_ACTIVE": 1}),
    "extended precision": Heuristic("newton", {"reading.sharpened": _first}),
    "accuracy for sparse weights": Heuristic(
        "newton", {"accuracy._for_sparse_weights": lambda *_: 1}
    ),
    "tightening": Heuristic("newton", {"accuracy._TIGHTENING": 1}),
    "hard margins": Heuristic("newton", {"inner.by_task._HARD": np.inf}),
    "growing sets": Heuristic("newton", {"inner.by_task._SPARE_ROUNDS": 300}),
    "keeping free examples": Heuristic("newton", {"inner.working_sets._MOST_FREE": 0}),
    "skipping inner examples": Heuristic("newton", {"inner.working_sets._FAR_INSIDE": 1e100}),
    "random violators": Heuristic("newton", {"inner.working_sets._PLENTY": np.inf}),
    "finishing whole sets": Heuristic("newton", {"inner.working_sets._FINE": 0.1}),
    "ignoring small gaps": Heuristic(
        "newton", {"inner.assessment._worst": lambda v, _: v.max(initial=0)}
    ),
    "Newton on free variables": Heuristic("newton", {"inner.block._NEWTON_STEPS": 0}),
    "Newton on features": Heuristic("newton", {"inner.features._EXAMPLES_PER_FEATURE": np.inf}),
    "examples near the margin": Heuristic("newton", {"inner.curvature._TYPICAL_CHANGE": 0}),
    "bounded moves": Heuristic("newton", {"inner.curvature._BOUNDED_MOVES": 0}),
    "sampled Hessian": Heuristic("newton", {"weights.newton._HESSIAN_ROWS": (4000, 4000)}),
    "drawing by importance": Heuristic(
        "newton", {"inner.curvature._importance": lambda mobility, *_: np.ones(len(mobility))}
    ),
    "shorter steps": Heuristic("newton", {"weights.newton._SHORTEST": 1}),
    "settling before zeros": Heuristic("newton", {"weights.newton._SETTLED": 2}),
    "crowded elastic nets": Heuristic("newton", {"weights.newton._MOST_SATURATED": np.inf}),
    "logarithmic mean": Heuristic("newton", {"weights.log_model._LARGEST_DEFICIT": 0}),
    "damping in logarithms": Heuristic("newton", {"weights.log_model._DAMPING": 0}),
    "damping on the simplex": Heuristic("newton", {"weights.simplex_model._DAMPING": 0}),
    "secants": Heuristic("newton", {"weights.simplex_model._SECANT_RANGE": (1, 1)}),
    "line search": Heuristic("newton", {"weights.simplex_model._LINE_SEARCH": 0}),
    "pricing": Heuristic("newton", {"weights.simplex_model._ENTERING": 10**6}),
    "ceilings": Heuristic("block-coordinate", {"weights.analytic._ceiling": lambda *_: np.inf}),
    "boost": Heuristic("block-coordinate", {"weights.anderson._BOOST_GROWTH": 1}),
    "no turning back": Heuristic(
        "block-coordinate", {"weights.anderson._turns_back": lambda *_: False}
    ),
    "taking jumps back": Heuristic(
        "block-coordinate", {"weights.anderson._merits": lambda *_: np.array([-np.inf])}
    ),
    "averaged cuts": Heuristic("cutting-plane", {"weights.cutting_plane._NEARLY_AFFINE": -np.inf}),
}


@contextmanager
def without(name: str) -> Iterator[None]:
    with ExitStack() as stack:
        for target, value in HEURISTICS[name].off.items():
            stack.enter_context(patch(f"unimkl.solvers.{target}", value))
        yield


@cache
def workloads() -> dict[str, Problem]:
    problems = {}
    for name in list(WORKLOADS)[2:]:
        K, y, C, loss = WORKLOADS[name]()
        problem = Problem(K, y, C=C, loss=loss)
        problems |= {f"{name}, p = {p}": problem.replace(norm=LpWeights(p)) for p in (1, 2)}
    problems["ROSMAP, elastic net"] = problems["ROSMAP 351 x 600, p = 1"].replace(
        norm=ElasticNet(0.99)
    )
    X, y = rows("australian", 690)
    problem = Problem(gaussians(X, subsets(14, 2, 20)), y, C=10)
    for norm in (LpWeights(1.05), BlockLp(4), Grouped(np.arange(20) // 4, 1, 2)):
        problems[f"Australian, {norm}"] = problem.replace(norm=norm)
    problems["Australian, logistic"] = problem.replace(norm=LpWeights(1), loss=Logistic())
    X, y = rows("magic", 3000)
    problems["MAGIC, widths"] = Problem(kernel_bank(widths(np.logspace(-2, 0, 30)), X), y, C=100)
    family = per_feature([Linear(), *widths([0.1])], 10)
    problems["MAGIC, per feature"] = Problem(kernel_bank(family, X), y, norm=LpWeights(1))
    return problems


def measure(method: str) -> tuple[dict[str, float], int, int]:
    """Seconds for each workload that the method takes; the campaign's shortfalls and its steps."""

    def takes(problem: Problem) -> bool:
        return method == "block-coordinate" or problem.norm.ball(problem.M) is not None

    run = partial(solve, method=method, max_iter=STEPS)
    seconds = {}
    for name, problem in workloads().items():
        if takes(problem) and (method != "cutting-plane" or problem.M < 100):
            seconds[name] = timed(partial(run, problem, time_limit=5), repeat=1)[0]
    problems = (random_problem(seed)[1] for seed in range(SEEDS))
    solutions = [run(problem) for problem in problems if takes(problem)]
    short = sum(solution.status != "optimal" for solution in solutions)
    return seconds, short, sum(len(solution.history) for solution in solutions)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure("newton")  # compiles
    baselines = cache(measure)
    print("without | time, mean ratio | worst workload | campaign: short | campaign: steps")
    for name in sys.argv[1:] or HEURISTICS:
        seconds, short, steps = baselines(HEURISTICS[name].method)
        with without(name):
            other, other_short, other_steps = measure(HEURISTICS[name].method)
        ratios = {key: other[key] / seconds[key] for key in seconds}
        worst = max(ratios, key=ratios.get)
        mean = np.exp(np.mean(np.log(list(ratios.values()))))
        cells = f"{mean:.2f}", f"{ratios[worst]:.2f} ({worst})", f"{short} to {other_short}"
        print(name, *cells, f"{other_steps / steps:.2f}", sep=" | ", flush=True)
