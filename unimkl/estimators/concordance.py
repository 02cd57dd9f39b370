"""Harrell's concordance index, in O(n log n)."""

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.runtime import compiled

_TIED = 1e-8  # risks this close differ by rounding; scikit-survival draws the line here too


def concordance(y: Array, risk: Array, weight: Array) -> float:
    """The share of comparable pairs in which the subject whose event came first has more risk.

    A subject who was censored at the time of an event has outlived it. Equal risks count half, and
    a pair weighs the product of its weights.
    """
    time, event = y.T
    order = np.lexsort((event, -time))
    ranked = np.sort(risk)
    rank = ranked.searchsorted(risk)
    below = ranked.searchsorted(risk - _TIED)
    through = ranked.searchsorted(risk + _TIED, side="right")
    arrays = time, event, weight, rank, below, through
    agreeing, comparable = _pairs(*(values[order] for values in arrays))
    if not comparable:
        raise ValueError("Concordance needs an event that some other subject has outlived.")
    return agreeing / comparable


@compiled
def _pairs(
    time: Array, event: Array, weight: Array, rank: Indices, below: Indices, through: Indices
) -> tuple[float, float]:
    """From the latest time back. A Fenwick tree holds the weight of the survivors, by rank."""
    tree = np.zeros(len(time) + 1)
    agreeing = comparable = surviving = 0.0
    entered = 0
    for i in range(len(time)):
        if not event[i]:
            continue
        while time[entered] > time[i] or not event[entered]:
            node = rank[entered] + 1
            while node < len(tree):
                tree[node] += weight[entered]
                node += node & -node
            surviving += weight[entered]
            entered += 1
        for node in (below[i], through[i]):
            while node > 0:
                agreeing += weight[i] * tree[node] / 2
                node -= node & -node
        comparable += weight[i] * surviving
    return agreeing, comparable
