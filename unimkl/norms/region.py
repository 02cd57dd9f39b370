"""The convex programs in θ behind a set Θ of kernel weights, or a penalty R on them:

    Ω(v) = min ½ Σ v²/θ + R(θ),      Ω*(u) = max ½ θ'u² − R(θ),      over θ ∈ Θ.

For R = 0 see Micchelli, Morales and Pontil (2013), and for the pair Bach, Jenatton, Mairal and
Obozinski (2012). Both values err upwards, which keeps the certificate a proof.
"""

from collections.abc import Callable
from functools import lru_cache

import clarabel
import numpy as np
from scipy import sparse

from unimkl.arrays import EPSILON, TINY, Array
from unimkl.ops.functions import ACCURATE, ATTEMPTS, Addition, ConicFunction, Minimum

_REMEMBERED = 8  # programs: the certificate and the weight step ask about the same points
# Lengths that agree to this many bits share one program. What that costs Ω is of second order.
_BITS = 26
# A program is posed again if its weights are this far from their expected size. It is rescaled by
# at most `_LEAP` at a time, and at most `_RESCALINGS` times.
_MISFIT = 10
_LEAP = 1e3
_RESCALINGS = 4
_REWARDS = (1e-6, 1e-4, 1e-2)  # for a weight of the expected size; the least that helps is taken
_NEGLIGIBLE = 1e-9  # the share below which an interior-point method cannot tell a weight from 0


