"""The proximal Newton method (Lee, Sun and Saunders, 2014), on a working set of kernels.

    repeat
        α, D ← −∇L and ∇²L at the predictions t
        d ← the minimiser of the quadratic model plus Ω          see `model`
        stop if α − DXd closes the gap at t + Xd
        w ← w + length·d, with a line search

D is kept while it is nearly proportional to the true one, since the Hessian is the costly part.
With very many examples, it is that of a sample. Only sums over the examples are needed.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from unimkl.arrays import EPSILON, TINY, Array, Indices
from unimkl.fits import Separable
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.runtime.bars import count_step
from unimkl.runtime.shards import ByShard, Shards
from unimkl.solvers.primal.design import Design, HeldDesign, LandmarkDesign
from unimkl.solvers.primal.examples import Examples, TrialSums
from unimkl.solvers.primal.hessian import Hessian
from unimkl.solvers.primal.line import SearchSpace
from unimkl.solvers.primal.minimiser import SweepRecord, minimise
from unimkl.solvers.primal.model import Model, ModelMinimum
from unimkl.solvers.ridge import weight_error
from unimkl.solvers.weights import WeightStep

_STEPS = 60
_STALE = 0.2  # the share of D that may be wrong
_SLOW = 0.5  # a step that leaves more than this of the gap gets a new Hessian
_FORCING = 0.1  # of its first error, to which a model is solved that is not exact
_ROUNDING = 10 * EPSILON  # the share that may be wrong for a piecewise loss
# An envelope is moved and narrowed once its own error is below `_SOLVED` of the true gap.
_SOLVED = 0.3
_NARROWING = 3.0
_EASY = 4  # steps, within which the last envelope must have been solved if it is to narrow
# Landmarks' features get a Hessian from a sample, with so many examples for each of them, in all,
# and as a share of n: the more examples, the less the regulariser hides a sample's errors. It grows
# by `_MORE` whenever progress is slow.
_ROWS_PER_FEATURE = 10
_LEAST_ROWS = 20_000
_LEAST_SHARE = 1 / 15
_MORE = 1.3
_FIRST = 0.3  # of that, for the Hessian at w = 0, which will soon be wrong anyway
_REMEMBERED = 4  # moves, along which a step from a sample's Hessian is corrected


@dataclass(frozen=True, eq=False)
class PrimalSearch:
    """All that the method carries from one step to the next, and along a path.

    `theta` are the last weights on the design's kernels, `rows` is the size of a sample, and
    `moves` are the last changes of w, the latest first.
    """

    design: Design
    examples: Shards[Examples]
    w: Array
    theta: Array | None = None
    hessian: Hessian | None = None
    sweeps: SweepRecord = SweepRecord()
    rows: float = 0.0
    moves: tuple[Array, ...] = ()

    def enlarged(self, kernels: Indices) -> "PrimalSearch":
        design = cast(HeldDesign, self.design).enlarged(kernels)
        theta = None if self.theta is None else np.append(self.theta, np.zeros(len(kernels)))
        examples = self.examples.map(Examples.on, design.matrix)
        return replace(self, design=design, examples=examples, w=design.padded(self.w), theta=theta)


def descend(
    problem: Problem, search: PrimalSearch, step: WeightStep, accuracy: float
) -> tuple[ModelMinimum, PrimalSearch]:
    """Newton steps, until one's error on the working set is within `accuracy`.

    The examples then hold the alpha that goes with that step's w and θ.
    """
    fit = cast(Separable, problem.fit)
    gap = np.inf
    steps = 0  # on this envelope
    for _ in range(_STEPS):
        model, search = _model(problem, search, accuracy)
        found, past = minimise(model, step, search.sweeps)
        examples = model.examples.map(Examples.tried, found.w - search.w, model.factor)
        exact = not model.forcing
        sums = TrialSums(*examples.total(Examples.trial_sums, exact))
        objective = sums.value + model.omega(found.w)
        size = max(abs(objective), TINY)
        earlier, gap = gap, abs(sums.gap)
        error = max(found.error, (gap + sums.unsolved) / size)
        if error <= accuracy and sums.outside:
            error = _error_within_bounds(model, examples, found, size)
        count_step(error)

        line = SearchSpace(model, examples, [found.w - search.w, *search.moves])
        lengths = np.ones(1) if exact else line.lengths(found, objective)
        length = lengths[0] if len(lengths) == 1 else 1.0
        move = line.move(lengths)
        del line  # it would keep a dozen vectors of length n alive through the next step
        remembered = _REMEMBERED if model.hessian.sampled and error > accuracy else 0
        examples = examples.map(Examples.moved, lengths, remembered)
        search = replace(
            search, examples=examples, w=search.w + move, theta=found.theta, sweeps=past,
            moves=(move, *search.moves)[:remembered],
        )  # fmt: skip
        if error <= accuracy or seconds_left() <= 0 or exact:
            break
        slow = length < 1 or (fit.smooth and gap > _SLOW * earlier)
        if slow and (fit.smooth or model.hessian.sampled):
            search = replace(search, hessian=None, rows=_MORE * search.rows)
        steps += 1
        too_wide = not fit.smooth and gap > _SOLVED * accuracy * size
        if too_wide and length == 1 and sums.unsolved <= _SOLVED * gap:
            narrowing = _NARROWING if steps <= _EASY else 1.0
            search = replace(search, examples=examples.map(Examples.recentred, narrowing))
            steps = 0
        elif not length and (steps > 1 or fit.smooth):
            break
    return found._replace(error=error), search


def _model(problem: Problem, search: PrimalSearch, accuracy: float) -> tuple[Model, PrimalSearch]:
    """The model at the present w, and the search with its Hessian."""
    fit = cast(Separable, problem.fit)
    value, curvature, curved = search.examples.total(Examples.value_and_curvature)
    hessian = search.hessian
    factor = 1.0
    if hessian is not None and curvature and hessian.curvature:
        factor = curvature / hessian.curvature
        wrong = 0.0 if fit.least_squares else search.examples.total(Examples.misfit, factor)
        allowed = _STALE if fit.loss.states_slopes or hessian.sampled else _ROUNDING
        hessian = hessian if wrong <= allowed * curvature else None
    if hessian is None or not curvature or not hessian.curvature:
        search = _with_hessian(fit, search, curvature, curved)
        factor = 1.0
    hessian = cast(Hessian, search.hessian)
    forcing = 0.0 if fit.least_squares and not hessian.sampled else _FORCING
    model = Model(
        problem=problem,
        design=search.design,
        examples=search.examples,
        hessian=hessian,
        factor=factor,
        w=search.w,
        theta=search.theta,
        value=value,
        accuracy=accuracy,
        forcing=forcing,
    )
    return model, search


def _with_hessian(
    fit: Separable, search: PrimalSearch, curvature: float, curved: float
) -> PrimalSearch:
    """`curvature` sums D, which is not 0 at `curved` predictions."""
    tasks, n = fit.shape
    rows = max(search.rows, _ROWS_PER_FEATURE * search.design.width, _LEAST_ROWS, _LEAST_SHARE * n)
    rough = search.theta is None and not fit.least_squares
    drawn = _FIRST * rows if rough else rows
    sampled = isinstance(search.design, LandmarkDesign) and curved > _MORE * tasks * rows
    level = curvature / (tasks * drawn) if sampled else 0.0
    count = 1 if fit.shares_curvature else tasks
    starts = ByShard([span.start for span in search.examples.spans])
    return replace(
        search,
        examples=search.examples.map(Examples.with_hessian, count, level, starts, int(rows)),
        hessian=Hessian(count, curvature, sampled),
        sweeps=search.sweeps.with_new_hessian(),
        rows=rows,
    )


def _error_within_bounds(
    model: Model, examples: Shards[Examples], found: ModelMinimum, size: float
) -> float:
    """That of the model which alpha stands for once it is put within its bounds."""
    design = model.design
    gradient = examples.total(Examples.bounded_gradient)
    w = design.by_row(found.theta, 0.0) * gradient
    w[:, : design.offsets] = found.w[:, : design.offsets]
    gap = abs(float(examples.total(Examples.bounded_gap, w)))
    return max(gap / size, weight_error(model.norm, found.theta, design.squares(gradient)))
