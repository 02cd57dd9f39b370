"""A kernel bank: all that a solver knows of the kernels."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import Array, Indices
from unimkl.banks.combined import Cached, Combined, Dense, Sum
from unimkl.banks.digits import DOUBLE, SINGLE
from unimkl.banks.evidence import Evidence
from unimkl.banks.part import CHEAP, Factor, Part
from unimkl.labels import Labels

_SMALL = 1200  # up to this many examples, forming K_theta whole beats computing rows on demand


@dataclass(frozen=True, eq=False)
class Bank:
    """M kernels on n examples. Immutable, so problems and threads can share one.

    Part k holds the kernels numbered `members[k]`. Kernel m is `scale[m]` times its part's.
    Adding two banks lists their kernels side by side.

    Attributes:
        raw_evidence: What is known of the unscaled kernels' definiteness.
        labels: The examples' labels, if the kernels came as labelled data frames.
        ranges: For each kernel that was repaired, an orthonormal basis of what is left of it.
    """

    parts: Sequence[Part]
    members: Sequence[Indices] = field(repr=False)
    names: Sequence[str] = field(repr=False)
    scale: Array = field(repr=False)
    raw_evidence: Evidence | None = field(default=None, repr=False)
    labels: Labels = field(default=None, repr=False)
    ranges: Mapping[int, Array] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.scale.flags.writeable = False

    @property
    def n(self) -> int:
        return self.parts[0].n

    @property
    def M(self) -> int:
        return len(self.scale)

    @property
    def cost(self) -> float:
        return sum(part.cost for part in self.parts)

    @cached_property
    def traces(self) -> Array:
        return self.weighted_traces(np.ones(self.n))

    @cached_property
    def sizes(self) -> Array:
        """Each kernel's mean diagonal entry."""
        return np.abs(self.traces) / self.n

    @cached_property
    def peaks(self) -> Array:
        """Each kernel's largest diagonal entry, or a bound on it."""
        return self.collect([part.peaks for part in self.parts])

    @cached_property
    def entry_errors(self) -> Array:
        """The typical error of each kernel's entries."""
        return self.collect([part.peaks * part.precision for part in self.parts])

    @cached_property
    def evidence(self) -> Evidence:
        if self.raw_evidence is None:
            return Evidence(np.full(self.M, np.inf), self.n * SINGLE * self.peaks, np.zeros(self.M))
        return self.raw_evidence.scaled(self.scale)

    @cached_property
    def memo(self) -> dict[Hashable, Any]:
        """The factorisations that problems on this bank have paid for already."""
        return {}

    @cached_property
    def _order(self) -> Indices:
        """Each kernel's place among the parts' kernels, listed part after part."""
        return np.concatenate(self.members).argsort()

    def weighted_traces(self, weight: Array) -> Array:
        return self.collect([part.traces(weight) for part in self.parts])

    def diagonal(self, theta: Array) -> Array:
        """The diagonal of K_theta."""
        shares = zip(self.parts, self.distribute(theta), strict=True)
        return reduce(np.add, (part.diagonal(share) for part, share in shares))

    def block(self, m: int, index: Indices) -> Array:
        """K_m among the examples `index`, in float64."""
        for part, members in zip(self.parts, self.members, strict=True):
            for position in np.flatnonzero(members == m):
                return self.scale[m] * part.block(int(position), np.asarray(index, dtype=np.intp))
        raise IndexError(f"There is no kernel {m} among {self.M}.")

    def gram(self, m: int) -> Array:
        return self.block(m, np.arange(self.n))

    def combine(self, theta: Array) -> Combined:
        """K_theta."""
        shares = zip(self.parts, self.distribute(theta), strict=True)
        return self._total(
            [part.combine(share) for part, share in shares if np.count_nonzero(share)]
        )

    def products(self, alpha: Array, previous: "Products | None" = None) -> "Products":
        """Every K_m alpha_t. Products at a nearby alpha spare reading the unchanged rows."""
        change = self._change(alpha, previous)
        factors = [part.products(change if part.incremental else alpha) for part in self.parts]
        return self._assemble(alpha, factors, None if change is alpha else previous)

    def precise_products(self, alpha: Array) -> "Products":
        return Products(self, alpha.copy(), [part.precise_products(alpha) for part in self.parts])

    def sweep(
        self, alpha: Array, theta: Array, previous: "Products | None" = None
    ) -> "tuple[Products, Combined]":
        """`products` and `combine`, from one read of the kernels where possible."""
        change = self._change(alpha, previous)
        shares = zip(self.parts, self.distribute(theta), strict=True)
        pairs = [part.sweep(change if part.incremental else alpha, w) for part, w in shares]
        factors, terms = map(list, zip(*pairs, strict=True))
        products = self._assemble(alpha, factors, None if change is alpha else previous)
        return products, self._total(terms)

    def triangle(self, alpha: Array, theta: Array) -> "tuple[Products, Array]":
        """`products`, and a new matrix that holds K_theta on and above its diagonal."""
        shares = zip(self.parts, self.distribute(theta), strict=True)
        factors, total = [], None
        for part, share in shares:
            factor, matrix = part.triangle(alpha, share)
            factors.append(factor)
            total = matrix if total is None else _add_triangle(total, matrix)
        assert total is not None
        return Products(self, alpha.copy(), factors), total

    def matrix(self, theta: Array, index: Indices) -> Array:
        """A new matrix of K_theta among the examples `index`, which ascend."""
        shares = zip(self.parts, self.distribute(theta), strict=True)
        return reduce(iadd, (part.matrix(share, index) for part, share in shares))

    def collect(self, pieces: Sequence[Array]) -> Array:
        """Turn each part's per-kernel rows into the bank's: in order, and scaled."""
        rows = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return (rows.take(self._order, axis=0).T * self.scale).T.astype(float, copy=False)

    def distribute(self, theta: Array) -> list[Array]:
        """The weights that theta puts on each part's unscaled kernels."""
        return list(map((theta * self.scale).take, self.members))

    def rescaled(self, factors: Array) -> "Bank":
        return replace(self, scale=self.scale * factors)

    def __add__(self, other: "Bank") -> "Bank":
        if other.n != self.n:
            raise ValueError(f"Cannot join kernels on {self.n} and on {other.n} examples.")
        if self.labels and other.labels and self.labels != other.labels:
            raise ValueError(
                "Cannot join banks whose examples' labels differ or are in another order. Put the "
                "labelled matrices in one stored_bank, which matches them."
            )
        both = (bank.evidence.scaled(1 / bank.scale) for bank in (self, other))
        moved = {m + self.M: basis for m, basis in (other.ranges or {}).items()}
        return Bank(
            [*self.parts, *other.parts],
            [*self.members, *(members + self.M for members in other.members)],
            [*self.names, *other.names],
            np.concatenate([self.scale, other.scale]),
            Evidence(*map(np.concatenate, zip(*both, strict=True))),
            self.labels or other.labels,
            {**(self.ranges or {}), **moved},
        )

    def _change(self, alpha: Array, previous: "Products | None") -> Array:
        """The difference from the previous alpha, if that is better to multiply than alpha."""
        if previous is None or self.cost < CHEAP:
            return alpha
        change = alpha - previous.alpha
        fewer = np.count_nonzero(change) < 0.95 * np.count_nonzero(alpha)
        # Updating after a large change would keep the rounding errors of the larger vector.
        return change if fewer and np.abs(change).max() <= 2 * np.abs(alpha).max() else alpha

    def _assemble(self, alpha: Array, factors: list[Factor], base: "Products | None") -> "Products":
        for k, part in enumerate(self.parts):
            if base is not None and part.incremental:
                factors[k].right += base.factors[k].right
        return Products(self, alpha.copy(), factors, fresh=base is None)

    def _total(self, terms: list[Combined]) -> Combined:
        total = terms[0] if len(terms) == 1 else Sum(terms, self.n)
        if self.n <= _SMALL and not isinstance(total, Dense | Cached):
            return Dense(total.block(np.arange(self.n)))
        return total


