"""Banks from kernel functions: choosing how to hold each kernel within a memory budget."""

import copy
import reprlib
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from unimkl.arguments import number
from unimkl.arrays import Array, Indices
from unimkl.banks.bank import Bank
from unimkl.banks.evidence import Evidence, examine
from unimkl.banks.features import Features, explicit, one_column
from unimkl.banks.groups import Group, by_source
from unimkl.banks.lazy import Lazy, MatrixFree
from unimkl.banks.low_rank import LowRank
from unimkl.banks.normalisation import check_normalisation, normalised
from unimkl.banks.part import Part
from unimkl.banks.radial import RadialFamily
from unimkl.banks.stored import Stored
from unimkl.banks.validation import asymmetry
from unimkl.kernels import FeatureKernel, Kernel, Radial, spherical, tiles
from unimkl.kernels.columns import Rows
from unimkl.kernels.exponential import decay
from unimkl.kernels.products import compact
from unimkl.parameters import has_formula_of, is_ours
from unimkl.runtime import in_time

_MAX_RANK = 400
_SAMPLE = 200  # rows on which a user's kernel is tested, if it is not stored
_MAX_PRODUCTS = 5e8  # of kernels times examples, held as vectors K_m alpha


def kernel_bank(
    kernels: Sequence[Kernel],
    X: Any,
    *,
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    cache_size: float = 2000,
) -> Bank:
    """The kernels on the rows of X, each held in the fastest form that fits `cache_size` MB.

    `normalize` is "multiplicative", "spherical", "trace" or None. It is learnt from X, with each
    row counted `sample_weight` times.
    """
    check_normalisation(normalize, ("multiplicative", "spherical", "trace"))
    kernels = [copy.copy(kernel) for kernel in checked_kernels(kernels)]  # the caller's may change
    budget = 1e6 * number("cache_size", cache_size, 0, np.inf, "(]")
    groups = by_source([spherical(k) for k in kernels] if normalize == "spherical" else kernels, X)
    plan = _Plan(groups, budget)
    parts, members = zip(*plan.parts, strict=True)
    bank = Bank(parts, members, KernelNames(kernels), np.ones(len(kernels)), plan.evidence)
    return normalised(bank, normalize, sample_weight)


class _Plan:
    """Hands out the budget: to features first, then distances, then whole matrices."""

    def __init__(self, groups: list[Group], budget: float) -> None:
        self.n, self.budget = groups[0].A.shape[0], budget
        self.parts: list[tuple[Part, Indices]] = []
        M = sum(len(group.members) for group in groups)
        self.evidence = Evidence.definite(M)
        # On few examples, reading small matrices is quicker than any cleverness.
        self.tight = not self._fits(M)

        rest = self._features(groups) if self.tight or self.n > 1000 else groups
        rest = self._families([piece for group in rest for piece in group.by_distance()])
        free = [group for group in rest if group.kernels[0].matrix_free]
        if free and (self.tight or self.n > 4000):
            self._add(MatrixFree(self._pairs(free)), free)
            rest = [group for group in rest if not group.kernels[0].matrix_free]
        if rest and self._fits(1 + sum(len(group.members) for group in rest)):
            grams = [K for group in in_time(rest) for K in _grams(group)]
            precision = max(group.kernels[0].precision for group in rest)
            self._add(Stored(grams, self.budget, precision), rest, grams)
        elif rest:
            self._add(Lazy(self._pairs(rest), self.budget), rest)

    def _features(self, groups: list[Group]) -> list[Group]:
        found: list[Features] = []
        taken, rest = [], []
        for whole in map(self._densified, in_time(groups)):
            dense = isinstance(whole.A, np.ndarray) and whole.A.dtype == float
            column = dense and whole.A.shape[1] == 1 and len(whole.members) <= 100
            for group in [whole] if column else whole.by_distance():
                # The features themselves are worth holding even past a tiny budget.
                room = int(min(max(self.budget / (16 * self.n), 32), _MAX_RANK, self.n / 2))
                features = one_column(group.kernels, group.A, room) if column else None
                if dense and not column and has_formula_of(group.kernels[0], FeatureKernel):
                    fits = group.A.shape[1] < self.n / 2 and 2 * group.A.nbytes <= self.budget
                    features = explicit(group.A, len(group.members)) if fits else None
                if features is None or (found and self.budget < 0):
                    rest.append(group)
                else:
                    self.budget -= 16 * self.n * features.values.shape[1]
                    found.append(features)
                    taken.append(group)
        if found:
            self.parts.append((LowRank(found, self.n), _members(taken)))
        return rest

    def _densified(self, group: Group) -> Group:
        """Sparse features that fill a good part of a few columns, such as short k-mers."""
        if not (
            sparse.issparse(group.A)
            and all(has_formula_of(k, FeatureKernel) for k in group.kernels)
        ):
            return group
        A = compact(group.A, group.A)[0]
        size = self.n * A.shape[1]
        dense = size <= min(10 * A.nnz, self.budget / 8) and A.shape[1] > 2
        return replace(group, A=A.toarray()[:, 1:].copy()) if dense else group

    def _families(self, groups: list[Group]) -> list[Group]:
        least = 3 if self.tight or self.n > 2000 else 8 if self.n > 500 else 100
        families = [group for group in groups if len(group.members) >= least]
        # The widest rows gain most from having their distances kept.
        for k, group in enumerate(sorted(families, key=lambda group: -group.A.shape[1])):
            kernel, keep = group.kernels[0], self._fits(1)
            assert isinstance(kernel, Radial)
            sharers = len(families) - k + (len(families) < len(groups))
            share = 8 * self.n**2 if keep else min(self.budget / sharers, 4 * self.n**2)
            self.budget -= share
            self._add(RadialFamily(kernel, group.gammas(), group.A, share), [group])
        return [group for group in groups if len(group.members) < least]

    def _pairs(self, groups: list[Group]) -> list[tuple[Kernel, Any]]:
        pairs = [(kernel, group.A) for group in groups for kernel in group.kernels]
        if len(pairs) * self.n > _MAX_PRODUCTS:
            raise ValueError(
                f"{len(pairs)} unrelated kernels on {self.n} examples are too many: their product "
                f"may be at most {_MAX_PRODUCTS:g}. Use fewer, or families of widths."
            )
        return pairs

    def _fits(self, matrices: int) -> bool:
        return 8 * matrices * self.n**2 <= self.budget

    def _add(self, part: Part, groups: list[Group], grams: list[Array] | None = None) -> None:
        """Keep a part, after testing the user's kernels in it. `grams` are theirs, if stored."""
        members = _members(groups)
        self.parts.append((part, members))
        pairs = [(kernel, group.A) for group in groups for kernel in group.kernels]
        users = [k for k, (kernel, _) in enumerate(pairs) if not kernel.known_definite]
        if not users:
            return
        blocks = [grams[k] if grams else _sampled(*pairs[k]) for k in in_time(users)]
        stored, names = Stored(blocks, self.budget), [pairs[k][0].label for k in users]
        blur = asymmetry(stored, names) * stored.peaks
        found = examine(stored, names, self.n, stored.canonical_order(), blur)
        for known, new in zip(self.evidence, found, strict=True):
            known[members[users]] = new


