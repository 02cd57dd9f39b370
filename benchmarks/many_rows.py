"""Kernels of rank 200 on flight delays: in memory, from a file, and on Dask's workers.

Each of our fits has a process of its own, whose peak memory is reported. A first fit warms it
up, as a first feature map does for the peers: on a virtual machine, memory is slow the first time.
"""

import multiprocessing
import resource
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from benchmarks.harness import Result, load, timed
from benchmarks.workloads import rows
from unimkl import MKLClassifier
from unimkl.kernels import Gaussian

N = 300_000
RANK = 200
VIEWS = [
    ([0, 2], 2), ([0, 7, 8], 1), ([2, 3, 4], 1), ([5, 6], 2), ([7, 8, 9, 10, 11], 0.3),
    ([1, 2, 12], 1), ([4, 13, 12], 1), (list(range(14)), 0.05), (list(range(14)), 0.2), ([0], 200),
]  # fmt: skip
#: liblinear would take many minutes to converge, so the hinge's peer is stopped early.
PEERS = {
    "logistic": LogisticRegression(max_iter=1000),
    "squared": Ridge(),
    "hinge": LinearSVC(loss="hinge", max_iter=50),
}


def flights() -> tuple[np.ndarray, np.ndarray]:
    """Whether a flight was more than 15 minutes late. The first N rows train."""
    X, delay = load("flights")
    return np.ascontiguousarray(scale(X)), delay > 15


def model(**options: object) -> MKLClassifier:
    kernels = [Gaussian(gamma, columns=columns) for columns, gamma in VIEWS]
    return MKLClassifier(kernels, **{"rank": RANK, "loss": "logistic", "normalize": None} | options)


def run() -> Iterator[Result]:
    for group in (against_nystroem, from_a_file, on_dask, by_rank):
        yield from group()


def against_nystroem() -> Iterator[Result]:
    X, late = flights()
    ours = {loss: _apart(_fit, None, loss=loss) for loss in PEERS}
    maps = [Nystroem(gamma=gamma, n_components=RANK, random_state=0) for _, gamma in VIEWS]

    def features(X: np.ndarray, fit: bool) -> np.ndarray:
        out = np.empty((len(X), RANK * len(VIEWS)))
        for block, own, (columns, _) in zip(np.hsplit(out, len(VIEWS)), maps, VIEWS, strict=True):
            block[:] = (own.fit(X[:, columns]) if fit else own).transform(X[:, columns])
        return out

    mapping, F = timed(partial(features, X[:N], True), 2)
    held_out = features(X[N:], False)
    for F_ in (F, held_out):
        F_ *= len(VIEWS) ** -0.25  # even weights of ℓ2 norm 1
    for loss, peer in PEERS.items():
        with warnings.catch_warnings(action="ignore"):
            fitting = timed(partial(peer.fit, F, 2.0 * late[:N] - 1), 1)[0]
        scores = peer.predict(held_out) if loss == "squared" else peer.decision_function(held_out)
        seconds, auc, memory = ours[loss]
        note = f"AUC {auc:.4f} against {roc_auc_score(late[N:], scores):.4f}; {memory:.2f} GB"
        baseline, target = f"Nystroem, {type(peer).__name__}", 1 / 8 if loss == "logistic" else 0.5
        yield Result(f"flights, {loss}", seconds, baseline, mapping + fitting, target, note)


def from_a_file() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder)
        X, late = flights()
        rng = np.random.default_rng(0)
        drawn = rng.integers(N, size=10 * N)
        np.save(path / "X.npy", X[drawn] + 0.05 * rng.standard_normal((10 * N, X.shape[1])))
        np.save(path / "y.npy", late[drawn])
        small, large = (_apart(_fit, path, n, cache_size=n / 3000) for n in (N, 10 * N))
    note = f"AUC {large[1]:.4f}; {large[2]:.2f} GB"
    yield Result("3,000,000 rows from a file", large[0], "300,000 rows", small[0], 12, note)


