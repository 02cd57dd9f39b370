"""One working set's quadratic program: SMO, helped by Newton steps where it crawls.

SMO needs about as many steps as the condition number, which is huge for large C or low rank.
A Newton step on the free variables does not care.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from unimkl.arrays import Array
from unimkl.runtime import compiled
from unimkl.solvers.box import all_offsets
from unimkl.solvers.smo import smo

_CALL = 2e8  # entries per compiled call, so that Ctrl-C is heard between calls


@dataclass
class Subproblem:
    """The problem stated in `smo`, less its kernel."""

    c: Array
    r: Array
    alpha: Array
    lower: Array
    upper: Array
    kink: float


@dataclass
class Block(Subproblem):
    """With a dense kernel. Solving changes `r` and `alpha`."""

    K: Array

    def solve(self, tolerance: float) -> None:
        n = len(self.r)
        steps = 50 + 4 * n + n * n // 100  # about the price of a Newton step
        arguments = (self.K, self.c, self.r, self.alpha, self.lower, self.upper, self.kink)
        for _ in range(max(1, min(8, int(_CALL / (n * steps))))):
            if smo(*arguments, tolerance, min(steps, int(_CALL / n))):
                return
            for _ in range(8):
                if self._newton():
                    break

    def _newton(self) -> bool:
        """Maximise over the free variables; false if the one that balances the sum ran out."""
        rise, fall = all_offsets(self.alpha, self.lower, self.upper, self.kink)
        free = np.flatnonzero(rise == fall)
        if len(free) < 2:
            return True
        alpha, lower, upper = self.alpha[free], self.lower[free], self.upper[free]
        if self.kink:
            lower = np.where(alpha > 0, np.maximum(lower, 0), lower)
            upper = np.where(alpha < 0, np.minimum(upper, 0), upper)
        room = np.minimum(alpha - lower, upper - alpha)
        order = np.lexsort((room, -self.c[free]))
        free, alpha, lower, upper = free[order], alpha[order], lower[order], upper[order]

        # The last variable takes minus the sum of the others' changes.
        A = self.K[np.ix_(free, free)]
        A.flat[:: len(A) + 1] += self.c[free]
        size = A.diagonal()[:-1] + A[-1, -1]
        A = A[:-1, :-1] - A[-1, :-1] - (A[:-1, -1:] - A[-1, -1])
        slope = self.r[free] + rise[free]
        finished = _descend(
            cholesky(A, A.diagonal().copy(), size), slope[:-1] - slope[-1], alpha, lower, upper
        )
        change = np.zeros(len(self.r))
        change[free] = alpha - self.alpha[free]
        self.alpha[free] = alpha
        self.r -= self.K @ change + self.c * change
        return finished


def cholesky(
    A: Array, diagonal: Array, size: Array, ridge: float = 1e-14, floor: float = 1e-16
) -> Array:
    """Upper U with U'U = A, but with `diagonal + ridge * size` on its diagonal. Spends A.

    The ridge rises until U exists. `floor` times the least size is added to every size.
    """
    for attempt in range(11):
        _set_diagonal(A, diagonal, size, ridge * 100.0**attempt, floor)
        L, failed = scipy.linalg.lapack.dpotrf(A.T, lower=True)
        if not failed:
            return L.T
    return np.diag(np.sqrt(np.abs(A).sum(axis=1)))


@compiled
def _set_diagonal(A: Array, diagonal: Array, size: Array, ridge: float, floor: float) -> None:
    least = np.inf
    for entry in size:
        least = min(least, abs(entry))
    for i in range(len(A)):
        A[i, i] = diagonal[i] + ridge * (abs(size[i]) + floor * least + 1e-150)


@compiled
def _descend(U: Array, slope: Array, alpha: Array, lower: Array, upper: Array) -> bool:
    """Follow Newton directions, dropping from the factor U each variable that meets a bound."""
    n = last = len(slope)
    who, d = np.empty(n + 1, dtype=np.intp), np.empty(n + 1)
    for k in range(n + 1):
        who[k] = k
    for _ in range(min(n, 1 + int(_CALL / n**2))):
        _solve(U, slope, d, n)
        d[n], who[n] = 0.0, last
        for k in range(n):
            d[n] -= d[k]
        step, blocker = 1.0, -1
        for k in range(n + 1):
            room = (upper[who[k]] if d[k] > 0 else lower[who[k]]) - alpha[who[k]]
            if abs(room) < step * abs(d[k]):
                step, blocker = room / d[k], k
        for k in range(n + 1):
            i = who[k]
            moved = alpha[i] + (np.inf if k == blocker else step) * d[k]
            alpha[i] = min(max(moved, lower[i]), upper[i])
        if blocker < 0 or blocker == n:
            return blocker < 0
        _drop(U, blocker, n)
        n -= 1
        for k in range(n):
            who[k], slope[k] = who[k + (k >= blocker)], (1 - step) * slope[k + (k >= blocker)]
    return True


@compiled
def _solve(U: Array, b: Array, x: Array, n: int) -> None:
    """Solve U'U x = b in the first n variables."""
    for k in range(n):
        x[k] = b[k]
    for k in range(n):
        x[k] /= U[k, k]
        row, rest, known = U[k, k + 1 : n], x[k + 1 : n], x[k]
        for j in range(len(row)):
            rest[j] -= known * row[j]
    for k in range(n - 1, -1, -1):
        row, rest, total = U[k, k + 1 : n], x[k + 1 : n], x[k]
        for j in range(len(row)):
            total -= row[j] * rest[j]
        x[k] = total / U[k, k]


@compiled
def _drop(U: Array, gone: int, n: int) -> None:
    """Remove a column from the leading n x n factor, and rotate it back to a triangle."""
    for k in range(n):
        row = U[k, max(gone, k - 1) : n]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for k in range(gone, n - 1):
        a, b = U[k, k : n - 1], U[k + 1, k : n - 1]
        length = np.hypot(a[0], b[0])
        cos, sin = a[0] / length, b[0] / length
        for j in range(len(a)):
            a[j], b[j] = cos * a[j] + sin * b[j], cos * b[j] - sin * a[j]
