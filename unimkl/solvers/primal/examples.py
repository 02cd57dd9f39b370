"""All that Newton's method in w holds for each example, on one shard.

Every method returns either the next record, which stays in the shard, or sums over its examples,
which add up over the shards. So the method is the same on one machine and on many.
"""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.fits import Separable
from unimkl.fits.envelope import Envelope, Response
from unimkl.solvers.primal.matrices import DesignMatrix


class Trial(NamedTuple):
    """A whole step: its change of the predictions, the response there, and its dual solution."""

    change: Array
    ahead: Response
    alpha: Array


class TrialSums(NamedTuple):
    """What a trial step comes to, over all the examples.

    Attributes:
        value: The envelope's value.
        gap: The true loss's share of the duality gap.
        unsolved: The share that the envelope has left unsolved.
        outside: How far alpha lies outside its bounds.
    """

    value: float
    gap: float
    unsolved: float
    outside: float


@dataclass(frozen=True, eq=False)
class Examples:
    """`t` are the predictions of w, and `response` is the envelope's there.

    Attributes:
        lagged: The curvature when the Hessian was formed, in a row for each distinct Hessian.
        weights: The Hessian's D. It is `lagged`, or a sample of it.
        moves: The last changes of t, the latest first.
        solved: The dual solution of the last trial, which alone is kept of it after a move.
    """

    matrix: DesignMatrix
    envelope: Envelope
    t: Array
    response: Response
    lagged: Array | None = None
    weights: Array | None = None
    trial: Trial | None = None
    moves: tuple[Array, ...] = ()
    solved: Array | None = None

    @classmethod
    def of(cls, matrix: DesignMatrix, fit: Separable, width: float) -> "Examples":
        """At w = 0."""
        envelope = Envelope.of(fit, width)
        t = np.zeros(fit.shape)
        return cls(matrix, envelope, t, envelope.at(t))

    def on(self, matrix: DesignMatrix) -> "Examples":
        return replace(self, matrix=matrix)

    def at(self, w: Array, fit: Separable | None = None, width: float = 0.0) -> "Examples":
        """At these coefficients, and with a new envelope if there is a new fit."""
        envelope = self.envelope if fit is None else Envelope.of(fit, width)
        t = self.matrix.predictions(w)
        return replace(self, envelope=envelope, t=t, response=envelope.at(t), moves=())

    def with_hessian(self, count: int, level: float, first_row: int, seed: int) -> "Examples":
        """With a `level`, each example is drawn with the chance curvature·importance/level."""
        weights = lagged = self.response.curvature[:count]
        if level:
            chances = np.minimum(lagged * self.matrix.importance / level, 1.0)
            draws = np.random.Generator(np.random.PCG64(seed).advance(first_row))
            weights = lagged / np.where(draws.random(lagged.shape[1]) < chances, chances, np.inf)
        return replace(self, lagged=lagged, weights=weights)

    def tried(self, step: Array, factor: float) -> "Examples":
        """For the model whose D is `factor` times the Hessian's."""
        assert self.weights is not None
        change = self.matrix.predictions(step)
        alpha = self.response.alpha - factor * self.weights * change
        return replace(self, trial=Trial(change, self.envelope.at(self.t + change), alpha))

    def moved(self, lengths: Array, remembered: int) -> "Examples":
        """By these lengths along the trial's change and then the `moves`."""
        move = self._along(lengths)
        t = self.t + move
        response = self._trial.ahead if lengths.tolist() == [1] else self.envelope.at(t)
        moves = (move, *self.moves)[:remembered]
        return replace(
            self, t=t, response=response, moves=moves, trial=None, solved=self._trial.alpha
        )

    def recentred(self, narrowing: float) -> "Examples":
        envelope, response = self.envelope.about(self.t, narrowing)
        return replace(self, envelope=envelope, response=response)

    def alpha(self) -> Array:
        """The dual solution of the last model. This alone is not a sum, and ends a search."""
        assert self.solved is not None
        return self.solved

    # Sums.

    def value_and_curvature(self) -> Array:
        curvature = self.response.curvature
        return np.array([self.response.value, curvature.sum(), np.count_nonzero(curvature)])

    def misfit(self, factor: float) -> float:
        """How far the curvature is from `factor` times the lagged one."""
        assert self.lagged is not None
        return float(np.abs(self.response.curvature - factor * self.lagged).sum())

    def gradient(self) -> Array:
        return self.matrix.project(self.response.alpha)

    def grams(self, first: int) -> Array:
        assert self.weights is not None
        return np.array([self.matrix.gram(weight, first) for weight in self.weights])

    def trial_sums(self, exact: bool) -> Array:
        """`TrialSums`. An `exact` model leaves no gap."""
        change, ahead, alpha = self._trial
        if exact:
            return np.array([ahead.value, 0.0, 0.0, 0.0])
        gap = self._gap(self.t + change, ahead.value)
        unsolved = self.envelope.distance(alpha, ahead.alpha)
        return np.array([ahead.value, gap, unsolved, self.envelope.fit.distance(alpha)])

    def value_along(self, lengths: Array) -> float:
        return self.envelope.at(self.t + self._along(lengths)).value

    def subspace(self) -> Array:
        """The envelope's Hessian in those lengths at the trial, with its gradient as a last row."""
        change, ahead, _ = self._trial
        directions = change, *self.moves
        images = chain((ahead.curvature * own for own in directions), [-ahead.alpha])
        return np.array([[np.vdot(image, own) for own in directions] for image in images])

    def bounded_gradient(self) -> Array:
        """That of the trial's alpha, once it is within its bounds."""
        return self.matrix.project(self._bounded)

    def bounded_gap(self, w: Array) -> float:
        t = self.matrix.predictions(w)
        return self._gap(t, self.envelope.at(t).value)

    def _along(self, lengths: Array) -> Array:
        return reduce(np.add, map(np.multiply, lengths, (self._trial.change, *self.moves)))

    def _gap(self, t: Array, value: float) -> float:
        """Fenchel and Young's, L(t) + L*(−α) + α't, given the envelope's value at t."""
        fit, alpha = self.envelope.fit, self._bounded
        risk = fit.risk(t, None).value if self.envelope.width else value + fit.baseline
        return risk - fit.gain(alpha).value + float(np.vdot(alpha, t))

    @property
    def _bounded(self) -> Array:
        return self._trial.alpha.clip(self.envelope.fit.lower, self.envelope.fit.upper)

    @property
    def _trial(self) -> Trial:
        assert self.trial is not None
        return self.trial
