"""A task whose loss is known only by its formula, through the `Curve` of its slopes.

Each segment of the curve is a piece of g, and g′ is the witness t. In one round a variable keeps to
one piece, so that the solver meets no kink. On a curved piece the model is the secant from the
witness to the present prediction, which is finite even where l″ is zero or infinite.
"""

from functools import cached_property

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.fits.task import DualTerm, LocalQuadratic, Task, conjugate_variables
from unimkl.losses.curve import Curve, pick, segments
from unimkl.losses.roots import FAR

_LONGEST_MOVE = 2  # times alpha's size or its cost, unless the tangent allows more
_SHORTEST_SECANT = 1e-9  # relative to the slope; a shorter one is rounding, and the tangent serves


class Piecewise(Task):
    @cached_property
    def curve(self) -> Curve:
        return self.loss.curve(self.y)

    @cached_property
    def smooth(self) -> bool:
        return not (self._corners[1::2] > self._corners[::2]).any()

    @cached_property
    def quadratic(self) -> bool:
        return self.curve.quadratic

    @cached_property
    def barriers(self) -> tuple[Array, Array]:
        """There the curve runs off along an asymptote."""
        top = segments(self._slopes, self.high)[1]
        bottom = segments(self._slopes, self.low)[0]
        t = self.curve.t
        return np.isinf(pick(t, top + 1)), np.isinf(pick(t, bottom))

    @cached_property
    def restricted(self) -> bool:
        return bool(np.isfinite(self.curve.ends).any())

    @np.errstate(all="ignore")
    def losses(self, t: Array) -> Array:
        first, last = self.curve.ends
        values = np.where((first <= t) & (t <= last), self.curve.derivatives(t).value, np.inf)
        return np.where(self.costs > 0, self.costs * values, 0.0)

    @np.errstate(all="ignore")
    def expand(self, alpha: Array, margin: float, near: DualTerm | None) -> DualTerm:
        above, below = segments(self._corners, -alpha)
        z = conjugate_variables(alpha, self.costs, self.low, self.high)
        z = np.where(-alpha == pick(self._corners, above), pick(self._slopes, above), z)
        if near is None:
            witness = self.curve.witness(z, above)
        else:
            witness = self.curve.witness(z, above, near.slope, near.alpha == alpha)
        fall = witness.t
        rise = np.where(below == above, fall, pick(self.curve.t, below + 1))
        if margin:
            rise, fall = self._aimed(rise, below, margin), self._aimed(fall, above, margin)
        return DualTerm(
            alpha=alpha,
            gains=np.where(self.costs > 0, self.costs * (witness.value - z * witness.t), 0.0),
            rise=np.where(alpha < self.upper, rise, -np.inf),
            fall=np.where(alpha > self.lower, fall, np.inf),
            slope=witness.t,
            curvature=self.inverse_costs / np.maximum(witness.second, 1 / FAR),
        )

    @np.errstate(all="ignore")
    def piece(self, about: DualTerm, t: Array, index: Indices) -> LocalQuadratic:
        alpha = about.alpha
        above, below = segments(self._corners, -alpha)
        rises = about.rise - t > t - about.fall
        segment = np.where(rises, below, above)
        slope = np.where(rises, about.rise, np.where(about.fall < np.inf, about.fall, about.slope))
        seconds = pick(self.curve.seconds, segment)
        curvature = self.inverse_costs / np.maximum(seconds, 1 / FAR)
        if not self.quadratic:
            secant = self._secant(alpha, slope, t, segment)
            # Far up a steep slope the secant is nearly flat, and would promise far too much.
            least = np.abs(t - slope) / (_LONGEST_MOVE * (np.abs(alpha) + self.costs))
            secant = np.maximum(secant, np.fmin(least, about.curvature))
            curvature = np.where(np.isnan(seconds), secant, curvature)
            curvature = np.where(np.isnan(curvature), about.curvature, curvature)
        lower, upper = self.reach(alpha, slice(None))
        lower = np.maximum(lower, -pick(self._corners, segment + 1))
        upper = np.minimum(upper, -pick(self._corners, segment))
        return LocalQuadratic(slope[index], curvature[index], lower[index], upper[index])

    def _secant(self, alpha: Array, witness: Array, t: Array, segment: Indices) -> Array:
        """−g″ on the way from the witness to t, or NaN where that cannot be measured."""
        t = np.clip(t, pick(self.curve.t, segment), pick(self.curve.t, segment + 1))
        ends = pick(self._corners, segment), pick(self._corners, segment + 1)
        change = np.clip(self.costs * self.curve.derivatives(t).first, *ends) + alpha
        secant = (t - witness) / change
        measurable = (np.abs(change) > _SHORTEST_SECANT * np.abs(alpha)) & (secant > 0)
        return np.where(measurable, np.minimum(secant, FAR), np.nan)

    def _aimed(self, witness: Array, segment: Indices, margin: float) -> Array:
        """Witnesses that keep `margin` away from the ends of the domain, or else from the kinks."""
        if self.restricted:
            first, last = self.curve.ends
            return np.clip(witness, first + margin, last - margin)
        rising = np.sign(pick(self._slopes, segment)) + np.sign(pick(self._slopes, segment + 1))
        return witness - np.where(segment % 2 == 0, margin * np.sign(rising), 0.0)

    @cached_property
    def _slopes(self) -> Array:
        """The vertices' z, which end exactly where the loss says that its domain does."""
        z = self.curve.z
        return np.where(
            z == z[0], self.low, np.where(z == z[-1], self.high, z.clip(self.low, self.high))
        )

    @cached_property
    def _corners(self) -> Array:
        """−alpha at the vertices."""
        return self.costs * np.where(self.costs > 0, self._slopes, 0.0)
