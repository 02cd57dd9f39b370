"""A kernel bank: all that a solver knows of the kernels."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from unimkl.arrays import Array, Indices
from unimkl.banks.digits import SINGLE
from unimkl.banks.evidence import Evidence
from unimkl.banks.names import Selected
from unimkl.banks.operators import Dense, Operator, Sum
from unimkl.banks.outer import MANY_TASKS, Outer
from unimkl.banks.part import CHEAP, Factor, Part
from unimkl.banks.products import Products
from unimkl.labels import Labels

_SMALL = 1200  # up to this many examples, forming K_theta whole beats computing rows on demand
_MOST_CHANGED = 0.95  # of the support; if less has changed, the products are updated
_LARGE_CHANGE = 2  # times alpha; updating after it would keep the rounding errors of the old alpha


@dataclass(frozen=True, eq=False)
class Bank:
    """M kernels on n examples. It is immutable, so problems and threads can share one.

    Build one with `kernel_bank` or `stored_bank`. Adding two banks lists their kernels side by
    side. In the methods, `theta` holds the M kernel weights, K_theta is Σ_m theta_m K_m, and
    `alpha` has a row of n dual coefficients for each task.

    Attributes:
        parts: The unscaled kernels, in sets that are each held in one way, such as stored matrices
            or explicit features.
        members: For each part, the numbers that its kernels have in the bank.
        names: The name of each kernel.
        scale: The factor by which normalisation multiplies each kernel, of shape (M,).
        raw_evidence: What is known of the unscaled kernels' definiteness, or None if nothing is.
        labels: The examples' labels, if the kernels came as labelled data frames.
        ranges: By the number of each kernel that was repaired, an orthonormal basis of the range of
            the repaired matrix.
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
        """The number of examples."""
        return self.parts[0].n

    @property
    def M(self) -> int:
        """The number of kernels."""
        return len(self.scale)

    @property
    def cost(self) -> float:
        """Roughly the time of one `products`, in stored entries read."""
        return sum(part.cost for part in self.parts)

    @property
    def height(self) -> int:
        """How many vectors of length n the products of one task take."""
        return sum(part.height for part in self.parts)

    @property
    def budget(self) -> float:
        """The bytes that K_theta may take."""
        return max(part.budget for part in self.parts)

    @property
    def fused(self) -> bool:
        """Whether `sweep` costs hardly more than one of its two results."""
        return 2 * sum(part.cost for part in self.parts if part.fused) > self.cost

    @property
    def can_compensate(self) -> bool:
        """Whether `precise_products` are any better than `products`."""
        return all(part.can_compensate for part in self.parts)

    @cached_property
    def traces(self) -> Array:
        """Each kernel's trace."""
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
    def errors(self) -> Array:
        """The share of each kernel's trace that a low rank has lost."""
        pairs = zip(self.parts, self.members, strict=True)
        errors = [np.zeros(len(own)) + part.errors for part, own in pairs]
        return np.concatenate(errors)[self._order]

    @cached_property
    def evidence(self) -> Evidence:
        """What is known of the kernels' definiteness."""
        if self.raw_evidence is None:
            return Evidence(np.full(self.M, np.inf), self.n * SINGLE * self.peaks, np.zeros(self.M))
        return self.raw_evidence.scaled(self.scale)

    @cached_property
    def memo(self) -> dict[Hashable, object]:
        """The factorisations that problems on this bank have paid for already."""
        return {}

    @cached_property
    def _order(self) -> Indices:
        """Each kernel's place among the parts' kernels, listed part after part."""
        return np.concatenate(self.members).argsort()

    def weighted_traces(self, weight: Array) -> Array:
        """The sum of each kernel's diagonal, with a weight for each example."""
        return self.collect([part.traces(weight) for part in self.parts])

    def variances(self, weight: Array) -> Array:
        """Each kernel's variance in feature space, for weights that sum to 1."""
        return self.collect([part.variances(weight) for part in self.parts])

    def block(self, m: int, index: Indices) -> Array:
        """K_m among the examples `index`, in float64."""
        for part, members in zip(self.parts, self.members, strict=True):
            if len(places := np.flatnonzero(members == m)):
                return self.scale[m] * part.block(int(places[0]), np.asarray(index, dtype=np.intp))
        raise IndexError(f"There is no kernel {m} among {self.M}.")

    def gram(self, m: int) -> Array:
        """The whole n × n matrix K_m, in float64."""
        return self.block(m, np.arange(self.n))

    def combine(self, theta: Array) -> Operator:
        """K_theta, as an operator."""
        shares = zip(self.parts, self.distribute(theta), strict=True)
        return self._total(
            [part.combine(share) for part, share in shares if np.count_nonzero(share)]
        )

    def products(self, alpha: Array, previous: Products | None = None) -> Products:
        """Every K_m alpha_t. Products at a nearby alpha spare reading the unchanged rows."""
        if len(alpha) >= MANY_TASKS:
            return self._of_many(alpha.copy())
        change = self._change(alpha, previous)
        factors = [part.products(change if part.incremental else alpha) for part in self.parts]
        return self._assemble(alpha, factors, None if change is alpha else previous)

    def precise_products(self, alpha: Array) -> Products:
        """`products`, in twice the precision in those parts that can give it."""
        return Products(self, alpha.copy(), [part.precise_products(alpha) for part in self.parts])

    def sweep(
        self, alpha: Array, theta: Array, previous: Products | None = None
    ) -> tuple[Products, Operator]:
        """`products` and `combine`, from one read of the kernels where possible."""
        if len(alpha) >= MANY_TASKS:
            return self.products(alpha), self.combine(theta)
        change = self._change(alpha, previous)
        shares = zip(self.parts, self.distribute(theta), strict=True)
        pairs = [part.sweep(change if part.incremental else alpha, w) for part, w in shares]
        factors, terms = map(list, zip(*pairs, strict=True))
        products = self._assemble(alpha, factors, None if change is alpha else previous)
        return products, self._total(terms)

    def triangle(self, alpha: Array, theta: Array) -> tuple[Products, Array]:
        """`products`, and a new matrix that holds K_theta on and above its diagonal."""
        if len(alpha) >= MANY_TASKS:
            return self.products(alpha), self.upper(theta)
        shares = zip(self.parts, self.distribute(theta), strict=True)
        pairs = (part.triangle(alpha, share) for part, share in shares)
        first, total = next(pairs)
        factors = [first]
        for factor, matrix in pairs:
            factors.append(factor)
            with np.errstate(all="ignore"):  # below the diagonal is whatever was in memory
                total += matrix
        return Products(self, alpha.copy(), factors), total

    @np.errstate(all="ignore")  # below the diagonal is whatever was in memory
    def upper(self, theta: Array) -> Array:
        """A new matrix that holds K_theta on and above its diagonal."""
        shares = zip(self.parts, self.distribute(theta), strict=True)
        return reduce(iadd, (part.upper(share) for part, share in shares))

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
        """The same bank with each kernel multiplied by its factor."""
        return replace(self, scale=self.scale * factors)

    def restricted(self, kept: Indices) -> "Bank":
        """The kernels with these numbers, in this order."""
        chosen = np.zeros(self.M, dtype=bool)
        chosen[kept] = True
        numbers = np.zeros(self.M, dtype=np.intp)
        numbers[kept] = np.arange(len(kept))
        parts, members = [], []
        for part, own in zip(self.parts, self.members, strict=True):
            if len(places := np.flatnonzero(chosen[own])):
                parts.append(part if len(places) == len(own) else part.restricted(places))
                members.append(numbers[own[places]])
        evidence = Evidence(*(sizes[kept] for sizes in self.evidence.scaled(1 / self.scale)))
        ranges = {int(numbers[m]): basis for m, basis in (self.ranges or {}).items() if chosen[m]}
        names = Selected(self.names, kept)
        return Bank(parts, members, names, self.scale[kept], evidence, self.labels, ranges)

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

    def _of_many(self, alpha: Array) -> Products:
        factors = [
            Outer(alpha, part=part, M=len(own)) if part.has_rows else part.products(alpha)
            for part, own in zip(self.parts, self.members, strict=True)
        ]
        return Products(self, alpha, factors)

    def _change(self, alpha: Array, previous: Products | None) -> Array:
        """The difference from the previous alpha, if that is better to multiply than alpha."""
        if previous is None or self.cost < CHEAP:
            return alpha
        change = alpha - previous.alpha
        fewer = np.count_nonzero(change) < _MOST_CHANGED * np.count_nonzero(alpha)
        if fewer and np.abs(change).max() <= _LARGE_CHANGE * np.abs(alpha).max():
            return change
        return alpha

    def _assemble(self, alpha: Array, factors: list[Factor], base: Products | None) -> Products:
        for k, part in enumerate(self.parts):
            if base is not None and part.incremental:
                factors[k].right[:] += base.factors[k].right
        return Products(self, alpha.copy(), factors, fresh=base is None)

    def _total(self, terms: list[Operator]) -> Operator:
        total = terms[0] if len(terms) == 1 else Sum(terms, self.n)
        if self.n <= _SMALL and not total.holds_rows:
            return Dense(total.block(np.arange(self.n)))
        return total
