"""A task whose loss states its conjugate's derivatives, with at most one kink, at 0."""

from functools import cached_property

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.fits.box import all_offsets
from unimkl.fits.task import DualTerm, LocalQuadratic, Task, conjugate_variables


class ClosedForm(Task):
    @cached_property
    def smooth(self) -> bool:
        if not self.loss.quadratic:
            return True
        return bool(np.any(self.loss.derivatives(np.zeros(len(self.y)), self.y)[1]))

    @property
    def quadratic(self) -> bool:
        return self.loss.quadratic

    @cached_property
    def barriers(self) -> tuple[Array, Array]:
        steep = np.full(len(self.y), not self.quadratic)
        return steep, steep

    def losses(self, t: Array) -> Array:
        return self.costs * self.loss(t, self.y)

    def expand(self, alpha: Array, margin: float, near: DualTerm | None) -> DualTerm:
        z = conjugate_variables(alpha, self.costs, self.low, self.high)
        first, second = self.loss.derivatives(z, self.y)
        slope = first + np.zeros(len(z))
        if margin:
            slope += np.where(self.lower == 0, margin, 0.0) - np.where(self.upper == 0, margin, 0.0)
        kink = max(self.loss.kink - margin, 0.0)
        rise, fall = all_offsets(alpha, self.lower, self.upper, kink)
        gains = -self.costs * self.loss.conjugate(z, self.y)
        return DualTerm(
            alpha, gains, rise + slope, fall + slope, slope, second * self.inverse_costs, kink
        )

    def piece(self, about: DualTerm, t: Array, index: Indices) -> LocalQuadratic:
        return LocalQuadratic(
            about.slope[index], about.curvature[index], *self.reach(about.alpha[index], index)
        )