def on_dask() -> Iterator[Result]:
    import dask.array as da
    from distributed import Client, LocalCluster

    X, late = flights()
    alone = _apart(_fit, None)[0]
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "memory_limit": None}
    with LocalCluster(dashboard_address=None, **options) as cluster, Client(cluster):
        moved = []
        for n in (N // 10, N):
            lazy = da.from_array(X[:n], chunks=(n // 4, -1)).persist()
            fit = partial(model(cache_size=1000).fit, lazy, late[:n])
            moved.append(_bytes_in_a_step(fit))
        seconds = timed(fit, 1)[0]
    note = "; ".join(f"bytes in a step, least {min(b):,} and most {max(b):,}" for b in moved)
    yield Result("two workers", seconds, "two threads", alone, 1.5, f"at n and 10 n: {note}")


def by_rank() -> Iterator[Result]:
    X, y = rows("magic", 19_020)
    exact = MKLClassifier()
    seconds = timed(partial(exact.fit, X[:15_000], y[:15_000]), 1)[0]
    theirs = exact.score(X[15_000:], y[15_000:])
    for rank in (10, 30, 100, 300):
        low = MKLClassifier(rank=rank)
        ours = timed(partial(low.fit, X[:15_000], y[:15_000]), 1)[0]
        score, errors = low.score(X[15_000:], y[15_000:]), low.kernel_errors_
        note = f"accuracy {score:.4f} against {theirs:.4f}; errors to {errors.max():.2f}"
        yield Result(f"MAGIC, rank {rank}", ours, "exact", seconds, None, note)
    X, late = flights()
    boosting = HistGradientBoostingClassifier(max_iter=500, random_state=0)
    seconds = timed(partial(boosting.fit, X[:N], late[:N]), 1)[0]
    theirs = roc_auc_score(late[N:], boosting.decision_function(X[N:]))
    for rank in (25, 50, 100, 200, 400):
        low = model(rank=rank)
        ours = timed(partial(low.fit, X[:N], late[:N]), 1)[0]
        auc = roc_auc_score(late[N:], low.decision_function(X[N:]))
        note = f"AUC {auc:.4f} against {theirs:.4f}; errors to {low.kernel_errors_.max():.2f}"
        yield Result(f"flights, rank {rank}", ours, "gradient boosting", seconds, None, note)


def _apart(job: Callable, *arguments: object, **options: object) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(job, *arguments, **options).result()


def _fit(folder: Path | None, n: int = N, **options: object) -> tuple[float, float, float]:
    """The seconds, the held-out AUC and the peak gigabytes."""
    every, late = flights()
    X, y = every, late
    if folder is not None:
        X, y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "y.npy")
    model(**options | {"loss": "logistic", "cache_size": 2000 if n == N else 1000}).fit(
        every[:N], late[:N]
    )
    seconds, fitted = timed(partial(model(**options).fit, X[:n], y[:n]), 1)
    assert fitted.duality_gap_ <= 1e-4
    auc = roc_auc_score(late[N:], fitted.decision_function(every[N:]))
    return seconds, auc, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _bytes_in_a_step(fit: Callable[[], object]) -> list[int]:
    """The pickled arguments and results of all calls on the workers, in each Newton step."""
    import pickle
    from unittest.mock import patch

    from unimkl.runtime.cluster import OnCluster
    from unimkl.runtime.shards import arguments_of

    total, marks = [0], []
    submit, each = OnCluster.map, OnCluster.each

    def sending(self: OnCluster, function: Callable, *arguments: object) -> OnCluster:
        total[0] += sum(
            len(pickle.dumps(arguments_of(k, arguments))) for k in range(len(self.spans))
        )
        return submit(self, function, *arguments)

    def receiving(self: OnCluster, function: Callable, *arguments: object) -> list:
        results = each(self, function, *arguments)
        total[0] += len(pickle.dumps(results))
        return results

    mark = patch("unimkl.solvers.primal.newton.count_step", lambda _: marks.append(total[0]))
    with patch.multiple(OnCluster, map=sending, each=receiving), mark:
        fit()
    return np.diff(marks).tolist()
