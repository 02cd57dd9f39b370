"""Assertions for your own tests: of a solver's answer, of a conjugate, and of a dual norm.

Each raises an `AssertionError` that says which condition broke and by how much, so any test
runner can use them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arguments import instance
from unimkl.arrays import EPSILON, TINY, Array
from unimkl.certificate import Certificate, checked_beta, checked_model, confirm
from unimkl.definiteness import Definiteness
from unimkl.fits import Separable
from unimkl.fits.base import KnownDomain
from unimkl.losses import Loss
from unimkl.losses import checks as loss_checks
from unimkl.norms import Norm
from unimkl.norms import checks as norm_checks
from unimkl.problem import Problem
from unimkl.testing import mistakes, weights
from unimkl.testing.plain import plain_certificate

_DENSE_ROWS = 2000  # up to which the eigenvalues take a second
_DENSE_ENTRIES = 1e8  # of all the Gram matrices, which then take 0.8 GB
_ROUNDING_SHARE = 0.01  # of tol: more rounding could sway the plain certificate's verdict
_FEASIBLE = 1e-6  # the relative violation from which a constraint is reported


def assert_optimal(
    problem: Problem,
    alpha: ArrayLike,
    theta: ArrayLike,
    intercept: ArrayLike = 0.0,
    tol: float = 1e-4,
    *,
    covariate_coef: ArrayLike | None = None,
) -> Certificate:
    """Assert that f = Σ_m theta_m K_m alpha + intercept is optimal to within `tol`.

    The judge is `plain_certificate`, or `certify` where the plain one cannot decide.

    Args:
        problem: The problem that the candidate is meant to solve.
        alpha: The dual variables, of shape `problem.shape`. They are signed, so for an SVM they
            include the labels.
        theta: The kernel weights, one for each kernel.
        intercept: The intercept, as one number or as one for each task.
        tol: The largest relative duality gap that passes. As in `solve`, the weights must suit
            alpha to the same tolerance.
        covariate_coef: The coefficients of the covariates, shaped as in a `Solution`. Give them
            if, and only if, the problem has covariates.

    Returns:
        The certificate of a candidate that passes.

    Raises:
        AssertionError: If the candidate is malformed or not optimal. The message says which
            condition it breaks, and by how much.
    """
    __tracebackhide__ = True
    with as_assertion():
        problem = present(problem)
        found = _judged(problem, alpha, theta, intercept, covariate_coef, tol)
    if found.error <= tol:
        return found
    if found.definiteness == Definiteness.VIOLATED:
        raise AssertionError("Not certified: the kernels are too coarsely rounded for this C.")
    if found.gap <= tol:
        raise AssertionError(
            f"Not optimal: theta does not suit alpha under {problem.norm}. The slack between the "
            f"primal and dual regularisers is {2 * found.weight_gap:.3g}, above tol={tol:g}. The "
            f"duality gap is only {found.gap:.3g}, but at small C it says little about the weights."
        )
    lines = [
        f"Not optimal: the relative duality gap is {found.gap:.3g}, above tol={tol:g} "
        f"(primal {found.primal:.9g}, dual {found.dual:.9g})."
    ]
    by_task = problem.by_task(alpha)
    theta = np.asarray(theta, dtype=float)
    lines += _violations(problem, by_task, theta, min(tol, _FEASIBLE))
    if np.isfinite(found.dual):
        beta = checked_beta(problem, intercept, covariate_coef)
        lines += _slacks(problem, by_task, theta, beta, found, tol)
    for mended in mistakes.mendings(problem, np.asarray(alpha, dtype=float), intercept):
        judged = _judged(mended.problem, mended.alpha, theta, mended.intercept, covariate_coef, tol)
        if judged.error <= tol:
            lines.append(f"Cause: {mended.mistake}. With that mended, the candidate passes.")
            break
    raise AssertionError("\n  ".join(lines))


def assert_conjugate_pair(loss: Loss, y: ArrayLike | None = None) -> None:
    """Assert that the loss is convex, and that its `domain` and `conjugate` are right.

    The judge is a numerical search for sup_t zt − l(t, y).

    Args:
        loss: A loss of one prediction.
        y: The targets at which to test it. By default they are a few typical ones.

    Raises:
        AssertionError: If the loss is not convex, or its formulas disagree with the search.
    """
    __tracebackhide__ = True
    instance("loss", loss, Loss, "Hinge()")
    typical = {"labels": [-1, 1], "real": [-1.5, 0.25, 2], "none": [1]}[loss.targets]
    if y is None:
        y = np.multiply.outer(np.array(typical), np.ones(loss.target_shape))
    targets = np.array(y, dtype=float).reshape(-1, *loss.target_shape)
    with as_assertion():
        loss_checks.closed_forms(loss, targets)


def assert_dual_pair(norm: Norm, M: int = 4) -> None:
    """Assert that this is an absolute norm, and that its `dual` is right.

    A norm is absolute if it depends only on the sizes of the entries. The judge of its dual is a
    cone program for the largest u'v on the norm's unit ball.

    Args:
        norm: A norm on the lengths ‖w_m‖ of the kernels' blocks.
        M: The number of kernels for which to test it.

    Raises:
        AssertionError: If it is not an absolute norm, or its dual disagrees with the program.
    """
    __tracebackhide__ = True
    from unimkl.norms.conic import Programs

    instance("norm", norm, Norm, "LpWeights(2) (a set or a penalty has no dual norm)").check(M)
    with as_assertion():
        norm_checks.absolute_norm(norm, M)
        norm_checks.dual_pair(Programs(norm, M).dual, norm.dual, M)


def _judged(
    problem: Problem,
    alpha: ArrayLike,
    theta: ArrayLike,
    b: ArrayLike,
    coef: ArrayLike | None,
    tol: float,
) -> Certificate:
    """The plain certificate, unless the problem is too large for it or rounding could sway it."""
    alpha, theta, beta = checked_model(problem, alpha, theta, b, coef)
    bank = problem.bank
    if bank.n <= _DENSE_ROWS and bank.M * bank.n**2 <= _DENSE_ENTRIES:
        grams = [bank.gram(m) for m in range(bank.M)]
        plain = plain_certificate(problem, grams, alpha.T, theta, b, coef)
        errors = bank.entry_errors + EPSILON * bank.peaks
        mass = np.abs(alpha).sum()
        magnification = np.abs(theta) * np.maximum(np.abs(theta), 1)
        rounding = magnification @ errors * mass * max(mass, problem.costs.sum())
        length = sum(
            weight * np.vdot(alpha @ K, alpha) for weight, K in zip(theta, grams, strict=True)
        )
        sound = plain.definiteness == Definiteness.PROVED and not plain.infeasibility
        if sound and rounding < _ROUNDING_SHARE * tol * length and not problem.fit.total:
            return plain
    return confirm(problem, alpha, theta, beta)


def present(problem: Problem) -> Problem:
    """The problem with its formulas as they now are. Raises ValueError if it is something else."""
    return instance(
        "problem", problem, Problem, "Problem(K, y), or a reference's .problem"
    ).current()


@contextmanager
def as_assertion() -> Iterator[None]:
    """A candidate that the package refuses has failed the test."""
    try:
        yield
    except ValueError as error:
        raise AssertionError(str(error)) from None


def _violations(problem: Problem, alpha: Array, theta: Array, tol: float) -> Iterator[str]:
    """The constraints that a (T, n) alpha and theta break."""
    small = tol * np.abs(alpha).sum()
    fit = problem.fit
    if isinstance(fit, KnownDomain) and fit.distance(alpha) > small:
        yield _outside(problem, fit, alpha)
    excess = fit.imbalance(alpha)
    if np.abs(excess[:, 0]).sum() > small:
        worst = excess[np.abs(excess[:, 0]).argmax(), 0] + fit.total
        yield f"Sum: alpha adds up to {worst:.6g}, and should to {fit.total:g}."
    if np.abs(excess[:, 1:]).sum() > small:
        yield "Covariates: alpha is not orthogonal to them."
    if theta.min() < 0:
        yield f"Signs: theta[{theta.argmin()}] = {theta.min():.6g} is negative."
    yield from weights.violations(problem.norm, theta, tol)


def _outside(problem: Problem, fit: KnownDomain, alpha: Array) -> str:
    if not isinstance(fit, Separable):
        return f"Bounds: -alpha is {fit.distance(alpha):.3g} outside the domain of the conjugate."
    outside = np.abs(alpha - np.clip(alpha, fit.lower, fit.upper))
    at = np.unravel_index(outside.argmax(), alpha.shape)
    return (
        f"Bounds: alpha[{_index(problem, at)}] = {alpha[at]:.6g} is {outside[at]:.3g} outside "
        f"[{fit.lower[at] + 0:.6g}, {fit.upper[at] + 0:.6g}], the worst of "
        f"{np.count_nonzero(outside)}."
    )


def _slacks(
    problem: Problem, alpha: Array, theta: Array, beta: Array, found: Certificate, tol: float
) -> Iterator[str]:
    """The gap is the sum of two Fenchel–Young slacks: the loss's and the norm's."""
    heights = np.abs(np.subtract([found.primal, found.dual], problem.baseline))
    size = max(*heights, TINY)
    products = problem.bank.products(alpha)
    u = np.sqrt(np.maximum(products.forms, 0))
    if (share := problem.norm.slack(np.abs(theta), u) / size) > tol / 2:
        yield (
            f"Weights: theta does not suit alpha under {problem.norm}, which costs {share:.3g}. "
            + weights.mismatch(problem.norm, np.abs(theta), u)
        )
    f = products.combined(theta) + problem.fit.unpenalised.offset(beta)
    feasible, gain, _ = problem.fit.dual_point(alpha, f)
    slack = (problem.fit.risk(f, None).value - gain.value + np.vdot(feasible, f)) / size
    if abs(slack) > tol / 2:
        yield (
            f"Loss: alpha is not -cost times the loss's slope at f, which costs {slack:.3g}."
            + _worst_example(problem, alpha, f, size)
        )
    if found.dual - found.primal > tol * size:
        yield "The dual exceeds the primal: a conjugate or dual norm is wrong, or a kernel not PSD."


def _worst_example(problem: Problem, alpha: Array, f: Array, size: float) -> str:
    fit = problem.fit
    if not isinstance(fit, Separable):
        return ""
    used = fit.costs > 0
    t, y, z = f[used], fit.targets[used], fit.slopes(alpha)[used]
    slack = np.zeros(alpha.shape)
    slack[used] = fit.costs[used] * (fit.loss(t, y) + fit.loss.conjugate(z, y) - z * t) / size
    at = np.unravel_index(np.abs(slack).argmax(), slack.shape)
    target = ", ".join(f"{entry:.6g}" for entry in np.ravel(fit.targets[at]))
    return (
        f" Example {_index(problem, at)} costs most, {slack[at]:.3g}: alpha = {alpha[at]:.6g}, "
        f"f = {f[at]:.6g}, y = {target}, and its cost is {fit.costs[at]:.6g}."
    )


def _index(problem: Problem, at: tuple[np.intp, ...]) -> str:
    return f"{at[1]}" if len(problem.shape) == 1 else f"{at[1]}, {at[0]}"
