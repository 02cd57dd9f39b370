"""Medium-sized problems, and the work that a solve does, counted and not timed."""

import warnings
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from unimkl import Problem, losses, norms, solve
from unimkl.banks import kernel_bank
from unimkl.banks.stored import Stored
from unimkl.kernels import Gaussian, Linear
from unimkl.solvers.inner import block, curvature, model
from unimkl.solvers.weights import simplex_model

#: What is counted: the function's owner and name, and the size of one call.
COUNTS = {
    "rounds": (model, "assess", lambda *_: 1),
    "block entries": (block, "smo", lambda K, *_: K.size),
    "rows read": (Stored, "_read", lambda part, index, *_, **__: len(index)),
    "rows summed": (Stored, "_fill", lambda part, theta, index, *_: len(index)),
    "Hessian entries": (curvature, "cholesky", lambda A, *_: A.size),
    "model entries": (simplex_model, "maximise", lambda _, K, __: K.size),
}


def medium_problem(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n, M = pick((150, 400), (200, 100), (600, 10), (900, 30), (1500, 4))
    X = rng.normal(size=(n, 12))
    y = X[:, 0] + np.sin(2 * X[:, 1]) * X[:, 2] + pick(0.1, 0.5) * rng.normal(size=n)
    width, linear = pick(1, 2, 5), rng.random() < 0.15
    columns = [rng.permutation(12)[:width].tolist() for _ in range(M)]
    kernels = [
        Linear(columns=own) if linear else Gaussian(10 ** rng.uniform(-1.5, 0), columns=own)
        for own in columns
    ]
    loss = pick(losses.Hinge(), losses.Hinge(), losses.Logistic(), losses.EpsilonInsensitive(0.1))
    norm = pick(*map(norms.LpWeights, (1, 1, 1.05, 2)), norms.ElasticNet(pick(0.1, 0.99)))
    K = kernel_bank(kernels, X) if linear else [kernel(X) for kernel in kernels]
    y = np.sign(y) if loss.targets == "labels" else y
    return Problem(K, y, loss=loss, norm=norm, C=pick(0.1, 1, 10, 100, 1000))


def work(problem, method, **options):
    """The counts of `COUNTS`, the weight "steps", and "short": 1 unless the solve was optimal."""
    counts = Counter()

    def counting(name, function, size):
        def counted(*arguments, **keywords):
            counts[name] += size(*arguments, **keywords)
            return function(*arguments, **keywords)

        return counted

    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for name, (owner, attribute, size) in COUNTS.items():
            counted = counting(name, getattr(owner, attribute), size)
            stack.enter_context(patch.object(owner, attribute, counted))
        solution = solve(problem, method, **{"max_iter": 100} | options)
    counts.update(steps=len(solution.history), short=int(solution.status != "optimal"))
    return counts
