"""The inner solver of a smooth loss: Newton's method with conjugate gradients.

It minimises ½a'K_θa + L(K_θa + Zβ) by the steps of `fits.smooth`, which gives their formula and
sources. Each step's α = −∇L is feasible, and so bounds J(θ) from both sides.
"""

import time
from functools import partial
from typing import cast

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Operator
from unimkl.fits import DataFit
from unimkl.fits.envelope import AsSmooth, has_envelope
from unimkl.fits.smooth import Local, NewtonStart, Smooth, carried_over, newton
from unimkl.solvers.inner.base import Goal, InnerResult, InnerSolver, InnerStart
from unimkl.solvers.inner.curvature import Freedom, FreeExamples

_PATIENCE = 4  # Newton steps in a row that neither narrow the gap nor raise the dual
_NARROWER = 0.9  # of the best gap
_RISING = 1e-3  # of the gap or the dual, whichever is less
_IMMOBILE = 1e-3  # of the mean weight; a variable with less adds nothing to the Hessian of J


class NewtonCG(InnerSolver):
    """Suits a joint loss that has derivatives, and a smooth scalar one on a matrix-free kernel."""

    def suits(self, fit: DataFit, kernel: Operator) -> bool:
        return fit.has_derivatives or (
            kernel.matrix_free and has_envelope(fit) and fit.smooth and not fit.total
        )

    def solve(self, fit: DataFit, kernel: Operator, start: InnerStart, goal: Goal) -> InnerResult:
        fit = cast(Smooth, AsSmooth(fit) if has_envelope(fit) else fit)
        T, n = fit.shape
        multiply = partial(kernel.multiply, np.arange(n))
        model = NewtonStart(start.alpha, start.outputs, fit.unpenalised.zero_beta(T))
        earlier = cast(Local | None, start.memory)
        if earlier is not None and np.array_equal(earlier.alpha, start.alpha):
            model = carried_over(fit, multiply, start.outputs, earlier)
        best = None
        idle = 0
        for local, outputs in newton(fit, multiply, *model):
            found = _result(fit, local, outputs)
            idle = 0 if best is None or _improves(found, best) else idle + 1
            if best is None or not idle or _gap(found) < _gap(best):
                best = found
            target = goal.gap(found.lower, found.lower, float(np.vdot(found.alpha, outputs)))
            if _gap(found) <= target or idle >= _PATIENCE or time.time() > goal.deadline:
                break
        assert best is not None
        return best


def _gap(result: InnerResult) -> float:
    return result.upper - result.lower


def _improves(found: InnerResult, best: InnerResult) -> bool:
    rise = found.lower - best.lower
    narrower = 0 < _gap(found) < _NARROWER * _gap(best)
    return narrower or rise > _RISING * min(abs(_gap(best)), abs(best.lower))


@np.errstate(all="ignore")
def _result(fit: Smooth, local: Local, outputs: Array) -> InnerResult:
    """The model is that of alpha = −∇L, and not the one whose gradient that is."""
    offset = fit.unpenalised.offset(local.beta)
    beta = local.beta + local.response(outputs + offset - local.t)
    forms = np.vecdot(local.alpha, outputs)
    free = local.weight > _IMMOBILE * local.weight.mean()
    distance = np.full(fit.shape[1], np.inf)
    points = [
        Freedom(alpha, mobile, 1 / weight, distance, float(form))
        for alpha, mobile, weight, form in zip(local.alpha, free, local.weight, forms, strict=True)
    ]
    return InnerResult(
        alpha=local.alpha,
        outputs=outputs,
        beta=beta,
        lower=local.gain.value - forms.sum() / 2 - fit.baseline,
        upper=fit.value(outputs + fit.unpenalised.offset(beta)) + forms.sum() / 2 - fit.baseline,
        curvature=FreeExamples(
            points, smooth=True, has_intercept=fit.has_derivatives or fit.unpenalised.has_intercept
        ),
        memory=local,
    )
