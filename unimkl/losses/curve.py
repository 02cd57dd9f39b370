"""A loss's slopes as a curve in the plane (t, z), which gives its conjugate without a formula.

The graph of a convex function's subdifferential is a rising curve. Read one way it gives the slope
z at a prediction t. Read the other way it gives the witness t at which the slope is z, and then
l*(z) = zt − l(t), l*′(z) = t and l*″(z) = 1/l″(t). A kink of l is an upright segment of the curve,
and a straight piece of l is a level one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from unimkl.arrays import EPSILON, Array, Indices
from unimkl.losses.roots import FAR, FREE_STEPS, ROOT_STEPS, SAME_SLOPE, approach, boundary, narrow
from unimkl.runtime import compiled_as_written

_MOST_PIECES = 64
_REACH = 1e6  # times the target's size; no kink is looked for beyond it
_ROUNDING = 1e-12  # a relative difference of slopes that says nothing
_BESIDE = 1e3 * EPSILON  # a jump in the slope is a kink if it exceeds the rise over this distance


class Derivatives(NamedTuple):
    """l, l′ and l″ at a vector of predictions, and which branch of each max or abs they took."""

    value: Array
    first: Array
    second: Array
    branches: Array


class Witness(NamedTuple):
    """A prediction t at which a given z is a slope, with l(t) and l″(t), infinite at a kink."""

    t: Array
    value: Array
    second: Array


class Curve:
    """One curve for each example, as a list of its vertices.

    Segment j runs from vertex j to vertex j + 1. The even ones are upright, and may have no length.
    The odd ones are the smooth pieces of l.

    Args:
        derivatives: Of the loss, for these examples.
        ends: Of the interval on which the loss is finite.
        slopes: Its slopes at those ends; infinite if an end is finite.
        sizes: Of the examples' targets, and at least 1.

    Attributes:
        t, z: The vertices, of shape (vertices, examples).
        seconds: l″ on each segment where it is constant, and otherwise NaN.
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        derivatives: Callable[[Array], Derivatives],
        ends: tuple[Array, Array],
        slopes: tuple[Array, Array],
        sizes: Array,
    ) -> None:
        self.derivatives = derivatives
        self.ends = ends
        self.sizes = sizes
        first = np.where(np.isinf(ends[0]), np.minimum(ends[1], 0) - _REACH * sizes, ends[0])
        last = np.where(np.isinf(ends[1]), np.maximum(ends[0], 0) + _REACH * sizes, ends[1])
        edges = _edges(derivatives, first, last)
        pieces = _pieces(derivatives, edges, sizes)
        needless = _needless(pieces)
        self._knots = np.reshape(
            [self._knot(t) for t in edges[1:-1][needless]], (-1, 3, len(sizes))
        )
        if needless.any():
            edges = np.delete(edges, 1 + np.flatnonzero(needless), axis=0)
            pieces = _pieces(derivatives, edges, sizes)

        t = np.repeat(edges, 2, axis=0)
        self.t = np.where(t == first, ends[0], np.where(t == last, ends[1], t))
        self.z = _vertex_slopes(self.t, pieces, slopes)
        self.seconds = np.full((len(t) - 1, len(sizes)), np.inf)
        self.seconds[1::2] = pieces.seconds
        if not self.quadratic:  # l″ may vanish at the minimum, and solvers start there
            zero = np.zeros(len(sizes))
            t, below, above = self._knot(self.witness(zero, segments(self.z, zero)[0]).t)
            knot = [t, np.minimum(below, 0), np.maximum(above, 0)]
            self._knots = np.append(self._knots, [knot], axis=0)

    @property
    def quadratic(self) -> bool:
        """Whether l* is quadratic between the vertices."""
        return not np.isnan(self.seconds).any()

    def conjugate(self, z: Array) -> Array:
        """l*(z), for z within the loss's slopes."""
        witness = self.witness(z, segments(self.z, z)[0])
        return z * witness.t - witness.value

    @np.errstate(all="ignore")
    def witness(
        self, z: Array, segment: Indices, guess: Array | None = None, known: Array | None = None
    ) -> Witness:
        """Where on the given segments the slope is z. The mask `known` marks exact guesses."""
        bracket = np.clip([pick(self.t, segment), pick(self.t, segment + 1)], -FAR, FAR)
        slopes = np.array([pick(self.z, segment), pick(self.z, segment + 1)])
        z = narrow(z, self._knots, bracket, slopes)
        t = np.clip(np.zeros(len(z)) if guess is None else guess, *bracket)
        ends = bracket.copy()
        if known is not None:
            bracket[:, known] = t[known]
        strides = np.full(len(z), np.inf)
        for step in range(ROOT_STEPS):
            at = self.derivatives(t)
            halve = step >= FREE_STEPS and step % 2 == 0
            if approach(z, *at[:3], self.sizes, ends, slopes, halve, t, bracket, strides):
                break
        return Witness(t, at.value, np.where(segment % 2 == 0, np.inf, at.second))

    def _knot(self, t: Array) -> Array:
        """A point inside a piece at which l″ may be zero or infinite, and the slopes beside it."""
        beside = SAME_SLOPE * np.abs(t)
        return np.array([t, self.derivatives(t - beside).first, self.derivatives(t + beside).first])


