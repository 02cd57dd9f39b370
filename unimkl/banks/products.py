"""The products K_m alpha, from which the forms, the model's outputs and their errors follow."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import EPSILON, TINY, Array, Indices
from unimkl.banks.part import Factor

if TYPE_CHECKING:
    from unimkl.banks.bank import Bank


class Products:
    """The vectors K_m alpha_t for every kernel m and task t, as `Bank.products` returns them.

    Args:
        bank: The kernels.
        alpha: The dual coefficients, of shape (tasks, n).
        factors: The products that each part of the bank computed.
        fresh: Whether they were computed from alpha itself, and not by updating earlier ones.

    Attributes:
        forms: For each kernel, s_m: the sum over tasks of alpha_t' K_m alpha_t.
        squared: The sum of the squares of alpha.
        dtype: That of `combined`, which is wider than float64 if that of every factor is.
        compensated: Whether they were computed in twice the precision.
    """

    def __init__(
        self, bank: "Bank", alpha: Array, factors: Sequence[Factor], fresh: bool = True
    ) -> None:
        self.bank = bank
        self.alpha = alpha
        self.factors = factors
        self.fresh = fresh
        self.compensated = all(factor.compensated for factor in factors)
        self.dtype = min([factor.right.dtype for factor in factors])
        self.forms = bank.collect([factor.forms(alpha) for factor in factors])
        self.squared = float(np.vdot(alpha, alpha))

    @cached_property
    def errors(self) -> Array:
        """The error to expect in an entry of each K_m alpha_t.

        The errors of the kernel's own entries add up like independent ones. Those of the sum grow
        with its partial sums, which can be as large as ‖alpha‖₁.
        """
        roundoff = float(np.finfo(self.dtype).eps) / 2
        sums = self.bank.peaks * np.abs(self.alpha).sum(axis=1).max()
        if self.compensated:
            largest = [np.abs(factor.right).max(axis=(0, 2)) for factor in self.factors]
            sums = self.bank.collect(largest) + EPSILON * sums
        return self.bank.entry_errors * self.squared**0.5 + roundoff * sums

    @cached_property
    def noise(self) -> Array:
        """The error to expect in each of `forms`."""
        return self.errors * self.squared**0.5

    def estimate_forms(self, alpha: Array, theta: Array, outputs: Array) -> Array:
        """The forms at a nearby alpha, right to first order, given its K_theta alpha.

        The second-order terms are known only in their sum over theta, and from below by
        Cauchy-Schwarz. What remains is shared out in proportion.
        """
        change = alpha - self.alpha
        s = np.maximum(self.forms, 0) + TINY / EPSILON
        cross = self.against(change)
        least = cross**2 / (s + self.noise)
        remainder = max(np.vdot(change, outputs) - theta @ (cross + least), 0)
        return np.maximum(s + 2 * cross + least + remainder * (s / (theta @ s)), 0)

    def against(self, x: Array) -> Array:
        """The sum over tasks of x_t' K_m alpha_t."""
        return self.bank.collect([factor.against(x) for factor in self.factors])

    def combined(self, theta: Array) -> Array:
        """K_theta alpha_t for every task."""
        shares = self.bank.distribute(theta.astype(self.dtype, copy=False))
        terms = (f.combined(share) for f, share in zip(self.factors, shares, strict=True))
        return reduce(np.add, terms).astype(self.dtype, copy=False)

    def basis(self, task: int, index: Indices) -> Array:
        """An array B such that row m of `lift(task, B)` is (K_m alpha_task)[index]."""
        return np.concatenate([factor.basis(task, index) for factor in self.factors], dtype=float)

    def lift(self, task: int, x: Array) -> Array:
        """Turn the rows of a `basis`, or of a product with one, into a row for each kernel."""
        pieces = []
        for factor in self.factors:
            pieces.append(factor.lift(task, x[: factor.height]))
            x = x[factor.height :]
        return self.bank.collect(pieces)
