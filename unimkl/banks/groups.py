"""Sorting a list of kernels into groups that can share work."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from unimkl.arrays import Array, Data, Indices
from unimkl.frames import framed
from unimkl.kernels import Kernel, Radial
from unimkl.kernels.columns import Rows
from unimkl.parameters import is_built_in
from unimkl.runtime import in_time


@dataclass
class Group:
    """Kernels, at positions `members` of a list, that read the same prepared rows A."""

    members: Indices
    kernels: list[Kernel]
    A: Rows

    def by_distance(self) -> "list[Group]":
        """One group for each distance of the radial kernels, and one for each other kernel."""
        keys = [_distance(k) if is_radial(k) else m for m, k in enumerate(self.kernels)]
        return [
            Group(self.members[found], [self.kernels[m] for m in found], self.A)
            for found in _positions(keys)
        ]

    def gammas(self) -> Array:
        return np.array([kernel.rate(self.A) for kernel in self.kernels])  # type: ignore[attr-defined]


def is_radial(kernel: Kernel) -> TypeGuard[Radial]:
    return isinstance(kernel, Radial) and type(kernel).block is Radial.block


def by_source(kernels: Sequence[Kernel], X: Data) -> list[Group]:
    X = framed(X)
    return [
        Group(np.array(found), [kernels[m] for m in found], kernels[found[0]].read(X))
        for found in in_time(_positions([kernel.source() for kernel in kernels]))
    ]


def _distance(kernel: Radial) -> Hashable:
    """A user's distance may have parameters of its own."""
    if is_built_in(kernel):
        return type(kernel)
    other = kernel.on(None)
    vars(other)["gamma"] = None
    return other


def _positions(keys: Sequence[Hashable]) -> list[list[int]]:
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        positions[key].append(position)
    return list(positions.values())
