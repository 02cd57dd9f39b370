"""A convex function of a vector x ≥ 0, compiled once to the standard form of a cone program:

    F(x) = min  c'z + ½ z'Pz + offset   over the z that begin with x and have b − Az ∈ K.

Small programs over F then go straight to Clarabel. Their optimum is bracketed from the solver's
primal and dual points, each charged for what it violates, and never taken on the solver's word.
"""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import clarabel
import cvxpy as cp
import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from unimkl.arrays import EPSILON, TINY, Array
from unimkl.ops import cones, direct
from unimkl.ops.statements import Stated

#: Changes of Clarabel's settings, to be tried in turn until a program is solved well enough. Where
#: it cannot reach a tolerance, its last iterates are worse than earlier ones.
ATTEMPTS: tuple[dict[str, bool | float], ...] = (
    direct.tolerances(1e-12) | {"static_regularization_constant": 1e-9, "max_step_fraction": 0.9},
    direct.tolerances(1e-11) | {"equilibrate_enable": True, "max_step_fraction": 0.8},
    direct.tolerances(1e-9) | {"static_regularization_constant": 1e-8, "max_step_fraction": 0.7},
)
# A residual is charged at its multiplier, which is exact to first order. It is charged twice for
# the rest, and beyond `_TRUSTED` the solver's points prove nothing.
_SAFETY = 2
_TRUSTED = 1e-6
_FEASIBLE = 3e-8  # the relative residual of a point that may be reported
# The objective is scaled by its linear terms, unless its curvature is this much larger.
_STIFFEST = 1e4
# Two sizes are balanced if their ratio is beyond the first, by at most the second at a time.
_LOPSIDED = (1e2, 1e6)
ACCURATE = 3e-9  #: The relative width of a bracket that needs no further attempt.


class Addition(NamedTuple):
    """What a program adds to F, in w = (x/units, variables of its own).

    The objective gains linear'w + ½ w'·square·w, and b − rows·w must lie in the `cones`.
    """

    linear: Array
    square: Array | None = None
    rows: sparse.coo_array | None = None
    b: Array | None = None
    cones: Sequence[object] = ()


class Minimum(NamedTuple):
    """The solution of a program. Its values leave out the offset.

    Attributes:
        own, multipliers: Of the addition's variables and rows.
        auxiliary, slacks: The rest of z, and b − Az.
        cost: F(x).
        lower, upper: Bounds on the optimum, which are infinite if the solver failed.
        size: That of the addition's linear terms, against which to judge the bounds.
        residual: By how much x misses the constraints, relatively.
        status: Clarabel's.
    """

    x: Array
    own: Array
    multipliers: Array
    auxiliary: Array
    slacks: Array
    cost: float
    lower: float
    upper: float
    size: float
    residual: float
    status: str

    @property
    def width(self) -> float:
        return self.upper - self.lower

    @property
    def feasible(self) -> bool:
        return self.residual <= _FEASIBLE

    def within(self, accuracy: float) -> bool:
        return self.feasible and (self.width <= accuracy * self.size or not self.size)

    def rank(self) -> tuple[bool, float]:
        """Lower is better."""
        return not self.feasible, self.width


