"""One-line and coupled losses, and covariates, against the built-in losses that they resemble.

Each fit is from arrays in hand to the default tolerance, after one fit that sets the loss up.
`python -m benchmarks.losses` runs them on 20,000 rows instead, and gives their memory.
"""

import multiprocessing
import resource
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.preprocessing import scale

from benchmarks.harness import Result, timed
from benchmarks.workloads import gaussians, rows, subsets
from tests.losses.one_liners import ONE_LINERS, targets
from unimkl import Problem, losses, solve
from unimkl.banks import kernel_bank
from unimkl.kernels import widths

TABLES = ("abalone", "flights")
RETYPED = [
    losses.Hinge(), losses.SquaredHinge(), losses.Logistic(), losses.Squared(),
    losses.EpsilonInsensitive(0.1), losses.Huber(1.0), losses.Quantile(0.2), losses.Poisson(),
]  # fmt: skip


def cases(X: np.ndarray, signal: np.ndarray) -> Iterator[tuple[str, dict, str, dict, float]]:
    """Each problem's name and arguments, those of its baseline, and the target."""

    def arguments(loss, kind):
        return {"loss": loss, "y": targets(kind, signal, np.random.default_rng(0))}

    logistic = arguments(losses.Logistic(), "labels")
    for name, (formula, kind) in ONE_LINERS.items():
        loss = losses.CustomLoss(formula, y_columns=2 if kind == "censored" else None)
        yield name, arguments(loss, kind), "logistic", logistic, 3
    for loss in RETYPED:
        kind = "counts" if loss == losses.Poisson() else loss.targets
        retyped = losses.CustomLoss(loss.__call__)
        yield f"{loss} retyped", arguments(retyped, kind), "built in", arguments(loss, kind), 2
    classes = 10 * signal.argsort().argsort() // len(signal)
    against_the_rest = np.where(classes[:, None] == np.arange(10), 1, -1)
    for loss, rival in [
        (losses.Multinomial(), losses.Logistic()),
        (losses.CrammerSinger(), losses.Hinge()),
    ]:
        baseline = {"loss": rival, "y": against_the_rest}
        yield f"{loss}", {"loss": loss, "y": classes}, f"ten tasks of {rival}", baseline, 2
    yield "Cox()", arguments(losses.Cox(), "survival"), "logistic", logistic, 3
    for loss in (losses.Logistic(), losses.Hinge()):
        plain = arguments(loss, "labels")
        yield f"{loss}, five covariates", plain | {"covariates": X[:, -5:]}, "none", plain, 3


def fit(kernels: object, arguments: dict) -> str:
    return solve(Problem(kernels, **arguments)).status


def run() -> Iterator[Result]:
    for table in TABLES:
        X, y = rows(table, 2000)
        K = gaussians(X, subsets(X.shape[1], 4, 10), (0.5, 2, 8))
        for name, ours, baseline, theirs, target in cases(X, scale(y)):
            seconds, status = timed(partial(fit, K, ours))
            theirs = timed(partial(fit, K, theirs))[0]
            yield Result(f"{table}, {name}", seconds, baseline, theirs, target, status)


def large(name: str) -> str:
    X, y = rows("flights", 20_000)
    arguments = next(case[1] for case in cases(X, scale(y)) if case[0] == name)
    seconds, status = timed(
        lambda: fit(kernel_bank(widths(np.logspace(-2, 0, 30)), X), arguments), 1
    )
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{name} | {status} | {seconds:.0f} s | {gigabytes:.1f} GB"


if __name__ == "__main__":
    X, y = rows(TABLES[0], 100)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for line in pool.imap(large, sys.argv[1:] or [case[0] for case in cases(X, y)]):
            print(line, flush=True)
