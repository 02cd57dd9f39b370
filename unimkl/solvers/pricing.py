"""Which kernels join a working set, when a sparse norm will use only a few.

Weights that are optimal on the set are optimal for all kernels unless one outside it has a larger
form than those that are used. So the kernels are ranked by their forms, as in Johnson and
Guestrin's Blitz and Massias et al.'s Celer. The certificate still judges every kernel.
"""

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.norms.ball import Ball

FIRST = 24  # kernels, or groups of them
_GROWTH = 2  # times those in use may enter at once
# Forms rise as the others' do, or C does. So those above `_NEARLY` of the level enter in advance,
# up to `_SPARE` of the number in use.
_NEARLY = 0.7
_SPARE = 0.5
_CROWDED = 0.9  # a set with more than this share in use probably lacks some kernels


def entry_slopes(ball: Ball, s: Array) -> Array:
    """The forms s as slopes in the ball's coordinates, at weights of 0."""
    return ball.pull(np.zeros(len(ball.units)), s)


def first_set(ball: Ball, s: Array, theta: Array | None = None) -> Indices:
    """The kernels of the largest forms, and any that `theta` uses."""
    scores = entry_slopes(ball, s)
    used = np.zeros(len(scores), dtype=bool) if theta is None else ball.point(theta) > 0
    return _kernels(ball, np.where(used, np.inf, scores), int(used.sum()) + FIRST)


def entering(ball: Ball, s: Array, theta: Array, held: Indices) -> Indices:
    """The kernels to add to those that are `held`, after a solve on these gave the forms s."""
    x = ball.point(theta)
    level = x @ ball.pull(x, s)
    outside = s.copy()
    outside[held] = 0
    scores = entry_slopes(ball, outside)
    used = int(np.count_nonzero(x))
    wanted = int(np.count_nonzero(scores > level) + _SPARE * used)
    near = int(np.count_nonzero(scores > _NEARLY * level))
    return _kernels(ball, scores, min(near, wanted, max(_GROWTH * used, FIRST)))


def staying(ball: Ball, s: Array, theta: Array, held: Indices) -> Indices:
    """Those of the `held` kernels that are used, and as many of the best among the others."""
    x = ball.point(theta)
    inside = np.zeros(len(s))
    inside[held] = s[held]
    scores = np.where(x > 0, np.inf, entry_slopes(ball, inside))
    return _kernels(ball, scores, min(2 * int(np.count_nonzero(x)), int(np.count_nonzero(scores))))


def crowded(theta: Array) -> bool:
    """Whether the weights of a working set suggest that it must grow."""
    return bool(np.count_nonzero(theta) > _CROWDED * len(theta))


def _kernels(ball: Ball, scores: Array, count: int) -> Indices:
    """Those of the `count` best coordinates of the ball, group after group."""
    count = min(count, len(scores))
    best = np.sort(np.argpartition(-scores, count - 1)[:count])
    if ball.groups is None:
        return best
    kernels = np.flatnonzero(np.isin(ball.groups, best))
    return kernels[np.argsort(ball.groups[kernels], kind="stable")]