def _add_triangle(total: Array, matrix: Array) -> Array:
    with np.errstate(all="ignore"):  # below the diagonal, both hold whatever was in memory
        return np.add(total, matrix, out=total)


class Products:
    """The vectors K_m alpha_t for every kernel m and task t.

    Attributes:
        forms: s_m, the sum over tasks of alpha_t' K_m alpha_t.
        squared: alpha' alpha.
        dtype: That of `combined`: wider than float64 if all the factors are.
        fresh: Whether they were computed from alpha itself, and not by updating earlier ones.
    """

    def __init__(
        self, bank: Bank, alpha: Array, factors: Sequence[Factor], fresh: bool = True
    ) -> None:
        self.bank, self.alpha, self.factors, self.fresh = bank, alpha, factors, fresh
        self.compensated = all(factor.compensated for factor in factors)
        self.dtype = min([factor.right.dtype for factor in factors])
        self.forms, self.squared = self.against(alpha), float(np.vdot(alpha, alpha))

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
            sums = self.bank.collect(largest) + DOUBLE * sums
        return self.bank.entry_errors * self.squared**0.5 + roundoff * sums

    @cached_property
    def noise(self) -> Array:
        """The error to expect in each of `forms`."""
        return self.errors * self.squared**0.5

    def estimate_forms(self, alpha: Array, theta: Array, outputs: ArrayLike) -> Array:
        """The forms at a nearby alpha, right to first order, given its K_theta alpha.

        The second-order terms are known only in their sum over theta, and from below by
        Cauchy-Schwarz. What remains is shared out in proportion.
        """
        change, s = alpha - self.alpha, np.maximum(self.forms, 0) + 1e-300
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
        terms = map(Factor.combined, self.factors, shares)
        return reduce(np.add, terms).astype(self.dtype, copy=False)

    def basis(self, task: int, index: Indices) -> Array:
        """An array B such that row m of `lift(task, B)` is (K_m alpha_task)[index]."""
        return np.concatenate(
            [f.right[task].take(index, axis=1) for f in self.factors], dtype=float
        )

    def lift(self, task: int, x: Array) -> Array:
        pieces = []
        for factor in self.factors:
            height = factor.right.shape[1]
            pieces.append(factor.lift(task, x[:height]))
            x = x[height:]
        return self.bank.collect(pieces)