class Region:
    """Θ and R for M kernels. `survey.surveyed` makes one.

    Attributes:
        function: R, which is infinite outside Θ.
        allowed: Which weights can be positive.
        even: A point well inside Θ, whose entries are the expected sizes of the weights.
    """

    def __init__(self, function: ConicFunction, allowed: Array, even: Array) -> None:
        self.function = function
        self.allowed = allowed
        self.even = np.where(allowed, even, 0.0)
        self.units = np.where(allowed, np.maximum(even, EPSILON * even.max()), even.max())
        self._shortest = lru_cache(_REMEMBERED)(self._solve_for_lengths)
        self._farthest = lru_cache(_REMEMBERED)(self._solve_for_forms)

    def omega(self, v: Array) -> float:
        if v[~self.allowed].any() or not np.isfinite(v).all():
            return np.inf
        if not v.any():  # the two must cancel exactly, or an optimum of 0 could not be certified
            return -self.omega_star(v)
        return self.for_lengths(v).upper + self.function.offset

    def omega_star(self, u: Array) -> float:
        if self.function.constant and not u[self.allowed].any():
            return -self.function.offset
        return -self.for_forms(u**2).lower - self.function.offset

    def slack(self, theta: Array, u: Array) -> float:
        """As much of Ω(θu) + Ω*(u) − θ'u² as is certain, whatever the solver's error.

        It is at least ½ Σ u²(θ − θ*)²/θ* for the best weights θ* at these lengths. That still shows
        where R is so much larger than ‖w‖² that the sum is lost in cancellation.
        """
        s = u**2
        form = float(theta @ s)
        shortest, farthest = self.for_lengths(theta * u), self.for_forms(s)
        if not np.isfinite(shortest.width + farthest.width):
            return form / EPSILON
        moved = s @ ((theta - shortest.x) ** 2 / np.maximum(theta, shortest.x + TINY)) / 2
        return max(shortest.lower - farthest.upper - form, float(moved))

    def for_lengths(self, v: Array) -> Minimum:
        """The minimum of ½ Σ v²/θ + R(θ)."""
        v = np.where(self.allowed, v, 0.0)
        digits, exponents = np.frexp(v)
        rounded = np.ldexp(np.ceil(np.ldexp(digits, _BITS)), exponents - _BITS)
        found = self._shortest(rounded.tobytes())
        change = float(found.own @ ((v[v > 0] / rounded[v > 0]) ** 2 - 1))
        return found._replace(lower=found.lower + change, upper=found.upper + change)

    def for_forms(self, s: Array) -> Minimum:
        """The minimum of R(θ) − ½ θ's."""
        return self._farthest(np.where(self.allowed, s, 0.0).astype(float).tobytes())

    def nearest(self, theta: Array, metric: Array) -> Array:
        """The x ∈ Θ with the least ‖metric·(x − θ)‖.

        The distance is not squared, so that a θ on the boundary comes back to all its digits.
        """
        M = len(theta)

        def distance(units: Array) -> Addition:
            weights = metric * units / np.linalg.norm(metric * np.maximum(theta, EPSILON * units))
            places = np.arange(M + 1), np.roll(np.arange(M + 1), 1)
            rows = sparse.coo_array((-np.append(1, weights), places))
            b = np.append(0, -weights * theta / units)
            cone = clarabel.SecondOrderConeT(M + 1)
            return Addition(np.eye(1, M + 1, M)[0], None, rows, b, [cone])

        for settings in ATTEMPTS:
            units = self.units_near(theta)
            found = self.function.minimise(distance(units), units, settings, share=0.0)
            if found.feasible:
                stays = (theta == 0) & (found.x < _NEGLIGIBLE * units)
                return np.where(stays | ~self.allowed, 0.0, found.x)
        return self.even

    def minimise(
        self, addition: Callable[[Array], Addition], units: Array, accuracy: float = ACCURATE
    ) -> Minimum:
        """Minimise R plus `addition(units)`, in the units that turn out to suit the solution."""
        function = self.function
        tries = []
        attempts = iter(ATTEMPTS)
        settings = next(attempts)
        for turn in range(_RESCALINGS + len(ATTEMPTS)):
            found = function.minimise(addition(units), units, settings)
            tries.append(found)
            if found.within(max(accuracy, ACCURATE)):
                break
            function = function.balanced(found)
            misfit = self._misfit(found.x, units)
            if turn < _RESCALINGS and not 1 / _MISFIT < misfit < _MISFIT:
                units = units * np.clip(misfit, 1 / _LEAP, _LEAP)
            elif not (settings := next(attempts, {})):
                break
        best = min(tries, key=Minimum.rank)
        return best._replace(x=np.where(self.allowed, best.x, 0.0))

    def without_noise(self, theta: Array, s: Array) -> Array:
        """Zeros for the weights that only an interior-point method keeps positive."""
        small = theta < _NEGLIGIBLE * self.units_near(theta)
        return np.where(small & (theta * s <= _NEGLIGIBLE * (theta @ s)), 0.0, theta)

    def units_near(self, theta: Array) -> Array:
        """The expected sizes of weights like these."""
        return self.units * (self._misfit(theta, self.units) or 1.0)

    def _misfit(self, theta: Array, units: Array) -> float:
        """A set's weights keep their size. A penalty's follow the data."""
        return 1.0 if self.function.constant else float(np.mean((theta / units)[self.allowed]))

    def _solve_for_forms(self, key: bytes) -> Minimum:
        s = np.frombuffer(key)
        found = self.minimise(lambda units: Addition(-s * units / 2), self.units)
        if s.any() or np.isfinite(found.width) or "Infeasible" in found.status:
            return found
        # R is too flat at its minimum. With a reward for weight it is a lower bound of R, and
        # easier to minimise. The bracket is then wider, by what the reward is worth.
        for reward in _REWARDS:
            rewarded = self.for_forms(reward / self.units)
            if np.isfinite(rewarded.width):
                worth = reward * float(np.sum(rewarded.x / self.units)) / 2
                return rewarded._replace(upper=rewarded.upper + worth)
        return found

    def _solve_for_lengths(self, key: bytes) -> Minimum:
        """Its `own` are the terms ½ v²/θ of the positive lengths."""
        v = np.frombuffer(key)
        M, used = len(v), np.flatnonzero(v)
        if not len(used):
            return self.for_forms(v)

        def terms(units: Array) -> Addition:
            """h·θ ≥ v², as the cones ‖(h − θ, 2v)‖ ≤ h + θ."""
            lengths = v[used] / np.sqrt(units[used])
            typical = lengths.max() * np.sqrt(np.mean((lengths / lengths.max()) ** 2))
            k = np.arange(len(used))
            places = np.r_[3 * k, 3 * k, 3 * k + 1, 3 * k + 1], np.r_[used, M + k, used, M + k]
            rows = sparse.coo_array((np.repeat([-1.0, -1, 1, -1], len(k)), places))
            b = np.outer(lengths / typical, [0, 0, 2]).ravel()
            linear = np.r_[np.zeros(M), np.full(len(k), typical**2 / 2)]
            return Addition(linear, None, rows, b, [clarabel.SecondOrderConeT(3)] * len(k))

        found = self.minimise(terms, self.units)
        if not np.isfinite(found.width):
            return found._replace(own=np.zeros(len(used)))
        return found._replace(own=found.size * found.own / np.abs(found.own).sum())
