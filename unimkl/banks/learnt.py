"""The learnt kernel on new data."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.banks import table
from unimkl.banks.groups import Group, is_radial
from unimkl.banks.radial import reach
from unimkl.frames import Excerpt, Frame, framed, height
from unimkl.kernels import Kernel, StringKernel, column_sums, spherical, tiles
from unimkl.kernels.column_sums import ColumnSums
from unimkl.kernels.columns import Rows, parse
from unimkl.kernels.exponential import decay
from unimkl.kernels.imputed import MeanImputed
from unimkl.kernels.support import Support, columns_read, unwrapped
from unimkl.runtime import in_parallel

# Prepared support rows are kept between calls unless they would repeat each column more often than
# this. Preparing them anew costs little beside evaluating the kernels.
_MOST_COPIES = 3
# Up to this many new rows, and from this many kernels, `ColumnSums` beats a call for each kernel.
_FEW_ROWS = 16
_MANY_KERNELS = 20
# Distances are held for so many new rows at once, or for as many as give these entries.
_STRIP = 64
_STRIP_ENTRIES = 100_000
_DECAY_COST = 4  # of one exponential, in array entries read


class LearntKernel:
    """The kernel k(x, z) = Σ_m weights[m] k_m(x, z), callable as `k(X, Z)`.

    It holds only the kernels of non-zero weight, and one copy of the support rows.

    Args:
        kernels: The M kernel functions.
        weights: The weight of each kernel as it was given. For a solution on a bank, that is
            `solution.theta * bank.scale`.
        X_support: The training rows on which a model is expanded.
        normalize: The bank's normalisation. With "spherical", each kernel is scaled to a unit
            diagonal. Other values have no effect, since they are part of the weights.
    """

    def __init__(
        self,
        kernels: Sequence[Kernel],
        weights: Array,
        X_support: Data,
        *,
        normalize: str | None = None,
    ) -> None:
        self.weights = np.array(weights, dtype=float)
        self.kernels = active_kernels(kernels, weights, normalize)
        given = isinstance(X_support, Support)
        self.support: Support = X_support if given else Support.of(self.kernels, X_support)

    def __call__(self, X: Data, Z: Data = None) -> Array:
        """Evaluate the kernel between two sets of examples.

        Args:
            X: The examples of the rows.
            Z: The examples of the columns. By default, X.

        Returns:
            The matrix of k(X[i], Z[j]).
        """
        same = Z is None or Z is X
        X, Z = framed(X), framed(Z)
        total = np.zeros(())
        for source in self._sources:
            A = source.read(X)
            B = A if same else source.read(Z)
            for group in source.groups(A):
                if same:
                    total = total + tiles.symmetric(self._summed(group, A), A)
                else:
                    total = total + tiles.rectangular(self._summed(group, A, B), A, B)
        return total

    def against_support(self, X: Data) -> Array:
        """Evaluate the kernel between new examples and the support rows.

        Args:
            X: The new examples.

        Returns:
            The matrix k(X, X_support), of shape (len(X), support rows).
        """
        total = np.zeros((height(X), self.support.count))
        for group, A in self._pairs(framed(X)):
            total += tiles.rectangular(self._summed(group, A, group.A), A, group.A)
        return total

    def expand(self, X: Data, coef: Array) -> Array:
        """Evaluate a model on new examples, in blocks and without its intercept.

        Args:
            X: The new examples.
            coef: The model's coefficients, of shape (tasks, support rows).

        Returns:
            coef @ k(X_support, X), of shape (tasks, len(X)).
        """
        X = framed(X)
        if (terms := self._few_contributions(X, coef)) is not None:
            return terms.sum(axis=0)
        total = np.zeros(())
        for group, A in self._pairs(X):
            if coef.shape[1] == 0:
                term = np.zeros((len(coef), A.shape[0]))
            elif len(group.members) == 1:
                term = group.kernels[0].apply(A, group.A, self.weights[group.members[0]] * coef)
            else:
                term = tiles.product(self._summed(group, group.A, A), A, group.A, coef)
            total = total + term
        return total

    def contributions(self, X: Data, coef: Array) -> Array:
        """Split the result of `expand` by kernel.

        Args:
            X: The new examples.
            coef: The model's coefficients, of shape (tasks, support rows), or (M, tasks, support
                rows) if each kernel has its own.

        Returns:
            Each kernel's weighted term, of shape (M, tasks, len(X)).
        """
        X = framed(X)
        if (terms := self._few_contributions(X, coef)) is not None:
            return terms
        coef = np.broadcast_to(coef, (len(self.weights), *coef.shape[-2:]))
        out = np.zeros((*coef.shape[:2], height(X)))
        for group, A in self._pairs(X):
            if coef.shape[2]:
                terms = _each(group, A, [coef[m] for m in group.members])
                out[group.members] = self.weights[group.members, None, None] * terms
        return out

    def _pairs(self, X: Data) -> Iterator[tuple[Group, Rows]]:
        """Each group of kernels on the support rows, with the rows of X as it prepares them."""
        support = self.support
        excerpt = self._excerpt(X) if isinstance(X, Frame) else None
        last_key: Hashable = None  # kernels with their own landmarks may read alike
        for source, kept in zip(self._sources, self._kept, strict=True):
            own = source.members[0] in support.prepared
            key = source.kernels[0].source() if own else None
            if key is None or key != last_key:
                last_key = key
                A = source.read(X if own or excerpt is None else excerpt)
            for group in kept or source.groups(source.read(support.rows)):
                yield group, A

    def _summed(self, group: Group, *sets: Rows) -> tiles.Block:
        """Blocks of the group's weighted sum, among the given rows."""
        kernel = group.kernels[0]
        weights = self.weights[group.members]
        if len(weights) == 1 or not is_radial(kernel):
            return lambda A, B: weights[0] * kernel.block(A, B)
        widths = table.Table(group.gammas(), reach(kernel, *sets))
        polynomials = widths.combine(weights)
        return lambda A, B: table.evaluate(kernel.distances(A, B), widths.grid, polynomials)

    @cached_property
    def _sources(self) -> list["_Source"]:
        members: dict[Hashable, list[int]] = defaultdict(list)
        for m, kernel in self.kernels.items():
            members[kernel.source(), id(self.support.prepared.get(m))].append(m)
        return [_Source(np.array(own), [self.kernels[m] for m in own]) for own in members.values()]

    @cached_property
    def _kept(self) -> list[list[Group] | None]:
        """For each source, its groups on the prepared support rows, if those are worth keeping."""
        support = self.support
        kept: list[list[Group] | None] = []
        for source in self._sources:
            if (first := source.members[0]) in support.prepared:
                kept.append(source.groups(support.prepared[first]))
            elif self._overlapping and not source.is_slow_to_read:
                kept.append(None)
            else:
                kept.append(source.groups(source.read(support.rows)))
        return kept

    @cached_property
    def _overlapping(self) -> bool:
        """Whether the kernels' prepared rows would hold too many copies of the same columns."""
        rows = self.support.rows
        if rows is None or len(rows.shape) != 2 or len(self._sources) <= _MOST_COPIES:
            return False
        readers = np.zeros(rows.shape[1], dtype=np.intp)
        for source in self._sources:
            if source.members[0] not in self.support.prepared and not source.is_slow_to_read:
                readers[columns_read(source.kernels[0], rows)] += 1
        return bool(readers.sum() > _MOST_COPIES * np.count_nonzero(readers))

    def _excerpt(self, X: Data) -> Excerpt | None:
        """The columns of X that are read, if X is a dense table laid out like the support rows."""
        rows = self.support.rows
        if not (isinstance(rows, Excerpt) and isinstance(X, Frame | np.ndarray)):
            return None
        names = X.names if isinstance(X, Frame) else None
        if X.shape[1:] != rows.shape[1:] or (self._by_name and names != rows.names):
            return None
        return Excerpt.of(X, rows.held)

    @cached_property
    def _by_name(self) -> bool:
        return any(parse(source.kernels[0].columns)[0] == "names" for source in self._sources)

    def _few_contributions(self, X: Data, coef: Array) -> Array | None:
        """`contributions` by sums over columns. None if X or the kernels do not suit that."""
        few = isinstance(X, Frame | np.ndarray) and len(X.shape) == 2 and X.shape[0] <= _FEW_ROWS
        if not (few and self._column_sums) or (excerpt := self._excerpt(X)) is None:
            return None
        assert isinstance(self.support.rows, Excerpt)
        new = excerpt.numbers()
        old = self.support.rows.numbers()
        if new is None or old is None or not np.isfinite(new).all():
            return None
        coef = np.broadcast_to(coef, (len(self.weights), *coef.shape[-2:]))
        out = np.zeros((*coef.shape[:2], len(new)))
        try:
            for members, sums in self._column_sums:
                weighted = self.weights[members, None, None] * coef[members]
                for i, x in enumerate(new):
                    out[members, :, i] = np.einsum("mts,ms->mt", weighted, sums(x, old.T))
        except FloatingPointError:
            return None
        return out

    @cached_property
    def _column_sums(self) -> list[tuple[Indices, ColumnSums]]:
        """The positions and the `ColumnSums` of each kind of kernel, if all kernels have one."""
        rows = self.support.rows
        if self.support.prepared or not isinstance(rows, Excerpt):
            return []
        kinds = {type(kernel) for kernel in self.kernels.values()}
        if len(self._sources) < _MANY_KERNELS or not kinds <= set(column_sums.KINDS):
            return []
        found = []
        for kind in column_sums.KINDS:
            if kind not in kinds:
                continue
            kernels = {m: kernel for m, kernel in self.kernels.items() if type(kernel) is kind}
            columns = [rows.held.searchsorted(columns_read(k, rows)) for k in kernels.values()]
            sums = ColumnSums(list(kernels.values()), columns, len(rows.held))
            found.append((np.array(list(kernels)), sums))
        return found

    def __getstate__(self) -> dict[str, object]:
        return {"weights": self.weights, "kernels": self.kernels, "support": self.support}

    def __setstate__(self, state: Mapping[str, object]) -> None:
        from unimkl.storage.migrations import current_learnt_kernel

        vars(self).update(current_learnt_kernel(state))


