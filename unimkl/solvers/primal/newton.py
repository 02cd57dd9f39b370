"""The proximal Newton method (Lee, Sun and Saunders, 2014), on a working set of kernels.

    repeat
        α, D ← −∇L and ∇²L at the predictions t
        d ← the minimiser of the quadratic model plus Ω          see `model`
        stop if α − DXd closes the gap at t + Xd
        w ← w + length·d, with a line search

D is kept while it is nearly proportional to the true one, since the Hessian is the dear part.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from unimkl.arrays import EPSILON, TINY, Array
from unimkl.fits.envelope import Envelope, Response
from unimkl.problem import Problem
from unimkl.runtime import seconds_left
from unimkl.solvers.primal.design import Design
from unimkl.solvers.primal.hessian import Hessian
from unimkl.solvers.primal.minimiser import Experience, minimise
from unimkl.solvers.primal.model import Model
from unimkl.solvers.ridge import weight_error
from unimkl.solvers.weights import WeightStep

_STEPS = 60
_STALE = 0.2  # the share of D that may be wrong
_SLOW = 0.3  # a step that leaves more than this of the gap gets a new Hessian
_FORCING = 0.1  # of its first error, to which a model is solved that is not exact
_ROUNDING = 10 * EPSILON  # a relative rise that is not held against a step
_SHORTEST = 1e-12
_LINE_ACCURACY = 0.05  # in the logarithm of a step's length
# An envelope is moved and narrowed once its own error is below `_SOLVED` of the true gap.
_SOLVED = 0.3
_NARROWING = 3.0
_EASY = 4  # steps, within which the last envelope must have been solved if it is to narrow


@dataclass(frozen=True, eq=False)
class Search:
    """All that the method carries from one step to the next, and along a path.

    `t` are the predictions of `w`. `theta` are the last weights on the design's kernels.
    """

    design: Design
    envelope: Envelope
    w: Array
    t: Array
    theta: Array | None = None
    hessian: Hessian | None = None
    experience: Experience = Experience()

    def on(self, design: Design) -> "Search":
        """With a larger design."""
        theta = self.theta
        if theta is not None:
            theta = np.append(theta, np.zeros(len(design.kernels) - len(theta)))
        return replace(self, design=design, w=design.padded(self.w), theta=theta)

    def at(self, w: Array) -> "Search":
        return replace(self, w=w, t=self.design.predictions(w))

    def in_double_precision(self) -> "Search":
        return replace(self, design=self.design.in_double_precision(), hessian=None).at(self.w)


class Step(NamedTuple):
    """The dual solution of a model, with the w and θ that it stands for, and its error."""

    alpha: Array
    w: Array
    theta: Array
    error: float


def descend(
    problem: Problem, search: Search, step: WeightStep, accuracy: float
) -> tuple[Step, Search]:
    """Newton steps, until one's error on the working set is within `accuracy`."""
    fit = search.envelope.fit
    response = search.envelope.at(search.t)
    gap = np.inf
    steps = 0  # on this envelope
    for _ in range(_STEPS):
        model, past = _model(problem, search, response, accuracy)
        (w, theta, error), past = minimise(model, step, past)
        change = search.design.predictions(w - search.w)
        alpha = response.alpha - model.factor * model.hessian.curvature * change
        t = search.t + change
        ahead = search.envelope.at(t)

        objective = ahead.value + model.omega(w)
        unsolved = search.envelope.distance(alpha, ahead.alpha)
        earlier, gap = gap, 0.0 if fit.least_squares else _gap(search.envelope, t, alpha, ahead)
        found = Step(alpha, w, theta, max(error, (gap + unsolved) / max(abs(objective), TINY)))
        if found.error <= accuracy and not fit.least_squares and fit.distance(alpha):
            found = _within_bounds(model, search.envelope, found, objective)

        length = 1.0 if fit.least_squares else _length(model, search, w, change, objective)
        if length < 1:
            w, t = search.w + length * (w - search.w), search.t + length * change
            ahead = search.envelope.at(t)
        slow = fit.smooth and (length < 1 or gap > _SLOW * earlier)
        hessian = None if slow else model.hessian
        search = replace(search, w=w, t=t, theta=theta, hessian=hessian, experience=past)
        response = ahead
        if found.error <= accuracy or seconds_left() <= 0 or fit.least_squares:
            break
        steps += 1
        if search.envelope.width and length == 1 and unsolved <= _SOLVED * gap:
            envelope, response = search.envelope.about(t, _NARROWING if steps <= _EASY else 1.0)
            search, steps = replace(search, envelope=envelope), 0
        elif not length and (steps > 1 or fit.smooth):
            break
    return found, search


def _model(
    problem: Problem, search: Search, response: Response, accuracy: float
) -> tuple[Model, Experience]:
    hessian, past = search.hessian, search.experience
    factor, wrong = (1.0, np.inf) if hessian is None else hessian.fit(response.curvature)
    fit = search.envelope.fit
    if hessian is None or wrong > (_STALE if fit.loss.states_slopes else _ROUNDING):
        hessian, factor, past = Hessian(response.curvature), 1.0, past.with_new_hessian()
    forcing = 0.0 if fit.least_squares else _FORCING
    where = search.design, hessian, factor, search.w, search.theta, response
    return Model(problem, *where, accuracy, forcing), past


def _gap(envelope: Envelope, t: Array, alpha: Array, at_t: Response) -> float:
    """Fenchel and Young's gap of the true loss: L(t) + L*(−α) + α't."""
    fit = envelope.fit
    alpha = alpha.clip(fit.lower, fit.upper)
    risk = fit.risk(t, None).value if envelope.width else at_t.value + fit.baseline
    return abs(risk - fit.gain(alpha).value + float(np.vdot(alpha, t)))


def _within_bounds(model: Model, envelope: Envelope, step: Step, objective: float) -> Step:
    """The step with a feasible alpha, and the error of the model that this stands for."""
    design = model.design
    alpha = envelope.fit.feasible(step.alpha)
    gradient = design.table.project(alpha)
    w = design.by_row(step.theta, 0.0) * gradient
    w[:, : design.offsets] = step.w[:, : design.offsets]
    t = design.predictions(w)
    gap = _gap(envelope, t, alpha, envelope.at(t)) / max(abs(objective), TINY)
    slack = weight_error(model.norm, step.theta, design.squares(gradient))
    return step._replace(alpha=alpha, error=max(gap, slack))


def _length(model: Model, search: Search, w: Array, change: Array, objective: float) -> float:
    """1 if the whole step lowers the objective, else the best length, or 0 if none helps."""

    def at(length: float) -> float:
        value = search.envelope.at(search.t + length * change).value
        value += model.omega(search.w + length * (w - search.w))
        return value if value < np.inf else np.finfo(float).max * length

    start = model.response.value + model.omega(search.w)
    if objective <= start + _ROUNDING * abs(start):
        return 1.0
    with np.errstate(all="ignore"):
        best = minimize_scalar(
            lambda x: at(np.exp(x)),
            bounds=(np.log(_SHORTEST), 0),
            options={"xatol": _LINE_ACCURACY},
        )
    return float(np.exp(best.x)) if best.fun < start else 0.0
