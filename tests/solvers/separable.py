"""Sets and penalties on θ whose Ω and Ω* need only bisection, as a judge of the cone programs."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.optimize import brentq
from scipy.special import xlogy

from unimkl.norms import WeightPenalty, WeightSet


@dataclass(frozen=True, eq=False)
class SeparableWeights:
    """R = strength·Σ r(θ_m) on low ≤ θ ≤ high and d'θ ≤ total, or d'θ = total."""

    kind: str
    strength: float
    low: np.ndarray
    high: np.ndarray
    d: np.ndarray
    total: float
    equality: bool

    @classmethod
    def random(cls, rng, M):
        kind = rng.choice(["none", "none", "none", "prior", "entropy", "cube"])
        size = 10 ** rng.uniform(-2, 2)
        low = size * rng.choice([0, 0, 0.5]) * rng.random(M) * (rng.random(M) < 0.5)
        high = low + size * rng.uniform(0.2, 2, M) + rng.choice([0, np.inf])
        if M > 1 and rng.random() < 0.3:  # one weight is fixed, often at 0
            high[0] = low[0]
        d = 10 ** (rng.choice([0, 0, 2]) * rng.uniform(-1, 1, M))
        total = d @ (low + rng.uniform(0.1, 0.9) * np.minimum(high - low, size))
        equality = rng.random() < 0.3
        if kind in ("prior", "cube") and rng.random() < 0.6:
            total, equality = np.inf, False
        return cls(kind, 10 ** rng.uniform(-2, 2), low, high, d, total, equality)

    def regulariser(self):
        if self.kind == "none":
            return WeightSet(self.constraints)
        return WeightPenalty(self.penalty, self.constraints)

    def constraints(self, theta):
        bounded = np.flatnonzero(np.isfinite(self.high))
        constraints = [theta >= self.low] + [theta[m] <= self.high[m] for m in bounded]
        if self.equality:
            return [*constraints, self.d @ theta == self.total]
        return constraints + [self.d @ theta <= self.total] if self.total < np.inf else constraints

    def penalty(self, theta):
        terms = {"prior": cp.square(theta - 1), "entropy": -cp.entr(theta), "cube": theta**3}
        return self.strength * cp.sum(terms[self.kind])

    def admits(self, theta):
        spare = 1e-7 * theta.max()
        excess = self.d @ theta - self.total
        inside = (self.low - spare <= theta).all() and (theta <= self.high + spare).all()
        return inside and (abs(excess) if self.equality else excess) <= 1e-7 * self.total

    def omega(self, v):
        return self._least(lambda x: v**2 / (2 * x), lambda x: -((v / x) ** 2) / 2)

    def omega_star(self, u):
        return -self._least(lambda x: -(u**2) * x / 2, lambda x: -(u**2) / 2)

    def _r(self, x):
        """Its values and slopes."""
        match self.kind:
            case "prior":
                return (x - 1) ** 2, 2 * (x - 1)
            case "entropy":
                return xlogy(x, x), np.log(x) + 1
            case "cube":
                return x**3, 3 * x**2
        return 0.0, 0.0

    def _least(self, term, slope):
        """min Σ term(θ) + R(θ), as the Lagrangian at the best multiplier μ of the sum."""
        high = np.minimum(self.high, np.minimum(2 * self.total / self.d, 1e30))

        def minimiser(mu):
            a, b = np.maximum(self.low, 1e-60), np.maximum(high, 1e-60)
            for _ in range(60):
                x = np.sqrt(a * b)
                rising = slope(x) + self.strength * self._r(x)[1] + mu * self.d > 0
                a, b = np.where(rising, a, x), np.where(rising, x, b)
            return x

        def excess(mu):
            return self.d @ minimiser(mu) - self.total

        mu = 0.0
        if (first := excess(0.0)) > 0 or self.equality:
            sign = np.sign(first)
            if sign * excess(sign * np.exp(-99.0)) > 0:
                mu = sign * np.exp(brentq(lambda t: excess(sign * np.exp(t)), -99, 99, xtol=1e-14))
        x = minimiser(mu)
        value = np.sum(term(x) + self.strength * self._r(x)[0])
        return float(value + mu * (self.d @ x - self.total) if mu else value)
