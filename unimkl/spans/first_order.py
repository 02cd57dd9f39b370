"""Approximate leave-one-out predictions that allow for the learning of θ.

Leaving example i out sets α_i to 0, and the free examples and the weights move to restore
optimality. To first order, its own prediction then changes by

    −α_i·span_i + r_i'dθ,        dθ = −(P⁻¹ − a_i r_i r_i')⁻¹ r_i α_i.

The span is that of a machine with the one kernel K_θ (Chapelle and Vapnik, 2000; Opper and Winther,
2000), and r_i is the derivative of the prediction in θ. P is how a Newton step on J responds to J's
gradient, and the term in a_i takes example i out of J's Hessian. With several tasks α_i is a
vector, and r_i has a column for each.
"""

from collections.abc import Sequence

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import Products
from unimkl.certificate import vanishes
from unimkl.fits import DataFit, Separable
from unimkl.fits.task import Task
from unimkl.kernels import tiles
from unimkl.norms import Regulariser
from unimkl.problem import Problem
from unimkl.runtime import in_time, solving
from unimkl.solution import Solution, check_same_shape
from unimkl.solvers.weights.domain import WeightDomain
from unimkl.spans.fixed_weights import Spans, factorised, freedom, spans
from unimkl.spans.moving_weights import whitened

MOST_SUPPORT = 15_000  # examples: their kernel and its factor then take 4 GB
# If one example alone holds a direction of θ in place, the first order says that θ runs off for
# ever. At least this share of the curvature is taken to remain without it.
_LEAST_REMAINING = 1e-6
_SINGLE_RANGE = 1e4  # of the kernel, and of it times C: single precision then keeps two digits
_BATCH = 1_000_000  # entries of the examples' small systems that are solved at once


def leave_one_out(problem: Problem, solution: Solution) -> Array:
    """Estimate what the model would predict for each training example, if fitted without it.

    This is a first-order approximation, at the price of one Cholesky factorisation for each task.
    It allows for the change in the kernel weights.

    Args:
        problem: A problem with a loss of one prediction, and a norm that `method="newton"` takes.
        solution: The solution of that problem.

    Returns:
        The held-out decision values, shaped like `solution.alpha`.

    Raises:
        ValueError: If the loss or the norm is not of that kind, if the solution has another shape
            than the problem, or if there are more than 15,000 support vectors.
    """
    if not (isinstance(problem, Problem) and isinstance(solution, Solution)):
        raise ValueError(
            "leave_one_out takes a Problem and its Solution. For an estimator, pass "
            "model.problem(X, y) and model.solution_."
        )
    problem = problem.current()
    check_same_shape("solution", solution, problem)
    check_suited(problem.fit, problem.norm, problem.M)
    return held_out(problem, solution, None, float)


@solving()
def held_out(
    problem: Problem, solution: Solution, products: Products | None, precision: type
) -> Array:
    """`leave_one_out`, with the solution's products if they are at hand.

    It factorises in this `precision`, where the problem's size and conditioning allow.
    """
    alpha = problem.by_task(solution.alpha)
    products = _products(problem, solution, products)
    theta = solution.theta
    f = predictions(problem, solution, products)
    if alpha.any():
        size = float(theta @ problem.bank.peaks)
        if not 1 / _SINGLE_RANGE < size < _SINGLE_RANGE / max(problem.fit.stiffness, 1):
            precision = float
        changes = np.zeros(f.shape)
        changes[:, alpha.any(axis=0)] = _changes(problem, products, theta, f, precision)
        f += changes if problem.fit.smooth else _capped(changes, size, alpha, f)
    return f.T.reshape(problem.shape)


def check_suited(fit: DataFit, norm: Regulariser, M: int) -> None:
    """Raise ValueError, naming the loss or the norm, unless `leave_one_out` takes them."""
    if not _tasks(fit):
        reason = fit.why_not_fast() if isinstance(fit, Separable) else "It couples its predictions."
        raise ValueError(
            f"Approximate leave-one-out cannot take the loss {getattr(fit, 'loss', fit)}. {reason} "
            "Use ordinary folds."
        )
    domain = WeightDomain.under(norm, M)
    if not (domain.fixed or domain.ball or domain.region):
        raise ValueError(
            f"Approximate leave-one-out cannot take the norm {norm}, which has no Newton step to "
            "say how the kernel weights respond. Use ordinary folds."
        )