class ConicFunction:
    """Raises ValueError, which names the function as `what`, if cvxpy cannot compile it."""

    def __init__(self, stated: Stated, what: str) -> None:
        # cvxpy replaces a variable that has a sign. So x is found through an equality with a plain
        # twin, whose rows and columns are then removed.
        self.M = M = stated.x.size
        twin = cp.Variable(M)
        data, offset = _compiled(stated, twin == stated.x, what)
        A = sparse.csc_array(data["A"])
        height, width = A.shape
        twins = data["param_prob"].var_id_to_col[twin.id] + np.arange(M)
        links = A[:, twins].nonzero()[0]
        first = np.setdiff1d(A[links].nonzero()[1], twins)
        order = np.r_[first, np.setdiff1d(np.arange(width), np.r_[first, twins])]
        void = np.flatnonzero(data["b"][: data["dims"].zero + data["dims"].nonneg] == np.inf)
        void = void[void >= data["dims"].zero]  # inequalities with an infinite bound
        rows = np.setdiff1d(np.arange(height), np.r_[links, void])
        self.A = A[:, order][rows].tocoo()
        self.b = data["b"][rows]
        self.c = data["c"][order]
        self.P = sparse.csc_array(data.get("P", (width, width)))[:, order][order].tocoo()
        self.offset = offset
        self.dims = copy(data["dims"])
        self.dims.zero -= M
        self.dims.nonneg -= len(void)
        numbers = (self.A.data, self.b, self.c, self.P.data, offset)
        if not all(np.isfinite(part).all() for part in numbers):
            raise ValueError(f"{what} holds a NaN, an infinity or a Parameter without a value")

    @property
    def constant(self) -> bool:
        """Whether F only confines x."""
        return not (self.c.any() or self.P.data.any())

    def at(self, x: Array, accuracy: float) -> float:
        """F(x), erring upwards. It is infinite if no value is found."""
        rows = sparse.eye_array(self.M, format="coo")
        fix = Addition(np.zeros(self.M), None, rows, x, [clarabel.ZeroConeT(self.M)])
        return self._closest(fix, np.ones(self.M), accuracy).upper + self.offset

    def support(self, u: Array, units: Array, accuracy: float) -> float:
        """The largest u'x with F(x) ≤ 1, likewise. F must have no quadratic term."""
        row = self.dims.zero
        A = self.A.tocsr()
        ball = copy(self)
        ball.A = sparse.vstack([A[:row], self.c[None], A[row:]], format="coo")
        ball.b = np.insert(self.b, row, 1 - self.offset)
        ball.c = np.zeros(len(self.c))
        ball.dims = copy(self.dims)
        ball.dims.nonneg += 1
        return -ball._closest(Addition(-u * units), units, accuracy).lower

    def _closest(self, added: Addition, units: Array, accuracy: float) -> Minimum:
        """The first attempt whose bounds are this close, relatively, or else the closest."""
        tries = []
        for settings in ATTEMPTS:
            tries.append(found := self.minimise(added, units, settings))
            if found.width <= accuracy * abs(found.upper) < np.inf:
                break
        return min(tries, key=lambda found: found.width)

    def minimise(
        self, added: Addition, units: Array, settings: dict[str, bool | float], share: float = 1.0
    ) -> Minimum:
        """Minimise `share`·F plus the addition. `units` are the expected sizes of x."""
        M, width = self.M, len(self.c)
        total = width + len(added.linear) - M
        places = np.r_[:M, width:total]  # of the addition's variables
        unit = float(np.exp(np.log(units).mean()))
        scale = np.concatenate([units, np.full(width - M, unit)])

        q = np.zeros(total)
        q[:width] = share * self.c * scale
        q[places] += added.linear
        squares = [(share * self.P.data * scale[self.P.row] * scale[self.P.col], *self.P.coords)]
        if added.square is not None:
            i, j = added.square.nonzero()
            squares.append((added.square[i, j], places[i], places[j]))
        entries = [(self.A.data * scale[self.A.col] / unit, *self.A.coords)]
        b = self.b / unit
        if added.rows is not None and added.b is not None:
            entries.append((added.rows.data, added.rows.row + len(b), places[added.rows.col]))
            b = np.concatenate([b, added.b])
        P, A = _matrix(squares, (total, total)), _matrix(entries, (len(b), total))
        worth = max(np.abs(q).max(), np.abs(P.data).max(initial=0) / _STIFFEST) or 1.0
        P.data /= worth
        q /= worth

        kinds = [*dims_to_solver_cones(self.dims), *added.cones]
        raw = direct.solve(P, q, A, b, kinds, **cones.SETTINGS | settings)
        w, s, multipliers = (
            np.nan_to_num(part, posinf=0, neginf=0) for part in (raw.x, raw.s, raw.z)
        )
        with np.errstate(all="ignore"):  # a failed solve leaves huge numbers
            lower, upper, residual = _bracket(P, q, A, b, w, s, multipliers)
            z = w[:width] * scale
            cost = float(self.c @ z + self.P.data @ (z[self.P.row] * z[self.P.col]) / 2)
            size = float(np.abs(added.linear) @ np.abs(w[places]))
        if "Infeasible" in (status := str(raw.status)):
            lower, upper, residual = -np.inf, np.inf, np.inf
        return Minimum(
            x=np.maximum(z[:M], 0),
            own=w[width:],
            multipliers=worth * multipliers[len(self.b) :],
            auxiliary=z[M:],
            slacks=unit * s[: len(self.b)],
            cost=cost,
            lower=float(worth * lower),
            upper=float(worth * upper),
            size=size,
            residual=float(residual),
            status=status,
        )

    def balanced(self, found: Minimum) -> "ConicFunction":
        """The same function, stated so that it is well scaled near this solution.

        cvxpy writes x² ≤ t as the cone x² ≤ t·1, whose digits cancel unless t is near 1. So the two
        sides of each such cone are made alike, and a huge t is counted in a larger unit.
        """
        ratios = found.auxiliary / (found.x.max() or np.inf)
        huge = (ratios > _LOPSIDED[0]) & (self.c[self.M :] > 0)
        scale = np.r_[np.ones(self.M), np.where(huge, np.minimum(ratios, _LOPSIDED[1]), 1)]
        columns = sparse.diags_array(scale)
        boost = self._boost(found.slacks)
        twin = copy(self)
        twin.A = (boost @ self.A @ columns).tocoo()
        twin.b = boost @ self.b
        twin.c = self.c * scale
        twin.P = (columns @ self.P @ columns).tocoo()
        return twin

    def _boost(self, slacks: Array) -> sparse.csc_array:
        """A map of K onto itself, which evens out the lopsided ones among its rotated cones."""
        sizes = np.array(self.dims.soc, dtype=int)
        first = (self.dims.zero + self.dims.nonneg + np.cumsum(sizes) - sizes)[sizes > 2]
        head, second = slacks[first], slacks[first + 1]
        with np.errstate(all="ignore"):
            tilt = np.nan_to_num(np.log((head - second) / (head + second)))
        least, most = np.log(_LOPSIDED)
        A = self.A.tocsr()
        rotated = abs(A[first].multiply(A[first + 1])).sum(axis=1) > 0
        chosen = rotated & (np.abs(tilt) > least)
        first, angle = first[chosen], np.clip(tilt[chosen], -most, most) / 2
        diagonal = np.ones(len(self.b))
        diagonal[first] = diagonal[first + 1] = np.cosh(angle)
        rows = np.arange(len(self.b))
        blocks = [(np.sinh(angle), first, first + 1), (np.sinh(angle), first + 1, first)]
        return _matrix([(diagonal, rows, rows), *blocks], (len(rows), len(rows)))

    def restated(self, factor: float = 1.0) -> Stated:
        """F in new cvxpy variables, which stand for `factor` times z. Its x is their beginning."""
        z = cp.Variable(len(self.c))
        value = self.c / factor @ z + self.offset + self._half_square(z, factor)
        inside = cones.membership(self.dims, factor * self.b - self.A.tocsr() @ z)
        return Stated(z[: self.M], value, tuple(inside))

    def conjugate(self, worth: float, factor: float) -> Stated:
        """F*(σ) = min b'η + ½ y'Py − offset, with A'η + Py + c = (σ, 0) and η in the dual cone.

        Its x is σ/`worth`, and η is counted in that unit. The variables for y are `factor` times y.
        """
        eta = cp.Variable(len(self.b))
        value = worth * self.b @ eta - self.offset
        slope = self.A.T.tocsr() @ eta + self.c / worth
        if self.P.nnz:
            curved = np.unique(self.P.row)
            y = cp.Variable(len(curved))
            P = self.P.tocsr()[:, curved] / factor
            value += cp.quad_form(y, P[curved] / factor, assume_PSD=True) / 2
            slope += P / worth @ y
        constraints = cones.membership(self.dims, eta, dual=True)
        if len(self.c) > self.M:
            constraints.append(slope[self.M :] == 0)
        return Stated(slope[: self.M], value, tuple(constraints))

    def _half_square(self, z: cp.Variable, factor: float) -> cp.Expression | float:
        if not self.P.nnz:
            return 0.0
        curved = np.unique(self.P.row)
        P = self.P.tocsr()[:, curved][curved] / factor**2
        return cp.quad_form(z[curved], P, assume_PSD=True) / 2


