"""A fitted model kernel by kernel, and the coefficients of one whose kernels are all linear."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from unimkl.arrays import Array
from unimkl.frames import Excerpt
from unimkl.kernels import Kernel, Linear, ShiftedLinear, Spherical
from unimkl.kernels.columns import Rows
from unimkl.kernels.imputed import MeanImputed
from unimkl.kernels.support import columns_read, unwrapped


class Term(NamedTuple):
    """Kernel m adds `coef @ kernel.block(rows, A)` to the decision values of prepared rows A."""

    m: int
    kernel: Kernel
    rows: Rows
    coef: Array

    def plain(self) -> "Iterator[Term]":
        """The same in terms of the kernel inside, up to the scaling of A to the sphere."""
        m, kernel, rows, coef = self
        if isinstance(kernel, MeanImputed):
            own, _, present = kernel.parts(rows)
            yield from Term(m, kernel.kernel, own, np.where(present, coef, 0.0)).plain()
            of_mean = np.outer(coef @ ~present, kernel.share)
            yield from Term(m, kernel.kernel, kernel.rows, of_mean).plain()
        elif isinstance(kernel, Spherical):
            yield from Term(m, kernel.kernel, rows, coef * kernel.factors(rows)).plain()
        else:
            yield self


def is_linear(kernel: Kernel) -> bool:
    inner = kernel.kernel if isinstance(kernel, MeanImputed) else kernel
    return type(inner) in (Linear, ShiftedLinear)


def is_shifted(kernel: Kernel) -> bool:
    return isinstance(unwrapped(kernel), ShiftedLinear)


class Hyperplane(NamedTuple):
    """`coef` is (tasks, columns). Kernel m's term lacks `shifts[m]` of its part of X @ coef.T."""

    coef: Array
    shifts: Array

    @classmethod
    def of(cls, terms: Iterable[Term], M: int, tasks: int, like: Excerpt) -> "Hyperplane":
        """From the terms of linear kernels on a table `like` this."""
        coef = np.zeros((like.shape[1], tasks))
        shifts = np.zeros((M, tasks))
        for m, kernel, rows, own in terms:
            w = rows.T @ own.T
            np.add.at(coef, columns_read(kernel, like), w)
            if isinstance(kernel, ShiftedLinear):
                shifts[m] += kernel.origin @ w
        return cls(coef.T, shifts)