def _tasks(fit: DataFit) -> Sequence[Task]:
    return (fit.relaxed or fit).tasks


def predictions(problem: Problem, solution: Solution, products: Products | None) -> Array:
    """Those of the solution itself for the training rows, as (tasks, n)."""
    offsets = np.zeros(problem.shape) + solution.intercept
    if problem.covariates is not None and solution.covariate_coef is not None:
        offsets += problem.covariates @ solution.covariate_coef
    outputs = _products(problem, solution, products).combined(solution.theta)
    return outputs + problem.by_task(offsets)


def _products(problem: Problem, solution: Solution, known: Products | None) -> Products:
    if known is not None and known.bank is problem.bank:
        return known
    return problem.bank.products(problem.by_task(solution.alpha))


def _capped(changes: Array, size: float, alpha: Array, f: Array) -> Array:
    """With few free examples the first order runs off, where in truth others would soon be freed.

    A span is at most the data's squared diameter, and the offsets move within the range of f.
    """
    most = 4 * size * np.abs(alpha) + np.ptp(f, axis=1, keepdims=True)
    return changes.clip(-most, most)


def _changes(
    problem: Problem, products: Products, theta: Array, f: Array, precision: type
) -> Array:
    """Those of the examples in the support of some task. The others change nothing."""
    support = np.flatnonzero(products.alpha.any(axis=0))
    if len(support) > MOST_SUPPORT:
        raise ValueError(
            f"Approximate leave-one-out factorises the kernel of the support vectors, and takes at "
            f"most {MOST_SUPPORT:,} of them, not {len(support):,}. Use ordinary folds."
        )
    domain = WeightDomain.of(problem)
    fixed = domain.fixed or vanishes(products)
    K: Array = problem.bank.combine(theta).block(support).astype(precision, copy=False)
    Z = problem.fit.unpenalised.active_columns[support]
    diagonal = K.diagonal().astype(float)
    each: list[Spans] = []
    factor = None
    for t, task in in_time(list(enumerate(_tasks(problem.fit)))):
        G = products.lift(t, products.basis(t, support)).T
        if fixed:  # no slopes in θ are needed
            G = G[:, :0]
        free = freedom(task, products.alpha[t], f[t], support, diagonal, Z.shape[1])
        factor = factorised(K, free, factor)
        each.append(spans(K, Z, G, factor))
    alpha = products.alpha[:, support]
    changes = -alpha * [own.span for own in each]
    if fixed:
        return changes
    r = np.array([own.slopes for own in each])
    W = np.concatenate([own.hessian_factor for own in each])
    r = whitened(domain, theta, products.forms, W, r.reshape(-1, len(theta)))
    r = r.reshape(*alpha.shape, -1).swapaxes(0, 1)
    sensitivity = np.array([own.sensitivity for own in each]).T
    for rows in in_time(tiles.spans(len(r), max(_BATCH // r[0].size, 1))):
        changes[:, rows] += _through_weights(r[rows], sensitivity[rows], alpha.T[rows]).T
    return changes


def _through_weights(r: Array, sensitivity: Array, alpha: Array) -> Array:
    """r'dθ for some examples. Each has an r of shape (tasks, k), in units where P = I."""
    tasks, k = r.shape[1:]
    if tasks < k:  # only rr' matters
        r = np.linalg.qr(r.mT).R.mT
    lost = r.mT @ (sensitivity[:, :, None] * r)
    shares, axes = np.linalg.eigh(lost)
    r = r @ axes
    pull = np.einsum("itk,it->ik", r, alpha) / np.maximum(1 - shares, _LEAST_REMAINING)
    return -np.einsum("itk,ik->it", r, pull)