def active_kernels(
    kernels: Sequence[Kernel], weights: Array, normalize: str | None
) -> dict[int, Kernel]:
    """Copies of the kernels of non-zero weight by their positions, spherical if so normalised."""
    active = {m: copy.copy(kernels[m]) for m in np.flatnonzero(weights).tolist()}
    if normalize == "spherical":
        return {m: spherical(kernel) for m, kernel in active.items()}
    return active


@dataclass(frozen=True, eq=False)
class _Source:
    """The kernels, at positions `members`, that prepare rows in the same way."""

    members: Indices
    kernels: list[Kernel]

    @property
    def is_slow_to_read(self) -> bool:
        """Whether its prepared rows are worth keeping, however many columns they repeat."""
        kernel = self.kernels[0]
        return isinstance(kernel, MeanImputed) or isinstance(unwrapped(kernel), StringKernel)

    def read(self, X: Data) -> Rows:
        return self.kernels[0].read(X)

    def groups(self, A: Rows) -> list[Group]:
        return Group(self.members, self.kernels, A).by_distance()


def _each(group: Group, A: Rows, coefs: list[Array]) -> Array:
    """coef @ k(support, A) for each kernel of the group. Widths share their distances."""
    kernel = group.kernels[0]
    if not is_radial(kernel):
        return kernel.apply(A, group.A, coefs[0])[None]
    gammas = group.gammas()
    strips = tiles.spans(A.shape[0], max(_STRIP, _STRIP_ENTRIES // group.A.shape[0]))
    out = np.empty((len(gammas), len(coefs[0]), A.shape[0]))

    def task(part: int, parts: int) -> None:
        for rows in strips[part::parts]:
            D = kernel.distances(group.A, A[rows])
            for m, gamma in enumerate(gammas):
                out[m, :, rows] = coefs[m] @ decay(D.copy(), gamma)

    in_parallel(task, _DECAY_COST * len(gammas) * A.shape[0] * group.A.shape[0])
    return out
