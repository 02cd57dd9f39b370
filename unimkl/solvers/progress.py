"""What a solve has achieved so far."""

import time
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.certificate import Certificate, confirm
from unimkl.problem import Problem
from unimkl.solution import Record

_PATIENCE = 25  # iterations without progress


@dataclass(frozen=True)
class Candidate:
    alpha: Array
    theta: Array
    intercepts: Array
    certificate: Certificate
    products: Products | None = None

    @property
    def error(self) -> float:
        return self.certificate.error


class Log:
    """The clock, history and best candidate of a solve, across all the methods it tries."""

    best: Candidate

    def __init__(self, tol: float, bar: tqdm | None) -> None:
        self.tol, self.bar = tol, bar
        self.started = time.perf_counter()
        self.history: list[Record] = []

    def add(self, candidate: Candidate) -> None:
        if not self.history or self._rank(candidate) <= self._rank(self.best):
            self.best = candidate
        c = candidate.certificate
        self.history.append(Record(time.perf_counter() - self.started, c.primal, c.dual, c.gap))
        if self.bar is not None:
            self.bar.set_postfix_str(f"gap {c.gap:.1e}", refresh=False)
            self.bar.update()

    def confirm(self, problem: Problem) -> None:
        """Give the best candidate its whole certificate."""
        best = self.best
        certificate = confirm(problem, best.alpha, best.theta, best.intercepts, best.products)
        self.best = Candidate(best.alpha, best.theta, best.intercepts, certificate)

    def _rank(self, candidate: Candidate) -> tuple[float, float]:
        return max(candidate.certificate.gap, self.tol), max(candidate.error, self.tol)


class Trend:
    """How one method's certificates move.

    Attributes:
        error: The latest candidate's.
        brisk: Whether it was well below all before it.
        caution: Shrinks with each setback, since SMO's roughness may be the cause.
    """

    def __init__(self, baseline: float) -> None:
        self._baseline = baseline
        self.error = self._least = self._primal = np.inf
        self._dual, self._idle = -np.inf, 0
        self.caution, self.brisk = 1.0, False

    def update(self, candidate: Candidate) -> None:
        c, error = candidate.certificate, candidate.error
        gain = max(self._primal - c.primal, c.dual - self._dual)
        moved = error < 0.99 * self._least or gain > (1e-3 * min(c.gap, 0.1) ** 2 + 1e-14) * abs(
            c.primal - self._baseline
        )
        self._idle = 0 if moved else self._idle + 1
        self.brisk = error < 0.7 * self._least
        if error >= self._least:
            self.caution = max(self.caution / 3, 1e-9)
        self.error, self._least = error, min(error, self._least)
        self._primal, self._dual = min(self._primal, c.primal), max(self._dual, c.dual)

    @property
    def stalled(self) -> bool:
        return self._idle > _PATIENCE
