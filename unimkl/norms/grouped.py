"""Mixed norms over groups of kernels."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from unimkl import ops
from unimkl.arguments import number
from unimkl.arrays import Array, Indices
from unimkl.norms.ball import Ball
from unimkl.norms.base import Norm
from unimkl.norms.block_lp import FLOOR, BlockLp, conjugate_exponent, dual_step, primal_step
from unimkl.ops import Value
from unimkl.parameters import has_formula_of


class Grouped(Norm):
    """The ℓ_outer norm of the groups' ℓ_inner norms. The dual has both exponents conjugated.

    The default selects whole groups and weighs the kernels of a group equally.

    Args:
        groups: One label for each kernel, or lists of kernel indices that use each kernel once.
        inner: The block exponent q within a group, or a `BlockLp` or `LpWeights` to take it from.
        outer: The exponent between the groups, given likewise.
    """

    def __init__(
        self, groups: Iterable[Any], inner: float | BlockLp = 2.0, outer: float | BlockLp = 1.0
    ) -> None:
        self.groups = _labels(groups)
        self.inner = _exponent("inner", inner)
        self.outer = _exponent("outer", outer)

    @property
    def sparse(self) -> bool:
        return 1 in (self.inner, self.outer)

    def check(self, M: int) -> None:
        if len(self.groups) != M:
            raise ValueError(f"the groups cover {len(self.groups)} kernels, but there are {M}")

    def __call__(self, v: Value) -> Value:
        return ops.pnorm(ops.group_norms(v, self.groups, self.inner), self.outer)

    def dual(self, u: Value) -> Value:
        inner, outer = conjugate_exponent(self.inner), conjugate_exponent(self.outer)
        return ops.pnorm(ops.group_norms(u, self.groups, inner), outer)

    def update(self, theta: Array, u: Array) -> Array:
        """θ is a weight within the group times the group's weight, each by its level's ℓq step."""
        u = u / u.max()
        if self.inner <= 2:
            within = self._shares(theta * u, self.inner) ** (2 - self.inner)
        else:
            star = conjugate_exponent(self.inner)
            within = self._shares(np.maximum(u, FLOOR), star) ** (star - 2)
        if self.outer <= 2:
            between = primal_step(ops.group_norms(theta * u, self.groups, self.inner), self.outer)
        else:  # each group acts as the one kernel Σ within_m K_m
            between = dual_step(np.sqrt(np.bincount(self.groups, within * u**2)), self.outer)
        return within * between[self.groups]

    def ball(self, M: int) -> Ball | None:
        """With `inner` 2, each group acts as the sum of its kernels."""
        if self.inner != 2 or self.outer > 2:
            return None
        return Ball(BlockLp(self.outer).p, np.ones(self.groups.max() + 1), groups=self.groups)

    def restricted(self, kept: Indices) -> Norm:
        return Grouped(self.groups[kept].tolist(), self.inner, self.outer)

    def has_weight_set(self, M: int) -> bool:
        return max(self.inner, self.outer) <= 2

    def _shares(self, x: Array, q: float) -> Array:
        """x over the ℓq norm of its group. A group of zeros is shared equally."""
        x = x + (np.bincount(self.groups, x) == 0)[self.groups]
        return x / ops.group_norms(x, self.groups, q)[self.groups]


def _exponent(name: str, level: float | BlockLp) -> float:
    if not has_formula_of(level, BlockLp):
        return number(name, level, 1, np.inf)
    if level.weights is not None:
        raise ValueError(f"{name} cannot have weights; rescale the kernels or use a CustomNorm")
    return level.q


def _labels(groups: Iterable[Any]) -> Indices:
    """Each kernel's group, numbered from 0 in the order given."""
    entries = list(groups) if np.iterable(groups) else []
    nested = {np.iterable(entry) and not isinstance(entry, str) for entry in entries}
    if len(nested) != 1:
        raise ValueError("groups must be one label per kernel, or lists of kernel indices")
    if nested == {False}:
        if any(label != label for label in entries):
            raise ValueError("a group label is NaN")
        if set(entries) == set(range(len(set(entries)))):  # numbered already
            return np.array(entries, dtype=np.intp)
        numbers = {label: g for g, label in enumerate(dict.fromkeys(entries))}
        return np.array([numbers[label] for label in entries], dtype=np.intp)
    members = [list(entry) for entry in entries]
    if not all(members):
        raise ValueError(f"group {members.index([])} is empty")
    indices = np.concatenate(members)
    if indices.dtype.kind not in "iu" or sorted(indices.tolist()) != list(range(len(indices))):
        raise ValueError(
            "groups must hold each kernel index 0, 1, ... exactly once; "
            "write overlapping groups as a CustomNorm"
        )
    return np.repeat(np.arange(len(members)), [len(m) for m in members])[np.argsort(indices)]