def _members(groups: list[Group]) -> Indices:
    return np.concatenate([group.members for group in groups])


def _grams(group: Group) -> list[Array]:
    kernel = group.kernels[0]
    if len(group.members) > 1 and isinstance(kernel, Radial):
        D = tiles.symmetric(kernel.distances, group.A)
        *others, last = group.gammas()
        return [*(decay(D.copy(), gamma) for gamma in in_time(others)), decay(D, last)]
    return [tiles.symmetric(kernel.block, group.A)]


def checked_kernels(kernels: object) -> list[Kernel]:
    if not isinstance(kernels, Sequence) or not all(isinstance(k, Kernel) for k in kernels):
        raise ValueError(
            "kernels must be a list of kernel objects, such as [Linear(), Gaussian(0.1)], not "
            f"{reprlib.repr(kernels)}. Call a class, and wrap a function in FunctionKernel."
        )
    if not kernels:
        raise ValueError("At least one kernel is needed.")
    for kernel in kernels:
        if type(kernel).__call__ is not Kernel.__call__ and _inherits_its_values(kernel):
            raise ValueError(
                f"{type(kernel).__name__} overrides __call__, which no solver uses. Override block."
            )
    return list(kernels)


def _inherits_its_values(kernel: Kernel) -> bool:
    methods = (
        getattr(type(kernel), name, Kernel.block) for name in ("prepare", "block", "distances")
    )
    return all(map(is_ours, methods))


def _sampled(kernel: Kernel, A: Rows) -> Array:
    """The kernel on some rows. They are chosen by their content, so shuffling changes nothing."""
    if sparse.issparse(A):
        keys = np.diff(A.indptr) + A.sum(axis=1)
    elif A.dtype.kind not in "biuf":
        keys = np.array([zlib.crc32(str(row.tolist()).encode()) for row in A])
    else:
        keys = A.reshape(len(A), -1) @ np.sin(np.arange(1.0, 1 + A[0].size))
    places = np.linspace(0, len(keys) - 1, min(_SAMPLE, len(keys))).astype(np.intp)
    rows = A[np.argsort(keys)[places]]
    return tiles.rectangular(kernel.block, rows, rows)


class KernelNames(Sequence[str]):
    """Formats labels when asked: for thousands of kernels that costs as much as a fit."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels = list(kernels)

    def __len__(self) -> int:
        return len(self.kernels)

    def __getitem__(self, m: Any) -> Any:
        return [k.label for k in self.kernels[m]] if isinstance(m, slice) else self.kernels[m].label


_Labels = KernelNames  # the name in pickles of 0.1.0 and 0.2.0
