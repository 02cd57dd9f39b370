"""Solving a machine at fixed weights, one working set at a time.

Working sets are this solver's shrinking: SMO sees only the examples that violate optimality
most, and the others cost one update of their outputs per set.
"""

import time

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.combined import Combined
from unimkl.banks.low_rank import Quadratic
from unimkl.solvers.block import Block
from unimkl.solvers.feature_block import FeatureBlock
from unimkl.solvers.machine import Machine

_MAX_ROUNDS = 10_000
_LARGEST_SET = 4000


class InnerSolver:
    """Improves one machine. Its working sets double in `size` whenever progress is slow."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.n = machine, len(machine.y)
        # Sizes that are powers of two would make the rows of a block collide in the cache.
        self.size = min(max(self.n // 12, 400), 1000)

    def solve(self, kernel: Combined, accuracy: float, floor: float, deadline: float) -> None:
        """Bring the duality gap to `accuracy` of the objective or of ‖w‖², whichever is less.

        Against the objective alone, a small C would leave alpha too rough to judge kernels by.
        """
        machine, n = self.machine, self.n
        best, idle, earlier = np.inf, 0, -np.inf
        index, softness = np.empty(0, dtype=np.intp), 0.0
        for round_ in range(_MAX_ROUNDS):
            machine.assess()
            machine.guard_convexity(kernel, floor)
            gap = machine.primal - machine.dual
            scale = max(abs(machine.primal), abs(machine.dual), floor)
            length = max(machine.form, 1e-7 * scale, floor)
            target = accuracy * min(scale, length)
            target = max(target, 2 * machine.margin * machine.mass)
            # A gap near rounding cannot be measured, so such a target always gets one round.
            if time.time() > deadline or (gap <= target and (round_ or accuracy > 1e-12)):
                return

            best, idle = (gap, 0) if 0 < gap < 0.6 * best else (best, idle + 1)
            # Wait for a few sweeps over the support; more before buying a set that is very large.
            if idle > 3 + 2 * machine.support // min(self.size, 512):
                # The primal is erratic until late, so a rising dual also counts as progress.
                rising = machine.dual - earlier > 1e-3 * min(gap, abs(machine.dual)) + 1e-12 * scale
                if gap < 1e-13 * scale or (self.size >= min(n, _LARGEST_SET) and not rising):
                    return
                self.size, idle = min(2 * self.size, _LARGEST_SET), 0
            earlier = earlier if idle else machine.dual

            if isinstance(kernel, Quadratic) and kernel.rank < min(n / 16, _LARGEST_SET / 2):
                softness = self._improve_all(kernel, softness)
                continue
            if len(index) < n:
                index = self._select(index)
                K = kernel.block(index)
            shrink = (
                min(max(0.3 * target / max(gap, 1e-300), 1e-4), 0.1) if len(index) == n else 0.1
            )
            self._improve(kernel, index, K, shrink * machine.worst)
        machine.assess()

    def _select(self, previous: Indices) -> Indices:
        """The worst violators each way, with the free examples or else some of the last set."""
        if self.size >= self.n:
            return np.arange(self.n)
        machine = self.machine
        kept = np.flatnonzero(machine.free)
        if len(kept) > 0.75 * self.size:
            kept = previous[machine.free[previous]][::4]
        rise, fall = machine.rise, machine.fall
        if not machine.loss.quadratic:  # a steep slope means little where the curvature is huge
            rise = fall = np.copysign(machine.gaps, machine.slope - machine.intercept)
        half = (self.size - len(kept)) // 2
        chosen = np.zeros(self.n, dtype=bool)
        chosen[kept] = True
        for score in (-rise, fall):
            chosen[np.argpartition(np.where(chosen, np.inf, score), half)[:half]] = True
        # Rows cost time, and examples well inside their margin will not move.
        near = machine.violation >= -0.3 * machine.violation.max(initial=0)
        return np.flatnonzero(chosen & near) if (chosen & near).any() else np.flatnonzero(chosen)

    def _improve(self, kernel: Combined, index: Indices, K: Array, tolerance: float) -> None:
        machine = self.machine
        if machine.has_intercept:
            block = Block(*machine.model(index), machine.kink, K)
        else:
            # One more variable, which costs nothing, takes up the sum. It stays clear of the kink.
            spare = (0.0, machine.kink, 1e300, -np.inf, np.inf)
            c, r, alpha, lower, upper = map(np.append, machine.model(index), spare)
            block = Block(c, r, alpha, lower, upper, machine.kink, np.pad(K, (0, 1)))
        block.solve(tolerance)
        machine.accept(kernel, index, block.alpha[: len(index)], lambda d: d @ K @ d)

    def _improve_all(self, kernel: Quadratic, previous: float) -> float:
        """One proximal step. Returns its softness, which falls gently so that each starts well."""
        machine, everyone = self.machine, np.arange(self.n)
        violations = machine.violation[machine.violation > 0]
        typical = np.median(violations) if len(violations) else 0.0
        size = np.abs(machine.alpha).max() or machine.costs.max()
        softness = max(3 * typical / size, previous / 10, 1e-10 * kernel.size)
        block = FeatureBlock(*machine.model(everyone), machine.kink, kernel, machine.has_intercept)
        new = block.solve(softness)
        if machine.has_intercept:  # Newton's method may have stopped early
            new = machine.balanced(new)
        machine.accept(kernel, everyone, new, lambda d: d @ kernel.apply(everyone, d))
        return softness
