"""Where the weights go next: by a step, or by dropping the kernels that are fading away."""

from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.certificate import vanishes
from unimkl.solvers.pricing import entry_slopes
from unimkl.solvers.weights.base import Iterate, State, WeightStep
from unimkl.solvers.weights.domain import WeightDomain, floored

# Where alpha is not unique, a model without the fading kernels may never be certified. So there
# are only so many attempts, and fewer with the same kernels.
_ATTEMPTS = 10
_REPEATS = 2


class Move(NamedTuple):
    """The next weights, and the alpha to start from there if it is not the last one."""

    theta: Array
    alpha: Array | None = None


def take_step(
    step: WeightStep[State], state: State, domain: WeightDomain, iterate: Iterate
) -> tuple[Move, State]:
    """The step's move, except where it has nothing to go by."""
    theta, s = iterate.theta, iterate.s
    if domain.fixed or not s.any():
        return Move(theta), state
    if theta @ s == 0:  # all the weight lies on kernels that alpha does not use
        return Move(domain.start(theta + s / s.max())), state
    proposed, state = step.step(state, iterate)
    proposed = np.asarray(proposed, dtype=float)
    if proposed.shape != theta.shape or not (proposed.min() >= 0 and proposed.max() < np.inf):
        raise ValueError(f"{step.name} must return {len(theta)} finite weights >= 0: {proposed}")
    return Move(domain.without_excluded(proposed), step.restart(state)), state


class Pruner(NamedTuple):
    """Gives a certified model of a sparse norm its exact zeros. `tried` holds earlier supports."""

    domain: WeightDomain
    tol: float
    tried: tuple[bytes, ...] = ()

    def without_fading_kernels(
        self, theta: Array, products: Products
    ) -> "tuple[Array | None, Pruner]":
        """Sparser weights, to be certified in their turn, or None if these are final."""
        if len(self.tried) >= _ATTEMPTS or vanishes(products):
            return None, self
        gone = fading(self.domain, theta, np.maximum(products.forms, 0), self.tol)
        sparser = np.where(gone, 0.0, theta)
        support = (sparser > 0).tobytes()
        if not gone.any() or self.tried.count(support) >= _REPEATS:
            return None, self
        return self.domain.normalised(sparser), self._replace(tried=(*self.tried, support))


def fading(domain: WeightDomain, theta: Array, s: Array, tol: float) -> Array:
    """Which kernels the block-coordinate update would take to zero in the end."""
    if not domain.norm.sparse or not theta @ s > 0:
        return np.zeros(len(theta), dtype=bool)
    if ball := domain.ball:
        x = ball.point(theta)
        slopes = ball.pull(x, s)
        growth = ball.spread(np.sqrt(entry_slopes(ball, s) / (x @ slopes)))
        share = ball.spread(_share(x, slopes))
    else:
        growth = domain.norm.update(floored(theta), np.sqrt(s)) / floored(theta)
        share = _share(theta, s)
    if region := domain.region:  # a bound or a barrier may hold up a weight that is still falling
        growth = np.where(region.without_noise(region.for_forms(s).x, s) > 0, 1.0, growth)
    # A decay within the tolerance proves nothing, and neither does one below the weight itself.
    return (theta > 0) & (1 - growth > np.maximum(share, 2 * tol)) & (share < share.max())


def _share(x: Array, s: Array) -> Array:
    """Of the total weight or of ‖w‖², whichever is larger."""
    return x * np.maximum(1 / x.sum(), s / (x @ s))
