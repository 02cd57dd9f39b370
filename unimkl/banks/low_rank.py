"""Kernels held as features: K_m = F C_m F', with one tall F and small sparse cores C_m."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise

import numpy as np
import scipy.linalg
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.banks.features import PRECISION, FeatureGroup
from unimkl.banks.operators import Operator, gather, sum_rows
from unimkl.banks.part import SCATTERED, VALUE_COST, Factor, Part
from unimkl.kernels import tiles
from unimkl.kernels.products import products
from unimkl.runtime import FLOPS_PER_READ, in_parallel, in_time, share

_FEATURE_COST = 4  # of writing one entry of K_theta's features, in entries read
_CHUNK = 256  # examples whose features are gathered at once


class LowRank(Part):
    """`combine` writes out the features of K_theta, which may take as much memory again."""

    incremental = False
    height = 0  # the products are held as w, which has no entry for each example
    precision = PRECISION

    def __init__(self, groups: Sequence[FeatureGroup], n: int) -> None:
        self.n = n
        ends = np.cumsum([group.values.shape[1] for group in groups])
        self.features = np.empty((ends[-1], n))
        self.cost = 2 * VALUE_COST * self.features.size
        self.spans = [slice(*span) for span in pairwise([0, *ends])]
        self.cores = [group.cores for group in groups]
        self.peaks = np.concatenate([group.peaks for group in groups])
        entries = []
        for group, span in zip(in_time(groups), self.spans, strict=True):
            self.features[span] = group.values[group.codes].T
            for core in group.cores:
                rows, columns = np.nonzero(core) if core.ndim == 2 else np.diag_indices(len(core))
                values = core[rows, columns] if core.ndim == 2 else core
                entries.append((rows + span.start, columns + span.start, values))
        # Entry e of all the cores together is C[owner[e]][row[e], column[e]] = value[e].
        self.row, self.column, self.value = map(np.concatenate, zip(*entries, strict=True))
        self.M = len(entries)
        self.owner = np.repeat(np.arange(self.M), [len(entry[2]) for entry in entries])

    @cached_property
    def peaks(self) -> Array:
        """Only for earlier versions' pickles: the constructor sets tighter bounds."""
        return self.traces(np.ones(self.n))

    @cached_property
    def _members(self) -> list[slice]:
        """Where each group's kernels lie among the M."""
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self.cores), initial=0))]

    def matrix(self, theta: Array, index: Indices) -> Array:
        return self.combine(theta).block(index)

    def traces(self, weight: Array) -> Array:
        sums = [
            _traces(self.features[span], weight, cores)
            for span, cores in zip(in_time(self.spans), self.cores, strict=True)
        ]
        return np.concatenate(sums)

    def restricted(self, kept: Indices) -> "LowRank":
        groups = []
        for span, cores, members in zip(self.spans, self.cores, self._members, strict=True):
            if len(own := kept[(members.start <= kept) & (kept < members.stop)]):
                chosen = [cores[m - members.start] for m in own.tolist()]
                values = self.features[span][: len(chosen[-1])].T
                groups.append(FeatureGroup(values, slice(None), chosen, self.peaks[own]))
        return LowRank(groups, self.n)

    def block(self, m: int, index: Indices) -> Array:
        return self.combine(np.eye(1, self.M, m)[0]).block(index)

    def products(self, alpha: Array) -> Factor:
        shape = self.M, len(self.features)
        left = [
            sparse.csr_array((self.value * w[self.column], (self.owner, self.row)), shape)
            for w in alpha @ self.features.T
        ]
        right = np.broadcast_to(self.features, (len(alpha), *self.features.shape))
        return Factor(right, left)

    def combine(self, theta: Array) -> "FeatureOperator":
        groups = zip(self.spans, self.cores, (theta[own] for own in self._members), strict=True)
        roots = [(span, _root(cores, own)) for span, cores, own in groups if np.count_nonzero(own)]
        places = list(pairwise(accumulate((len(root) for _, root in roots), initial=0)))
        Z = np.empty((places[-1][1] if places else 0, self.n))

        def task(part: int, parts: int) -> None:
            mine = share(self.n, part, parts)
            for (span, root), (start, stop) in zip(roots, places, strict=True):
                if root.ndim == 1:
                    np.multiply(root[:, None], self.features[span, mine], out=Z[start:stop, mine])
                else:
                    np.matmul(root, self.features[span, mine], out=Z[start:stop, mine])

        in_parallel(task, _FEATURE_COST * Z.size)
        return FeatureOperator(Z)


def _root(cores: Sequence[Array], theta: Array) -> Array:
    """R with R'R = Σ theta_m C_m and as few rows as its rank; a vector if the cores are."""
    total = np.zeros(cores[-1].shape)
    for m in theta.nonzero()[0].tolist():
        total[tuple(map(slice, cores[m].shape))] += theta[m] * cores[m]
    if total.ndim == 1 or not total.size:
        return np.sqrt(total)
    U, pivots, rank, _ = scipy.linalg.lapack.dpstrf(total)
    return np.triu(U)[:rank, np.argsort(pivots)]


def _traces(F: Array, weight: Array, cores: Sequence[Array]) -> list[float]:
    if cores[0].ndim == 1:
        return [core @ np.einsum("ij,ij,j->i", F, F, weight) for core in cores]
    moments = (F * weight) @ F.T
    return [np.vdot(core, moments[: len(core), : len(core)]) for core in cores]


@dataclass
class FeatureOperator(Operator):
    """The weighted sum of the kernels as Z'Z, for explicit features Z.

    Attributes:
        Z: The features, of shape (rank, n): a column for each example.
    """

    Z: Array

    @property
    def features(self) -> "FeatureOperator":
        return self

    @property
    def rank(self) -> int:
        return len(self.Z)

    @cached_property
    def size(self) -> float:
        """The mean diagonal entry."""
        return float(np.vdot(self.Z, self.Z)) / self.Z.shape[1]

    def block(self, index: Indices) -> Array:
        return tiles.symmetric(products, self._columns(index).T)

    def apply(self, index: Indices, coef: Array) -> Array:
        return self.expand(self._sum(index, coef))

    def project(self, coef: Array) -> Array:
        """Z @ coef, followed by the sum of coef."""
        index = np.flatnonzero(coef)
        return np.append(self._sum(index, coef[index]), coef.sum())

    def expand(self, w: Array) -> Array:
        """Z' w."""
        return sum_rows(self.Z, np.arange(self.rank), w)

    def moments(self, index: Indices, weight: Array) -> Array:
        """The weighted Gram matrix of the rows of Z and a row of ones, over some examples."""

        def task(part: int, parts: int) -> Array:
            total = np.zeros((self.rank + 1,) * 2)
            for chunk in in_time(tiles.spans(len(index), _CHUNK)[part::parts]):
                Z = np.vstack([self._columns(index[chunk]), np.ones(chunk.stop - chunk.start)])
                total += (Z * weight[chunk]) @ Z.T
            return total

        return reduce(np.add, in_parallel(task, len(index) * self.rank**2 / FLOPS_PER_READ))

    def _sum(self, index: Indices, coef: Array) -> Array:
        """Z[:, index] @ coef."""
        n = self.Z.shape[1]
        if SCATTERED * len(index) < n:
            return self._columns(index) @ coef
        return self.Z @ np.bincount(index, coef, n)

    def _columns(self, index: Indices) -> Array:
        return gather(self.Z, np.arange(self.rank), index, 1.0, np.empty((self.rank, len(index))))
