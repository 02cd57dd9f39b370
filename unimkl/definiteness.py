"""Proving that the kernels are positive semidefinite, as far as a certificate needs it.

Let J(θ) be the optimum with the one kernel K_θ. The dual value bounds J from below at every
admissible θ, whatever the kernels are. The primal value bounds J(θ) from above if K_θ ⪰ 0. So one
Cholesky factorisation, of the learnt K_θ, completes the proof that θ minimises J. A norm that is
not such a minimum over θ needs every kernel to be factorised.
"""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import cast

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks import Bank, Products
from unimkl.banks.evidence import double_rounding, has_cholesky, indefinite
from unimkl.problem import Problem
from unimkl.runtime import in_time, seconds_left

_BLOCK = 4000  # rows that are factorised whatever the cache: the solver's own blocks are as large
_TIMED_BLOCK = 1000  # and under a time limit
_MOST_ROWS = 10_000  # beyond this, a factorisation would take longer than most solves
SLOW_FLOPS = 1e10  # a second, on a slow machine; it says whether a factorisation fits a time limit
_GRACE = 0.3  # seconds that it may take even when the limit has been reached
# An eigenvalue of −δ that rounding explains does no harm while δ‖α‖² is below this share of the
# objective. It then moves the model about as much as a gap of the default `tol` does.
_HARMLESS = 0.02


class Definiteness(StrEnum):
    """What is known of the premise of a certificate, that the kernels are positive semidefinite."""

    PROVED = "proved"  #: They are built in, or were factorised, to the precision of their entries.
    REPAIRED = "repaired"  #: Proved, for rounded kernels from which the noise was removed.
    ASSUMED = "assumed"  #: They are too large to factorise whole, and passed in blocks.
    VIOLATED = "violated"  #: Their rounding is too coarse for this problem, and was not repaired.


def needs_matrix(problem: Problem, theta: Array) -> bool:
    """Whether `establish` will factorise the whole of K_theta."""
    bank = problem.bank
    untested = np.isinf(_proved(bank)[theta != 0]).any()
    return bool(untested and problem.norm.has_weight_set(bank.M) and _fits(bank))


def establish(
    problem: Problem, products: Products, theta: Array, size: float, matrix: Array | None = None
) -> Definiteness:
    """Test what is still in doubt. Raises ValueError, naming it, if a kernel is indefinite.

    `size` is that of the objective. `matrix` is K_theta if it is at hand; it is spent.
    """
    bank = problem.bank
    theta = np.abs(theta)
    harmless = _HARMLESS * size / products.squared if products.squared else np.inf
    if not problem.norm.has_weight_set(bank.M):
        check_each(bank, products)
    proved = _proved(bank)
    sound = Definiteness.REPAIRED if bank.ranges else Definiteness.PROVED
    if theta[theta > 0] @ proved[theta > 0] <= min(harmless, np.finfo(float).max):
        return sound

    shift = min(float(theta @ bank.evidence.excused), harmless) + _floor(bank, theta)
    blocks = [np.arange(bank.n)] if matrix is not None else list(_blocks(bank, products))
    for rows in in_time(blocks):
        if not has_cholesky(bank.matrix(theta, rows) if matrix is None else matrix, shift):
            for m in in_time(np.flatnonzero(np.isinf(proved) & (theta > 0)).tolist()):
                _check_kernel(bank, m, products)
            return Definiteness.VIOLATED
    return sound if len(blocks[0]) == bank.n else Definiteness.ASSUMED


def check_each(bank: Bank, products: Products) -> None:
    """Factorise every kernel that is in doubt, once for all the problems on this bank."""
    for m in in_time(np.flatnonzero(np.isinf(_proved(bank))).tolist()):
        _check_kernel(bank, m, products)
    if _fits(bank):
        bank.memo["proved"] = np.minimum(bank.evidence.proved, bank.evidence.excused)


def check_forms(products: Products) -> None:
    """Refuse a kernel as soon as a solver runs along a direction in which it is negative."""
    if products.forms.min() >= 0:
        return
    bank = products.bank
    allowed = (bank.evidence.excused + double_rounding(bank.n, bank.peaks)) * products.squared
    for m in np.flatnonzero(products.forms + products.noise < -allowed).tolist():
        least = products.forms[m] / products.squared / bank.scale[m]
        raise indefinite(bank.names[m], bank.block(m, np.arange(1)) / bank.scale[m], least)


def _proved(bank: Bank) -> Array:
    return cast(Array, bank.memo.get("proved", bank.evidence.proved))


def _check_kernel(bank: Bank, m: int, products: Products) -> None:
    if ("definite", m) in bank.memo:
        return
    alone = np.eye(1, bank.M, m)[0]
    for rows in in_time(_blocks(bank, products)):
        block = bank.upper(alone) if len(rows) == bank.n else bank.block(m, rows)
        if not has_cholesky(block, bank.evidence.excused[m] + _floor(bank, alone)):
            raise indefinite(bank.names[m], bank.block(m, rows) / bank.scale[m])
    if _fits(bank):
        bank.memo["definite", m] = True


def _floor(bank: Bank, theta: Array) -> float:
    """How far our own arithmetic can move an eigenvalue of K_theta."""
    return float(double_rounding(bank.n, theta @ bank.peaks) + bank.n * theta @ bank.entry_errors)


def _fits(bank: Bank) -> bool:
    """Whether there is memory and time to factorise a whole kernel."""
    n = bank.n
    timely = n**3 / 3 / SLOW_FLOPS <= max(seconds_left(), _GRACE)
    return timely and (n <= _BLOCK or (n <= _MOST_ROWS and 8 * n**2 <= bank.budget))


def _blocks(bank: Bank, products: Products) -> Iterator[Indices]:
    """All the examples, in as few blocks as can be factorised.

    Alike examples are kept together, since that is where thresholds and warping distances fail.
    """
    if _fits(bank):
        yield np.arange(bank.n)
        return
    order = np.argsort(products.combined(np.ones(bank.M))[0])
    most = _BLOCK if seconds_left() == np.inf else _TIMED_BLOCK
    yield from map(np.sort, np.array_split(order, max(math.ceil(bank.n / most), 2)))
