"""The loop that all the fast solvers share: SMO work, certificate, weight step."""

import time

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.certificate import gap_floor, judge, sharpened
from unimkl.runtime import seconds_left
from unimkl.solvers.inner import InnerSolver
from unimkl.solvers.machine import Machine
from unimkl.solvers.progress import Candidate, Log, Trend
from unimkl.solvers.step import Iterate, Step

_PRUNINGS = 10  # attempts to certify a model with exact zeros
_INNER_SHARE = 0.6
_REPEATS = 2  # of them with the same zeros


class Driver:
    """Runs one weight step from a start, and reports every candidate to `log`."""

    products: Products

    def __init__(
        self, step: Step, log: Log, interleaved: bool, alpha: Array | None, theta: Array | None
    ) -> None:
        self.step, self.log, self.interleaved = step, log, interleaved
        self.problem, self.bank, self.weights = step.problem, step.problem.bank, step.weights
        self.tol, self.trend = step.tol, Trend(self.problem.baseline)
        fused = sum(part.cost for part in self.bank.parts if part.fused)
        self.fused = fused > max(1e7, self.bank.cost / 2)
        self.theta = self.weights.start(theta)
        self.kernel = self.bank.combine(self.theta)
        self._restart(alpha)

    def run(self, max_iter: int) -> str:
        """Iterate, and say why it ended."""
        supports: list[bytes] = []
        for _ in range(max_iter):
            theta = self.theta
            alpha = self._solve_machines()
            stepped = self._step_ahead(alpha)
            if not stepped:
                self.products = self.bank.products(alpha, self.products)
            self.products = sharpened(self.products, theta)
            intercepts = np.array([machine.intercept for machine in self.machines])
            certificate = judge(self.problem, self.products, theta, intercepts)
            candidate = Candidate(alpha, theta, intercepts, certificate, self.products)
            self.log.add(candidate)
            self.trend.update(candidate)

            s = np.maximum(self.products.forms, 0)
            if candidate.error <= self.tol:
                self.log.best = candidate
                pruned = None if self._blind(s) else self.weights.pruned(theta, s, self.tol)
                if pruned is None:
                    return "optimal"
                supports.append((pruned > 0).tobytes())
                if len(supports) > _PRUNINGS or supports.count(supports[-1]) > _REPEATS:
                    return "optimal"
                self._move(pruned)
            elif seconds_left() <= 0:
                return "time_limit"
            elif self.trend.stalled and (self.products.forms < -100 * self.products.noise).any():
                return "indefinite"
            elif self.trend.stalled:
                return "stalled"
            elif not (stepped or self.weights.fixed or not np.count_nonzero(s)):
                self._take_step(s)
        return "max_iter"

    def _blind(self, s: Array) -> bool:
        """Whether w is zero up to rounding, so that one theta is as good as another."""
        return bool((s <= 1e-15 * self.bank.n * self.products.squared * self.bank.sizes).all())

    def _solve_machines(self) -> Array:
        accuracy, floor = self._accuracy(), gap_floor(self.problem, self.theta)
        # The tasks share what is left of a time limit, and leave some for the certificate.
        end = time.time() + _INNER_SHARE * seconds_left()
        for task, outputs in enumerate(self.products.combined(self.theta)):
            solver, now = self.solvers[task], time.time()
            solver.machine.outputs = outputs.astype(float)
            solver.solve(
                self.kernel, accuracy, floor, now + (end - now) / (len(self.solvers) - task)
            )
            solver.machine.guard_margin(self.tol)
        return np.array([machine.alpha for machine in self.machines])

    def _accuracy(self) -> float:
        """How far SMO goes before the next weight step: this is what interleaving changes."""
        final, error = 0.3 * self.tol, min(self.trend.error, self.step.gap, 1.0)
        loose = self.interleaved and not self.weights.fixed
        accuracy = max(0.03 * error, final) if loose else min(0.03 * error, final)
        if self.weights.nearly_sparse and not self.weights.fixed:
            # The gap is then of first order in alpha's error, a smooth loss's own only of second.
            sharp = (
                error**2 if self.machines[0].smooth else max(error**1.5, min(error, self.tol / 3))
            )
            accuracy = min(accuracy, max(0.03 * sharp, 1e-15))
        return accuracy * self.trend.caution

    def _take_step(self, s: Array) -> None:
        if self.theta.dot(s) == 0:  # all the weight lies on kernels that alpha does not use
            self._move(self.weights.start(self.theta + s / s.max()))
            return
        self._move(self.step(Iterate(self.theta, s, self.products, self.kernel, self.machines)))
        if self.step.restart is not None:
            self._restart(self.step.restart)
            self.step.restart = None

    def _step_ahead(self, alpha: Array) -> bool:
        """Step on estimated forms, if that pays: then one read of the kernels gives both this
        alpha's products, for its certificate, and the next K_theta."""
        pays = self.fused and np.mean(self.theta > 0) > 0.5
        if not (pays and self.interleaved and self.trend.brisk) or self.step.exact:
            return False
        s = self.products.estimate_forms(alpha, self.theta, [m.outputs for m in self.machines])
        norm, u, total = self.problem.norm, np.sqrt(s), self.theta @ s
        if norm(self.theta * u) ** 2 + norm.dual(u) ** 2 <= (2 + self.tol) * total or not total:
            return False  # probably the last iteration
        self.theta = self.step(Iterate(self.theta, s, self.products, self.kernel, self.machines))
        del self.kernel  # makes room for the next
        self.products, self.kernel = self.bank.sweep(alpha, self.theta, self.products)
        return True

    def _move(self, theta: Array) -> None:
        del self.kernel
        self.theta, self.kernel = theta, self.bank.combine(theta)

    def _restart(self, alpha: Array | None) -> None:
        starts = [None] * len(self.problem.targets) if alpha is None else alpha
        self.machines = [Machine(self.problem, task, start) for task, start in enumerate(starts)]
        self.solvers = [InnerSolver(machine) for machine in self.machines]
        self.products = self.bank.products(np.array([machine.alpha for machine in self.machines]))
