"""The learnt kernel on new data."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from unimkl.arrays import Array
from unimkl.banks import table
from unimkl.banks.groups import Group, by_source, is_radial
from unimkl.banks.radial import reach
from unimkl.frames import Frame, is_frame
from unimkl.kernels import spherical, tiles
from unimkl.kernels.columns import Rows
from unimkl.kernels.exponential import decay
from unimkl.runtime import in_parallel


class LearntKernel:
    """k(x, z) = Σ_m weights[m] k_m(x, z), callable as `k(X, Z)`.

    It holds only the kernels of non-zero weight, and only the rows `X_support`. With
    `normalize="spherical"` each kernel is scaled to a unit diagonal; the other normalisations
    are part of the weights.
    """

    def __init__(
        self,
        kernels: Sequence[Any],
        weights: Array,
        X_support: Any,
        *,
        normalize: str | None = None,
    ) -> None:
        self.M, self.active = len(kernels), np.flatnonzero(weights)
        self.weights = weights[self.active]
        used = [copy.copy(kernels[m]) for m in self.active.tolist()]
        groups = by_source(
            [spherical(k) for k in used] if normalize == "spherical" else used, X_support
        )
        for group in groups:
            group.A = group.A.copy()  # it may be a view of the caller's data
        self.groups = [group.by_distance() for group in groups]

    def __call__(self, X: Any, Z: Any = None) -> Array:
        total: Any = 0
        for group, A in self._prepared(X):
            if Z is None or Z is X:
                total += tiles.symmetric(self._summed(group, A), A)
            else:
                B = group.kernels[0].read(Z)
                total += tiles.rectangular(self._summed(group, A, B), A, B)
        return total

    def expand(self, X: Any, coef: Array) -> Array:
        """coef @ k(X_support, X), in blocks, for coef of shape (tasks, support rows)."""
        total: Any = 0
        for group, A in self._prepared(X):
            if coef.shape[1] == 0:
                total += np.zeros((len(coef), A.shape[0]))
            elif len(group.members) == 1:
                total += group.kernels[0].apply(A, group.A, self.weights[group.members[0]] * coef)
            else:
                total += tiles.product(self._summed(group, group.A, A), A, group.A, coef)
        return total

    def contributions(self, X: Any, coef: Array) -> Array:
        """`expand`, split by kernel: shape (M, tasks, len(X)). Each may have its own `coef`."""
        pairs = self._prepared(X)
        coef = np.broadcast_to(coef, (self.M, *coef.shape[-2:]))
        out = np.zeros((self.M, coef.shape[1], pairs[0][1].shape[0]))
        for group, A in pairs if coef.shape[2] else ():
            weights, kernels = self.weights[group.members], self.active[group.members]
            out[kernels] = weights[:, None, None] * _each(group, A, [coef[m] for m in kernels])
        return out

    def _prepared(self, X: Any) -> list[tuple[Group, Rows]]:
        X = Frame(X) if is_frame(X) else X
        pairs = []
        for groups in self.groups:
            A = groups[0].kernels[0].read(X)
            pairs += [(group, A) for group in groups]
        return pairs

    def _summed(self, group: Group, *sets: Rows) -> tiles.Block:
        """Blocks of the group's weighted sum, among the given rows."""
        kernel, weights = group.kernels[0], self.weights[group.members]
        if len(weights) == 1 or not is_radial(kernel):
            return lambda A, B: weights[0] * kernel.block(A, B)
        widths = table.Table(group.gammas(), reach(kernel, *sets))
        polynomials = widths.combine(weights)
        return lambda A, B: table.evaluate(kernel.distances(A, B), widths.grid, polynomials)


def _each(group: Group, A: Rows, coefs: list[Array]) -> Array:
    """coef @ k(support, A) for each kernel of the group. Widths share their distances."""
    kernel = group.kernels[0]
    if not is_radial(kernel):
        return kernel.apply(A, group.A, coefs[0])[None]
    gammas, strips = group.gammas(), tiles.spans(A.shape[0], 64)
    out = np.empty((len(gammas), len(coefs[0]), A.shape[0]))

    def task(part: int, parts: int) -> None:
        for rows in strips[part::parts]:
            D = kernel.distances(group.A, A[rows])
            for m, gamma in enumerate(gammas):
                out[m, :, rows] = coefs[m] @ decay(D.copy(), gamma)

    in_parallel(task, 4 * len(gammas) * A.shape[0] * group.A.shape[0])
    return out
