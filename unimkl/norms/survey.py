"""A first look at a set or a penalty: what makes it unusable, and where its weights lie."""

import clarabel
import numpy as np
from scipy import sparse

from unimkl.arrays import Array
from unimkl.norms.region import Region
from unimkl.ops.functions import ATTEMPTS, Addition, ConicFunction, Minimum

_CEILING = 1e-2  # of the weights' size: so low that most of them can reach it together
_CLEAR = 1e-3  # of the largest in its round: a smaller weight waits for a later one
_ZERO = 1e-10  # of the largest weight: a weight that cannot exceed this is forced to 0
_DISTINCT = 100  # times the solver's residual, below which a weight may be that residual
_SIZINGS = 3  # each is posed in the unit that the last one found
_GENTLE = 1e-4  # of R's largest coefficient: a reward for weights that any growth of R outweighs
_CENTRINGS = 4  # each halves the logarithm of the distance to the centre
# R grows faster than linearly if its slope gains this factor between weights that are about these
# multiples of their usual size. The slope of θ log θ gains a quarter.
_STEEPER = 1.01
_FAR = (1e3, 1e4)

_EMPTY = "the constraints on theta cannot be met by any theta >= 0: the set is empty"
_UNSOLVED = (
    "no theta that meets the constraints was found. The set is empty, too thin or badly scaled: "
    "write equalities with ==, and bring the numbers nearer to 1"
)
_UNBOUNDED = (
    "the set of kernel weights is unbounded, so the weights would grow for ever. "
    "Bound them, for example by cp.sum(theta) <= 1"
)
_TOO_FLAT = (
    "the penalty must grow faster than linearly wherever theta is unbounded, or else its conjugate "
    "is infinite. Bound theta with constraints=, or add a term such as cp.sum_squares(theta). "
    "A penalty cp.sum(theta) gives the models of LpWeights(1), at other values of C"
)


def surveyed(function: ConicFunction) -> Region:
    """Raises ValueError if Θ is empty, unbounded or only 0, or if Ω* can be infinite."""
    M = function.M
    anywhere = _solved(function, Addition(np.zeros(M)), 1.0)
    if "PrimalInfeasible" in anywhere.status:
        raise ValueError(_EMPTY)
    function, size = _sized_set(function) if function.constant else _sized_penalty(function)
    region = Region(function, *_room(function, size))
    if not region.allowed.any():
        raise ValueError("the constraints force every kernel weight to 0; leave some of them room")
    for _ in range(_CENTRINGS):  # its fixed point minimises R(θ) − ½ Σ log θ
        found = region.for_lengths(np.sqrt(region.even))
        if found.feasible and found.x[region.allowed].all():
            region = Region(function, region.allowed, found.x)
    if not function.constant and not _steep(region):
        raise ValueError(_TOO_FLAT)
    return region


def _solved(function: ConicFunction, addition: Addition, unit: float) -> Minimum:
    """The addition's minimum over Θ."""
    tries = []
    for settings in ATTEMPTS:
        found = function.minimise(addition, np.full(function.M, unit), settings, share=0.0)
        exact = found.residual <= _ZERO and np.isfinite(found.width)
        if exact or "Infeasible" in found.status:
            return found
        tries.append(found)
    return min(tries, key=Minimum.rank)


def _sized_set(function: ConicFunction) -> tuple[ConicFunction, float]:
    """A set, stated to suit its size, and that size: the largest mean of the weights."""
    unit = 1.0
    for _ in range(_SIZINGS):
        found = _solved(function, Addition(-np.ones(function.M)), unit)
        if "DualInfeasible" in found.status:
            raise ValueError(_UNBOUNDED)
        unit = max(float(found.x.mean()), _ZERO)
        function = function.balanced(found)
    if not np.isfinite(found.width):
        raise ValueError(f"{_UNBOUNDED}. If it is bounded, bring its numbers nearer to 1")
    return function, unit


def _sized_penalty(function: ConicFunction) -> tuple[ConicFunction, float]:
    """Likewise a penalty, whose size is 1 unless it is least at larger weights."""
    coefficient = np.abs(np.r_[function.c, function.P.data]).max()
    unit = 1.0
    for turn in range(_SIZINGS):
        reward = Addition(np.full(function.M, -_GENTLE * coefficient * unit))
        found = function.minimise(reward, np.full(function.M, unit), ATTEMPTS[-1])
        if "DualInfeasible" in found.status and not turn:  # θ can grow for ever at no cost
            raise ValueError(_TOO_FLAT)
        if not 1 < found.x.mean() < 1 / _GENTLE:
            break
        unit = float(found.x.mean())
        function = function.balanced(found)
    return function, unit


def _room(function: ConicFunction, size: float) -> tuple[Array, Array]:
    """Which weights can be positive, and a point of Θ at which they all are.

    Each round maximises Σ min(θ, ceiling) over the weights that are still in doubt. Only a round
    that was solved can rule them out.
    """
    M = function.M
    eye = sparse.eye_array(M)
    rows = sparse.block_array([[-eye, eye], [None, eye]], format="coo")
    b = np.r_[np.zeros(M), np.full(M, _CEILING)]
    cone = clarabel.NonnegativeConeT(2 * M)
    allowed = np.zeros(M, dtype=bool)
    points = []
    for _ in range(M):
        linear = np.r_[np.zeros(M), -1.0 * ~allowed]
        found = _solved(function, Addition(linear, None, rows, b, [cone]), size)
        if not np.isfinite(found.width):
            raise ValueError(_UNSOLVED)
        points.append(found.x)
        doubtful = np.where(allowed, 0, found.x / size)
        noise = max(_ZERO, _DISTINCT * found.residual)
        new = doubtful > max(_CLEAR * min(doubtful.max(), _CEILING), noise)
        allowed = allowed | new
        if allowed.all() or not new.any():
            break
    return allowed, np.mean(points, axis=0)


def _steep(region: Region) -> bool:
    """Whether Ω* is finite, as far as probes can tell. A miss costs a warning, never a proof."""
    slopes = []
    for factor in _FAR:
        v = factor * np.sqrt(region.even)
        found = region.for_lengths(v)
        resolved = np.isfinite(found.width) and found.x[region.allowed].all()
        slopes.append((v / np.where(v > 0, found.x, 1)) ** 2 if resolved else 1 / region.units)
    near, far = slopes
    if (far > _STEEPER * near)[region.allowed].all():
        return bool(np.isfinite(region.for_forms(0 * far).width))
    return bool(np.isfinite(region.for_forms(2 * np.maximum(far, 1 / region.units)).width))
