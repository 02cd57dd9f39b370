"""Stored kernels, from arrays in hand to a certified solution, in passes over the stack."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.harness import Result, timed
from benchmarks.workloads import WORKLOADS
from unimkl.banks.evidence import has_cholesky
from unimkl.runtime import solving


def run() -> Iterator[Result]:
    for name, build in WORKLOADS.items():
        workload = build()
        K = workload.K
        for p in (1, 4 / 3, 2):
            tracemalloc.start()
            workload.solve(p, tol=1e-3)
            share = tracemalloc.get_traced_memory()[1] / (0.1 * K.nbytes + 2 * K[0].nbytes)
            tracemalloc.stop()
            one_pass = workload.one_pass()
            proof = timed(partial(_proof, K), repeat=7)[0] / one_pass
            for tol, passes in ((1e-3, 10 if p == 1 else 6), (1e-6, 20 if p == 1 else 12)):
                seconds, solution = timed(partial(workload.solve, p, tol=tol))
                note = f"{len(solution.history)} steps; {share:.0%} of the memory allowance"
                label = f"{name}, p = {p:.3g}, gap {tol:g}"
                target = passes + proof if K.nbytes > 5e8 else None
                yield Result(label, seconds, "one pass", one_pass, target, note)


def _proof(K: np.ndarray) -> bool:
    """The factorisation that proves a combination definite, which the targets allow for."""
    with solving():
        return has_cholesky(K[0].copy(), 1.0)