def _compiled(stated: Stated, link: cp.Constraint, what: str) -> tuple[dict, float]:
    """cvxpy's data for Clarabel, and the objective's constant."""
    if not stated.value.is_convex():
        raise ValueError(
            f"cvxpy cannot prove {what} convex. It must be convex, and written by the rules of "
            "disciplined convex programming (DCP)"
        )
    for number, constraint in enumerate(stated.constraints, 1):
        if not constraint.is_dcp():
            raise ValueError(
                f"cvxpy cannot prove constraint {number} of {what} convex. By the rules of "
                "disciplined convex programming (DCP), write convex <= concave, or affine == affine"
            )
    program = cp.Problem(cp.Minimize(cp.sum(stated.value)), [link, *stated.constraints])
    if program.is_mixed_integer():
        raise ValueError(f"{what} is not convex, since it has integer variables; relax them")
    try:
        data, _, inverse = program.get_problem_data(cp.CLARABEL, ignore_dpp=True)
    except Exception as error:  # such as a parameter without a value, or a NaN
        raise ValueError(f"cvxpy cannot state {what} as a cone program: {error}") from error
    return data, float(inverse[-1][cp.settings.OFFSET])


def _matrix(blocks: Sequence[tuple[Array, ...]], shape: tuple[int, int]) -> sparse.csc_array:
    """From the entries, rows and columns of its blocks."""
    entries, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
    return sparse.csc_array((entries, (rows, columns)), shape)


def _bracket(
    P: sparse.csc_array, q: Array, A: sparse.csc_array, b: Array, w: Array, s: Array, z: Array
) -> tuple[float, float, float]:
    """Bounds on the optimum and the relative primal residual, from w, s ∈ K and z ∈ K*."""
    Pw = P @ w
    primal_residual = np.abs(A @ w + s - b)
    dual_residual = np.abs(Pw + q + z @ A)
    rounding = EPSILON * (np.abs(q) @ np.abs(w) + np.abs(b) @ np.abs(z) + TINY)
    upper = q @ w + w @ Pw / 2 + _SAFETY * (np.abs(z) @ primal_residual + rounding)
    lower = -b @ z - w @ Pw / 2 - _SAFETY * (dual_residual @ np.maximum(np.abs(w), 1) + rounding)
    residual = (primal_residual / (1 + np.abs(b) + np.abs(s))).max(initial=0)
    if not max(residual, dual_residual.max(), (upper - lower) / (1 + abs(upper))) <= _TRUSTED:
        return -np.inf, np.inf, residual
    return min(lower, upper), max(lower, upper), residual