@compiled_as_written
def segments(vertices: Array, z: Array) -> tuple[Indices, Indices]:
    """The segments of some height just above z and just below it; at an end, the outermost.

    A loss that is straight throughout has none, and gets its first piece.
    """
    above = np.ones(len(z), dtype=np.intp)
    below = np.ones(len(z), dtype=np.intp)
    for i in range(len(z)):
        outermost = True
        for j in range(len(vertices) - 1):
            if vertices[j + 1, i] > vertices[j, i]:
                if outermost or vertices[j, i] <= z[i]:
                    above[i] = j
                if outermost or vertices[j, i] < z[i]:
                    below[i] = j
                outermost = False
    return above, below


def pick(vertices: Array, index: Indices) -> Array:
    """One vertex of each example."""
    return vertices[index, np.arange(len(index))]


def _edges(derivatives: Callable[[Array], Derivatives], first: Array, last: Array) -> Array:
    """The ends of the smooth pieces. An example with fewer than the others repeats its last."""

    def takes(branches: Array, t: Array) -> Array:
        return (derivatives(t).branches == branches).all(axis=0)

    edges = [first]
    for _ in range(_MOST_PIECES):
        own = partial(takes, derivatives(edges[-1]).branches)
        if (finished := own(last)).all():
            return np.array([*edges, last])
        edges.append(np.where(finished, last, boundary(own, edges[-1], last)[1]))
    raise NotImplementedError(f"it has more than {_MOST_PIECES} pieces")


class _Pieces(NamedTuple):
    """For each piece, its first and last slope and its `seconds`; and the `kinks` between them."""

    starts: Array
    stops: Array
    seconds: Array
    kinks: Array


def _pieces(derivatives: Callable[[Array], Derivatives], edges: Array, sizes: Array) -> _Pieces:
    def at(points: Array) -> tuple[Array, Array]:
        found = [derivatives(t) for t in points]
        return np.array([own.first for own in found]), np.array([own.second for own in found])

    left = edges[:-1]
    right = np.maximum(np.nextafter(edges[1:], -np.inf), left)
    near = _BESIDE * np.maximum(np.abs(edges), sizes)
    (starts, first), (stops, last) = at(left), at(right)
    middle = at(left + (right - left) / 3)[1]
    # Far out l″ may underflow, so the slopes must also differ as a constant l″ says.
    misfit = np.abs(stops - starts - middle * (right - left))
    constant = misfit <= _ROUNDING * (np.abs(stops) + np.abs(starts))
    constant &= (first == middle) & (middle == last)
    short = right - left <= near[:-1]  # between two kinks that rounding has set apart
    seconds = np.where(short, 0.0, np.where(constant, middle, np.nan))
    stops = np.where(short, starts, stops)

    jumps = starts[1:] - stops[:-1]
    rises = np.where(short, 0.0, at(left + near[:-1])[0] - starts)[1:]
    rises += np.where(short, 0.0, stops - at(right - near[1:])[0])[:-1]
    return _Pieces(starts, stops, seconds, jumps > rises + _ROUNDING * np.abs(starts[1:]))


def _needless(pieces: _Pieces) -> Array:
    """The inner edges at which nothing happens that would stop a solver, as at 0 in |r|^1.5."""
    before, after = pieces.seconds[:-1], pieces.seconds[1:]
    alike = (before == after) | (np.isnan(before) & np.isnan(after))
    return (alike & ~pieces.kinks).all(axis=1)


def _vertex_slopes(t: Array, pieces: _Pieces, slopes: tuple[Array, Array]) -> Array:
    starts, stops = pieces.starts.copy(), pieces.stops.copy()
    straight = pieces.seconds == 0
    # Where there is no kink the two sides share one slope: that of a straight side, if any.
    shared = np.where(straight[:-1], stops[:-1], starts[1:])
    stops[:-1] = np.where(pieces.kinks, stops[:-1], shared)
    starts[1:] = np.where(pieces.kinks, starts[1:], shared)
    z = np.empty(t.shape)
    z[1:-1:2] = starts
    z[2:-1:2] = stops
    # A straight piece that runs to infinity knows its slope to the last digit.
    low = np.where(straight[0] & np.isinf(t[0]), starts[0], slopes[0])
    outermost = np.count_nonzero(t[1:-1:2] < t[-1], axis=0).clip(1) - 1
    high = np.where(pick(straight, outermost) & np.isinf(t[-1]), pick(stops, outermost), slopes[1])
    z[0] = low
    z[-1] = high
    z = np.where(t == -np.inf, low, np.where(t == np.inf, high, z))
    return np.fmax.accumulate(np.clip(z, low, high), axis=0)
