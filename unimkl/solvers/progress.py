"""What a solve has achieved so far."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.certificate import Certificate, confirm
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.runtime.bars import count_step
from unimkl.solution import Record, Status

_PATIENCE = 25  # iterations without progress
# Progress is an error below `_LOWER` of the least so far, or a gain in a bound that is more than
# rounding and more than `_GAIN` of the squared gap, which counts as at most `_WIDE_GAP`.
_LOWER = 0.99
_ROUNDING = 1e-14
_GAIN = 1e-3
_WIDE_GAP = 0.1
_FALLING = 0.7  # of the least error so far
_NEGATIVE = 100  # times its rounding error, beyond which a negative form is the kernel's fault


@dataclass(frozen=True)
class Candidate:
    """A model with its certificate, and what `confirm` and the next point of a path can reuse."""

    alpha: Array
    theta: Array
    beta: Array
    certificate: Certificate
    products: Products | None = None
    matrix: Array | None = None
    memory: object = None


class Log:
    """The history and the best candidate of a solve, across all the methods that it tries."""

    def __init__(self, tol: float) -> None:
        self.tol = tol
        self.history: list[Record] = []
        self._started = time.perf_counter()
        self._best: Candidate | None = None

    @property
    def best(self) -> Candidate:
        """The last that is within the tolerance, or else the nearest to it."""
        assert self._best is not None
        return self._best

    @property
    def has_model(self) -> bool:
        return self._best is not None

    def add(self, candidate: Candidate) -> None:
        if self._best is None or self._rank(candidate) <= self._rank(self._best):
            self._best = candidate
        found = candidate.certificate
        self.note(found.primal, found.dual, found.gap)

    def note(self, primal: float, dual: float, gap: float) -> None:
        """Record a step, which need not have a candidate."""
        self.history.append(Record(time.perf_counter() - self._started, primal, dual, gap))
        count_step(gap)

    def adopt(self, other: "Log") -> None:
        """Record all but the last step of a solve on fewer kernels, whose dual is no bound here."""
        last = self.history[-1] if self.history else Record(0.0, np.inf, -np.inf, np.inf)
        delay = other._started - self._started
        self.history += [
            last._replace(seconds=delay + step.seconds, primal=step.primal)
            for step in other.history[:-1]
        ]

    def confirm(self, problem: Problem) -> None:
        """Give the best candidate its whole certificate."""
        best = self.best
        whole = confirm(
            problem, best.alpha, best.theta, best.beta, best.products, best.matrix, best.certificate
        )
        self._best = replace(best, certificate=whole, matrix=None)

    def _rank(self, candidate: Candidate) -> tuple[float, float]:
        found = candidate.certificate
        return max(found.gap, self.tol), max(found.error, self.tol)


class Trend(NamedTuple):
    """How one method's certificates have moved.

    Attributes:
        baseline: The problem's, from which the objective is measured.
        error: The latest one's.
        falling: Whether it was well below all before it.
        setbacks: How many were no better than one before them.
        idle: The iterations since the last progress.
    """

    baseline: float
    error: float = np.inf
    falling: bool = False
    setbacks: int = 0
    idle: int = 0
    least_error: float = np.inf
    least_primal: float = np.inf
    greatest_dual: float = -np.inf

    def after(self, found: Certificate) -> "Trend":
        gain = max(self.least_primal - found.primal, found.dual - self.greatest_dual)
        notable = _GAIN * min(found.gap, _WIDE_GAP) ** 2 + _ROUNDING
        gained = found.gap < np.inf and gain > notable * abs(found.primal - self.baseline)
        return Trend(
            baseline=self.baseline,
            error=found.error,
            falling=found.error < _FALLING * self.least_error,
            setbacks=self.setbacks if found.error < self.least_error else self.setbacks + 1,
            idle=0 if gained or found.error < _LOWER * self.least_error else self.idle + 1,
            least_error=min(found.error, self.least_error),
            least_primal=min(self.least_primal, found.primal),
            greatest_dual=max(self.greatest_dual, found.dual),
        )

    def reason_to_stop(self, products: Products) -> Status | None:
        if seconds_left() <= 0:
            return Status.TIME_LIMIT
        if self.idle <= _PATIENCE:
            return None
        negative = (products.forms < -_NEGATIVE * products.noise).any()
        return Status.INDEFINITE if negative else Status.STALLED
