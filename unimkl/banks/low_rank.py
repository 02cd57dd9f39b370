"""Kernels held as features: K_m = F C_m F', with one tall F and small sparse cores C_m."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse

from unimkl.arrays import Array, Indices
from unimkl.banks.combined import Combined, gather, sum_rows
from unimkl.banks.part import Factor, Part
from unimkl.kernels import Kernel, tiles
from unimkl.runtime import in_parallel

_PRECISION = 1e-13  # of a factorisation, relative to the kernel's diagonal


class Features(NamedTuple):
    """Kernels that share the features `values[codes]`, with a core each.

    A core may be a vector, for a diagonal, or cover only the first few features.
    """

    values: Array
    codes: Any
    cores: Sequence[Array]


def explicit(A: Array, count: int) -> Features:
    """`count` copies of the inner product of the rows of A."""
    return Features(A, slice(None), [np.ones(A.shape[1])] * count)


def one_column(kernels: Sequence[Kernel], A: Array, max_rank: int) -> Features | None:
    """An orthogonal basis on the column's distinct values that spans all its kernels, if small."""
    points, codes = np.unique(A[:, 0], return_inverse=True)
    points = points[:, None]
    if len(points) <= 32:
        return Features(np.eye(len(points)), codes, [k.block(points, points) for k in kernels])
    basis, projections = np.empty((len(points), 0)), []
    for kernel in kernels:
        factorised = _pivoted_cholesky(kernel, points, max_rank)
        if factorised is None:
            return None
        # Directions count by their eigenvalue, which is what dropping them would cost.
        values, vectors = np.linalg.eigh(factorised.T @ factorised)
        rest = factorised @ (vectors * np.sqrt(np.abs(values)))
        rest -= basis @ (basis.T @ rest)
        for _ in range(2):  # a Gram matrix resolves only half the digits at a time
            basis, rest = _extend(basis, rest, _PRECISION * values.max(initial=0))
        if basis.shape[1] > max_rank:
            return None
        projections.append(basis.T @ factorised)
    return Features(basis, codes, [P @ P.T for P in projections])


def _pivoted_cholesky(kernel: Kernel, points: Array, max_rank: int) -> Array | None:
    size = np.maximum(kernel.diagonal(points), 0)
    rest, rows = size.copy(), np.empty((max_rank, len(points)))
    for rank in range(max_rank):
        pivot = int(rest.argmax())
        if rest[pivot] <= _PRECISION * size.max():
            return rows[:rank].T
        row = kernel.block(points[pivot : pivot + 1], points)[0] - rows[:rank, pivot] @ rows[:rank]
        rows[rank] = row / np.sqrt(rest[pivot])
        rest -= rows[rank] ** 2
    return None


def _extend(basis: Array, rest: Array, negligible: float) -> tuple[Array, Array]:
    """Add the leading directions of `rest`, which is orthogonal to the basis, and take them out."""
    values, vectors = np.linalg.eigh(rest.T @ rest)
    kept = values > max(negligible**2, 1e-14 * values.max(initial=0))
    if not kept.any():
        return basis, rest
    new = rest @ (vectors[:, kept] / np.sqrt(values[kept]))
    new -= basis @ (basis.T @ new)
    new = new @ np.linalg.inv(np.linalg.cholesky(new.T @ new)).T
    return np.hstack([basis, new]), rest - new @ (new.T @ rest)


