"""500 targets with the squared loss, against himalaya."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from himalaya.kernel_ridge import KernelRidge
from himalaya.ridge import GroupRidgeCV

from benchmarks.harness import Result, timed
from benchmarks.synthetic import many_targets
from unimkl import MKLRegressor, MKLRegressorCV, Problem, solve
from unimkl.banks import kernel_bank
from unimkl.kernels import Linear
from unimkl.losses import Squared
from unimkl.norms import LpWeights

TRAINING = 2000


def run() -> Iterator[Result]:
    every_X, every_Y, spaces = many_targets(TRAINING + 1000, 500)
    (X, X_new), (Y, Y_new) = np.split(every_X, [TRAINING]), np.split(every_Y, [TRAINING])
    kernels = [Linear(columns=space) for space in spaces]
    grams = np.array([kernel(X) / X[:, kernel.columns].shape[1] for kernel in kernels])
    on_features = timed(lambda: KernelRidge(250, warn=False).fit(X, Y))[0]
    on_grams = timed(partial(KernelRidge(1, kernel="precomputed").fit, grams.sum(axis=0), Y))[0]
    for name, bank, theirs in (
        ("Linear kernels", partial(kernel_bank, kernels, X, normalize="trace"), on_features),
        ("Gram matrices", lambda: grams, on_grams),
    ):
        for p in (2, 1):
            ours = timed(partial(_shared, bank, Y, p), 5)[0]
            yield Result(f"shared weights, {name}, p = {p}", ours, "KernelRidge", theirs, 0.5)
    ours = timed(partial(MKLRegressor(kernels, loss="squared").fit, X, Y), 5)[0]
    yield Result("the same through MKLRegressor, p = 2", ours, "KernelRidge", on_features)

    search = {"n_iter": 10, "alphas": np.logspace(-1, 5, 7), "progress_bar": False}
    peer = GroupRidgeCV("input", solver_params=search, random_state=0)
    theirs = timed(partial(peer.fit, [X[:, space] for space in spaces], Y), 1)[0]
    score = peer.score([X_new[:, space] for space in spaces], Y_new).mean()
    for name, grid in (
        ("default grid", {}),
        ("7 C at p = 1", {"Cs": np.logspace(-2, 1, 7), "ps": [1]}),
    ):
        model = MKLRegressorCV(kernels, loss="squared", joint=False, per_target=True, **grid)
        ours = timed(partial(model.fit, X, Y), 1)[0]
        note = f"held-out R² {model.score(X_new, Y_new):.4f} against {score:.4f}"
        yield Result(f"tuned for each target, {name}", ours, "GroupRidgeCV", theirs, 0.5, note)


def _shared(bank, Y: np.ndarray, p: float) -> None:
    solve(Problem(bank(), Y, loss=Squared(), norm=LpWeights(p)))
