"""Exact minimisation over one kernel's block of w, for a norm whose weights fill a ball.

With the other blocks fixed, the model is ½w'Hw − z'w + Ω. In the eigenvectors of H its minimiser is
w_j = z_j v/(h_j v + Ω′(v)), where the length v solves Σ z_j²/(h_j v + Ω′(v))² = 1. That is the
secular equation of trust regions (Moré and Sorensen, 1983), and Newton's method solves it in a few
steps.

For the ball of ℓp with units a² and a ridge ρ, let q = 2p/(p + 1), and let R be the sum of (av)^q
over the other blocks. Then Ω = ½(R + (av)^q)^(2/q) + ½ρv², plus a constant.
"""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import TINY, Array, Indices
from unimkl.runtime import compiled

_NEWTON_STEPS = 60
_SETTLED = 1e-7  # a relative Newton step after which the next would be lost in rounding
_VANISHING = 1e-100  # of its bound: a length that is as good as 0


class BlockSpectra(NamedTuple):
    """The eigendecompositions of the Hessian's blocks, laid end to end.

    Block b has the rows `starts[b]:starts[b + 1]`. Block 0 is the unpenalised one. Its eigenvectors
    are the columns of a square matrix that begins at `vectors[places[b]]`, once it is `known`.
    """

    starts: Indices
    places: Indices
    known: Array
    values: Array
    vectors: Array

    @classmethod
    def empty(cls) -> "BlockSpectra":
        zero = np.zeros(1, np.intp)
        return cls(zero, zero, np.empty(0, bool), np.empty(0), np.empty(0))

    def extended(self, starts: Indices) -> "BlockSpectra":
        """With room for more blocks."""
        places = np.concatenate([[0], np.cumsum(np.diff(starts) ** 2)])
        return BlockSpectra(
            starts=starts,
            places=places,
            known=_padded(self.known, len(starts) - 1),
            values=_padded(self.values, starts[-1]),
            vectors=_padded(self.vectors, places[-1]),
        )


def _padded(x: Array, size: int) -> Array:
    return np.append(x, np.zeros(size - len(x), x.dtype))


class BallNorm(NamedTuple):
    """The a of each block, q and ρ."""

    units: Array
    q: float
    ridge: float


@compiled
def total_of(w: Array, starts: Indices, norm: BallNorm) -> float:
    """The sum of (av)^q over the blocks."""
    total = 0.0
    for b in range(len(norm.units)):
        total += _term(norm.units[b] * _length(w[starts[b] : starts[b + 1]]), norm.q)
    return total


@compiled
def step(
    b: int, gradient: Array, w: Array, spectra: BlockSpectra, norm: BallNorm, total: float
) -> tuple[Array, float]:
    """Minimise over block b of w, in place. `gradient` points downhill; `total` is `total_of` w.

    It returns the block's change, and the new total.
    """
    start, size = spectra.starts[b], len(gradient)
    own, h = w[start : start + size], spectra.values[start : start + size]
    vectors = spectra.vectors[spectra.places[b] : spectra.places[b + 1]]
    z = np.zeros(size)
    for i in range(size):
        for j in range(size):
            z[j] += vectors[i * size + j] * (gradient[i] + h[j] * own[i])

    total = shrink(z, h, _length(own), norm.units[b], norm.q, norm.ridge, total)

    change = np.empty(size)
    for i in range(size):
        new = 0.0
        for j in range(size):
            new += vectors[i * size + j] * z[j]
        change[i] = new - own[i]
        own[i] = new
    return change, total


@compiled
def shrink(z: Array, h: Array, v: float, a: float, q: float, ridge: float, total: float) -> float:
    """Overwrite z with the minimiser, for a block whose length was v. It returns the new total."""
    rest = max(total - _term(a * v, q), 0.0)
    stiffness = 0.0
    if a > 0:
        v = _secular(z, h, v, a, rest, q, ridge)
        stiffness = _slope(v, a, rest, q, ridge)[0] / v if v > 0 else np.inf
    for j in range(len(z)):
        z[j] /= h[j] + stiffness
    return rest + _term(a * _length(z), q)


@compiled
def _secular(z: Array, h: Array, v: float, a: float, rest: float, q: float, ridge: float) -> float:
    """The best length, from the guess v."""
    pull = _length(z)
    if pull <= (a * rest if q == 1 else 0.0):
        return 0.0
    longest = pull / (a * a + ridge)
    v = v if 0 < v < longest else longest
    for _ in range(_NEWTON_STEPS):
        first, second = _slope(v, a, rest, q, ridge)
        total = fall = 0.0
        for j in range(len(z)):
            inverse = 1 / (h[j] * v + first)
            term = (z[j] * inverse) ** 2
            total += term
            fall += term * (h[j] + second) * inverse
        # Newton's step on 1/√total = 1, which is nearly linear in v.
        change = (np.sqrt(total) - 1) * total / (fall + TINY)
        if v + change > 0:
            v += change
        elif q == 1:
            v = _VANISHING * longest
        else:  # the same step in log v
            v = max(v * total ** (total / (2 * v * fall)), _VANISHING * longest)
        if abs(change) <= _SETTLED * v:
            break
    return v


@compiled
def _slope(v: float, a: float, rest: float, q: float, ridge: float) -> tuple[float, float]:
    """Ω′(v) and Ω″(v)."""
    if q == 1:
        return a * (rest + a * v) + ridge * v, a * a + ridge
    own = 1 / (1 + rest / ((a * v) ** q + TINY))  # this block's share of the total
    stiffness = a * a * own ** (1 - 2 / q)
    return (stiffness + ridge) * v, stiffness * (q - 1 + (2 - q) * own) + ridge


@compiled
def _term(x: float, q: float) -> float:
    return x if q == 1 else x**q


@compiled
def _length(x: Array) -> float:
    total = 0.0
    for entry in x:
        total += entry * entry
    return np.sqrt(total)