class LowRank(Part):
    incremental = False

    def __init__(self, groups: Sequence[Features], n: int) -> None:
        self.n = n
        ends = np.cumsum([group.values.shape[1] for group in groups])
        self.features = np.empty((ends[-1], n))
        self.cost = 20.0 * self.features.size
        self.spans = [slice(*span) for span in pairwise([0, *ends])]
        self.cores = [group.cores for group in groups]
        entries = []
        for group, span in zip(groups, self.spans, strict=True):
            self.features[span] = group.values[group.codes].T
            for core in group.cores:
                rows, columns = np.nonzero(core) if core.ndim == 2 else np.diag_indices(len(core))
                values = core[rows, columns] if core.ndim == 2 else core
                entries.append((rows + span.start, columns + span.start, values))
        # Entry e of all the cores together is C[owner[e]][row[e], column[e]] = value[e].
        self.row, self.column, self.value = map(np.concatenate, zip(*entries, strict=True))
        self.M = len(entries)
        self.owner = np.repeat(np.arange(self.M), [len(entry[2]) for entry in entries])

    def traces(self, weight: Array) -> Array:
        sums = [
            _traces(self.features[span], weight, cores)
            for span, cores in zip(self.spans, self.cores, strict=True)
        ]
        return np.concatenate(sums)

    def diagonal(self, theta: Array) -> Array:
        core = sparse.csr_array(
            (theta[self.owner] * self.value, (self.row, self.column)), (len(self.features),) * 2
        )
        out = np.zeros(self.n)
        for span in self.spans:
            F, own = self.features[span], core[span, span]
            out += np.einsum("ij,ij->j", (own if own.nnz <= len(F) else own.toarray()) @ F, F)
        return out

    def block(self, m: int, index: Indices) -> Array:
        return self.combine(np.eye(1, self.M, m)[0]).block(index)

    def products(self, alpha: Array) -> Factor:
        shape = self.M, len(self.features)
        left = [
            sparse.csr_array((self.value * w[self.column], (self.owner, self.row)), shape)
            for w in alpha @ self.features.T
        ]
        right = np.broadcast_to(self.features, (len(alpha), *self.features.shape))
        return Factor(right, left, precision=_PRECISION / 10)

    def combine(self, theta: Array) -> Combined:
        used = theta[self.owner] != 0
        weights = theta[self.owner[used]] * self.value[used]
        active, positions = np.unique([self.row[used], self.column[used]], return_inverse=True)
        core = sparse.csr_array((weights, tuple(positions.reshape(2, -1))), (len(active),) * 2)
        return Quadratic(self.features, active.astype(np.intp), core)


def _traces(F: Array, weight: Array, cores: Sequence[Array]) -> list[float]:
    if cores[0].ndim == 1:
        return [core @ np.einsum("ij,ij,j->i", F, F, weight) for core in cores]
    moments = (F * weight) @ F.T
    return [np.vdot(core, moments[: len(core), : len(core)]) for core in cores]


@dataclass
class Quadratic:
    """F' core F, over the `active` rows of F."""

    features: Array
    active: Indices
    core: Any

    def block(self, index: Indices) -> Array:
        F, r = self._columns(index), len(self.active)
        both = np.concatenate([self.core @ F, F]).T
        return tiles.symmetric(lambda A, B: A[:, :r] @ B[:, r:].T, both)

    def apply(self, index: Indices, coef: Array) -> Array:
        return self.expand(self.core @ self._sum(index, coef))

    @cached_property
    def root(self) -> Array:
        """L with L L' = core, so that K = Z'Z for Z = L'F."""
        core = self.core.toarray()
        size = np.sqrt(np.maximum(core.diagonal(), 1e-300))
        L, pivots, rank, _ = scipy.linalg.lapack.dpstrf(core / size / size[:, None], lower=True)
        return size[:, None] * np.tril(L)[np.argsort(pivots), :rank]

    @cached_property
    def size(self) -> float:
        """A typical diagonal entry."""
        n = self.features.shape[1]
        return self.block(np.arange(0, n, n // 32 + 1)).diagonal().mean()

    def project(self, coef: Array) -> Array:
        """Z @ coef, followed by the sum of coef."""
        index = np.flatnonzero(coef)
        return np.append(self._sum(index, coef[index]) @ self.root, coef.sum())

    def expand(self, w: Array) -> Array:
        """F' w."""
        return sum_rows(self.features, self.active, w)

    def moments(self, index: Indices, weight: Array) -> Array:
        """The weighted Gram matrix of the rows of Z and a row of ones, over some examples."""

        def task(part: int, parts: int) -> Array:
            total = np.zeros((self.root.shape[1] + 1,) * 2)
            for chunk in tiles.spans(len(index), 256)[part::parts]:
                F = self._columns(index[chunk])
                Z = np.vstack([self.root.T @ F, np.ones(F.shape[1])])
                total += (Z * weight[chunk]) @ Z.T
            return total

        return reduce(np.add, in_parallel(task, len(index) // 256 * self.root.size * 32))

    def _sum(self, index: Indices, coef: Array) -> Array:
        """F[:, index] @ coef."""
        n = self.features.shape[1]
        if 16 * len(index) < n:
            return self._columns(index) @ coef
        return (self.features @ np.bincount(index, coef, n))[self.active]

    def _columns(self, index: Indices) -> Array:
        return gather(
            self.features, self.active, index, 1.0, np.empty((len(self.active), len(index)))
        )
