"""Choosing how to hold each kernel within a memory budget.

The budget goes first to explicit features, then to the distances of radial families, and then to
whole matrices. Each form takes the groups that suit it, and leaves the rest to the next.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from unimkl.arrays import Array, Data, Indices
from unimkl.banks.features import FEW_VALUES, FeatureGroup, explicit, one_column
from unimkl.banks.groups import Group, is_radial
from unimkl.banks.lazy import Lazy, MatrixFree, needs_no_matrix
from unimkl.banks.linear import ColumnGroups, column_groups
from unimkl.banks.low_rank import LowRank
from unimkl.banks.part import Part
from unimkl.banks.radial import RadialFamily
from unimkl.banks.sizes import MOST_ROWS, too_many_rows
from unimkl.banks.stored import Stored
from unimkl.kernels import FeatureKernel, Kernel, Linear, tiles
from unimkl.kernels.columns import Rows
from unimkl.kernels.exponential import decay
from unimkl.kernels.products import compact
from unimkl.parameters import has_formula_of
from unimkl.runtime import in_time

# While all the matrices fit, reading them is quicker than any cleverness on few examples. These
# are the numbers of examples from which each form pays all the same.
_FEATURES_FROM = 1000
_MATRIX_FREE_FROM = 4000
_LEAST_FAMILY = {2000: 3, 500: 8, 0: 100}  # above so many examples, so many widths
_FEW_ENTRIES = 1e6  # of all the matrices, up to which linear kernels are stored
_MAX_RANK = 400  # of the kernels on one column
_MOST_ON_A_COLUMN = 100  # more widths than this are better held as a radial family
_FEATURE_BYTES = 16  # for each entry: the features, and those of K_theta
_DENSE_ENOUGH = 10  # sparse features become dense if that makes them at most this much larger
_MAX_PRODUCTS = 5e8  # of kernels times examples, held as vectors K_m alpha


class Allotment(NamedTuple):
    """A part and the groups in it.

    `grams` are their matrices, if stored. `verified` says that building it proved them definite.
    """

    part: Part
    groups: list[Group]
    grams: Sequence[Array] = ()
    verified: bool = False

    @property
    def members(self) -> Indices:
        return np.concatenate([group.members for group in self.groups])


class _Plan(NamedTuple):
    """The parts so far, and the groups and bytes that are left.

    `tight` says that the budget is too small for the matrices of all the kernels.
    """

    n: int
    tight: bool
    groups: list[Group]
    budget: float
    allotments: tuple[Allotment, ...] = ()

    def fits(self, matrices: int) -> bool:
        return 8 * matrices * self.n**2 <= self.budget

    def giving(self, allotment: Allotment, rest: list[Group], spent: float = 0.0) -> "_Plan":
        allotments = (*self.allotments, allotment)
        return self._replace(groups=rest, budget=self.budget - spent, allotments=allotments)


def as_column_groups(kernels: Sequence[Kernel], X: Data, budget: float) -> ColumnGroups | None:
    """If all the kernels are linear, X itself is what holds them, unless matrices do it better."""
    if set(map(type, kernels)) != {Linear} or (part := column_groups(kernels, X)) is None:
        return None
    entries = len(kernels) * part.n**2
    narrow = part.table.size < entries / 2
    return part if 8 * entries > budget or (narrow and entries > _FEW_ENTRIES) else None


def allot(groups: list[Group], budget: float) -> tuple[Allotment, ...]:
    n = groups[0].A.shape[0]
    plan = _Plan(n, 8 * _count(groups) * n**2 > budget, groups, budget)
    for form in (_as_features, _check_size, _as_families, _matrix_free, _as_matrices):
        plan = form(plan)
    return plan.allotments


def _as_features(plan: _Plan) -> _Plan:
    if not plan.tight and plan.n <= _FEATURES_FROM:
        return plan
    left = plan.budget
    found: list[FeatureGroup] = []
    taken: list[Group] = []
    rest: list[Group] = []
    for source in in_time(plan.groups):
        whole = _densified(source, left)
        on_one_column = _on_one_column(whole)
        for group in [whole] if on_one_column else whole.by_distance():
            features = None if found and left < 0 else _features(group, on_one_column, left)
            if features is None:
                rest.append(group)
            else:
                left -= _FEATURE_BYTES * plan.n * features.values.shape[1]
                found.append(features)
                taken.append(group)
    if not found:
        return plan._replace(groups=rest)
    part = LowRank(found, plan.n)
    return plan.giving(Allotment(part, taken, verified=True), rest, plan.budget - left)


def _features(group: Group, on_one_column: bool, budget: float) -> FeatureGroup | None:
    n = group.A.shape[0]
    if on_one_column:  # a few features are worth holding even past a tiny budget
        room = max(budget / (_FEATURE_BYTES * n), FEW_VALUES)
        return one_column(group.kernels, group.A, int(min(room, _MAX_RANK, n / 2)))
    if not (_is_dense(group.A) and has_formula_of(group.kernels[0], FeatureKernel)):
        return None
    fits = group.A.shape[1] < n / 2 and _FEATURE_BYTES * group.A.size <= budget
    return explicit(group.A, len(group.members)) if fits else None


def _is_dense(A: Rows) -> bool:
    return isinstance(A, np.ndarray) and A.dtype == float


def _on_one_column(group: Group) -> bool:
    return _is_dense(group.A) and group.A.shape[1] == 1 and len(group.members) <= _MOST_ON_A_COLUMN


def _densified(group: Group, budget: float) -> Group:
    """Sparse features that fill a good part of a few columns, such as short k-mers."""
    linear = all(has_formula_of(kernel, FeatureKernel) for kernel in group.kernels)
    if not (sparse.issparse(group.A) and linear):
        return group
    A, _ = compact(group.A, group.A)  # its column 0 is empty
    dense = A.shape[0] * A.shape[1] <= min(_DENSE_ENOUGH * A.nnz, budget / 8) and A.shape[1] > 2
    return replace(group, A=A.toarray()[:, 1:].copy()) if dense else group


def _check_size(plan: _Plan) -> _Plan:
    """Refuse the kernels that are left if they need n² values, and n is too large for that."""
    if plan.n <= MOST_ROWS:
        return plan
    for group in plan.groups:
        for kernel in group.kernels:
            if not kernel.matrix_free:
                raise too_many_rows(kernel, plan.n)
    return plan


def _as_families(plan: _Plan) -> _Plan:
    groups = [piece for group in plan.groups for piece in group.by_distance()]
    least = next(widths for n, widths in _LEAST_FAMILY.items() if plan.tight or plan.n > n)
    families = [group for group in groups if len(group.members) >= least]
    rest = [group for group in groups if len(group.members) < least]
    plan = plan._replace(groups=rest)
    # The widest rows gain most from having their distances kept.
    for done, group in enumerate(sorted(families, key=lambda group: -group.A.shape[1])):
        sharers = len(families) - done + (1 if rest else 0)
        distances = 8 * plan.n**2
        share = distances if plan.fits(1) else min(plan.budget / sharers, distances / 2)
        kernel = group.kernels[0]
        assert is_radial(kernel)
        part = RadialFamily(kernel, group.gammas(), group.A, share)
        plan = plan.giving(Allotment(part, [group]), rest, share)
    return plan


def _matrix_free(plan: _Plan) -> _Plan:
    free = [group for group in plan.groups if group.kernels[0].matrix_free]
    if not free or not (plan.tight or plan.n > _MATRIX_FREE_FROM):
        return plan
    rest = [group for group in plan.groups if not group.kernels[0].matrix_free]
    return plan.giving(Allotment(MatrixFree(_pairs(free, plan.n)), free), rest)


def _as_matrices(plan: _Plan) -> _Plan:
    """Stored if they fit beside K_theta, and otherwise computed whenever they are needed."""
    groups = plan.groups
    if not groups:
        return plan
    if not plan.fits(1 + _count(groups)) or needs_no_matrix(_pairs(groups, plan.n)):
        return plan.giving(Allotment(Lazy(_pairs(groups, plan.n), plan.budget), groups), [])
    grams = [K for group in in_time(groups) for K in _grams(group)]
    precision = max(group.kernels[0].precision for group in groups)
    return plan.giving(Allotment(Stored(grams, plan.budget, precision), groups, grams), [])


def _grams(group: Group) -> list[Array]:
    kernel = group.kernels[0]
    if len(group.members) > 1 and is_radial(kernel):
        D = tiles.symmetric(kernel.distances, group.A)
        *others, last = group.gammas()
        return [*(decay(D.copy(), gamma) for gamma in in_time(others)), decay(D, last)]
    return [tiles.symmetric(kernel.block, group.A)]


def _pairs(groups: list[Group], n: int) -> list[tuple[Kernel, Rows]]:
    if _count(groups) * n > _MAX_PRODUCTS:
        raise ValueError(
            f"{_count(groups)} unrelated kernels on {n} examples are too many: their product "
            f"may be at most {_MAX_PRODUCTS:g}. Use fewer, or families of widths."
        )
    return [(kernel, group.A) for group in groups for kernel in group.kernels]


def _count(groups: list[Group]) -> int:
    return sum(len(group.members) for group in groups)
