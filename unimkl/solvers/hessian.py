"""The curvature of J(theta), from the free dual variables."""

import numpy as np
from scipy.linalg import blas, lapack

from unimkl.arrays import Array, Indices
from unimkl.runtime import compiled
from unimkl.solvers.block import cholesky
from unimkl.solvers.step import Iterate


def hessian_factor(iterate: Iterate, limit: int, stride: float) -> Array:
    """W with W'W = G'A⁻¹G, the Hessian of J, summed over the tasks.

    A is the dual's curvature on the free examples and G holds the K_m alpha there. Each row of W
    is what one more example adds. Past `limit` examples, a random sample is factorised, and its
    last rows stand in for the rest.

    A step of relative length `stride` also frees examples that are close to the margin. They
    count too, with the more curvature the further they have to go.
    """
    factors = [np.empty((0, len(iterate.theta)))]
    diagonal = float(iterate.theta.dot(iterate.products.bank.sizes))  # a typical entry
    for task, machine in enumerate(iterate.machines):
        change = 0.3 * stride * machine.mass / max(machine.support, 1) + 1e-300
        free, index, resistance = _near(machine.free, machine.violation, diagonal, change)
        if free > limit:
            index = np.random.default_rng(0).permutation(np.flatnonzero(machine.free))[:limit]
        elif len(index) > (most := min(limit, 2 * free + 200)):
            distance = np.where(machine.free, -1, resistance)[index]
            index = np.sort(index[np.argsort(distance, kind="stable")[:most]])
        if len(index) == 0:
            continue
        A = iterate.kernel.block(index)
        size = A.diagonal() + (machine.curvature + resistance)[index]
        if machine.mass and not machine.smooth:
            # No alpha can move much beyond its own size. Without this, examples that the active
            # kernels cannot tell apart would make J look infinitely curved, and stop the step.
            typical_f = max(machine.form, 0) / machine.mass
            size += 0.03 * stride * typical_f * machine.support / machine.mass
        U = cholesky(A, size, size, ridge=1e-11, floor=1e-6)
        basis = iterate.products.basis(task, index)
        columns = np.ones((len(basis) + 1, len(index)))
        columns[:-1] = basis
        Z = blas.dtrsm(1.0, U.T, columns.T, lower=True, overwrite_b=True)
        if machine.has_intercept:
            _project_out(Z.T[:-1], Z.T[-1])
        Z = Z[:, :-1]
        if free > limit:
            Z[-(limit // 4) :] *= np.sqrt(1 + (free - limit) / (limit // 4))
        factors.append(iterate.products.lift(task, _fewer_rows(Z).T).T)
    return _fewer_rows(np.concatenate(factors))


@compiled
def _near(
    free: Array, violation: Array, diagonal: float, change: float
) -> tuple[int, Indices, Array]:
    """How many examples are free, those that a typical `change` frees, and their resistance."""
    index, resistance = np.empty(len(free), np.intp), np.zeros(len(free))
    count = found = 0
    for i in range(len(free)):
        resistance[i] = 0.0 if free[i] else max(-violation[i], 0.0) / change
        index[found] = i
        count, found = count + free[i], found + (free[i] or resistance[i] <= diagonal)
    return count, index[:found], resistance


@compiled
def _project_out(rows: Array, direction: Array) -> None:
    top = square = 0.0
    for entry in direction:
        top = max(top, abs(entry))
    for i in range(len(direction)):
        direction[i] /= top
        square += direction[i] ** 2
    for row in rows:
        along = 0.0
        for i in range(len(row)):
            along += row[i] * direction[i]
        for i in range(len(row)):
            row[i] -= along / square * direction[i]


def _fewer_rows(Z: Array) -> Array:
    """A matrix with the same Z'Z, if a much smaller one exists."""
    if len(Z) < 2 * Z.shape[1] + 100:
        return Z
    return np.triu(lapack.dgeqrt(min(32, Z.shape[1]), Z)[0][: Z.shape[1]])
