"""The weighted degree kernel with shifts, after Rätsch, Sonnenburg and Schölkopf (2005).

    k(x, z) = Σ_{k ≤ d} β_k Σ_{|s| ≤ S} δ_s Σ_p [x and z have the same k-mer at p + s and p]

For the degree d and the shift S, β_k = 2(d − k + 1) / (d(d + 1)), δ_0 = 1 and δ_s = 1 / (2|s|).
"""

from collections.abc import Hashable

import numpy as np

from unimkl.arguments import whole
from unimkl.arrays import Array, Data
from unimkl.kernels import tiles
from unimkl.kernels.columns import Columns, parse
from unimkl.kernels.sequences import StringKernel, complemented
from unimkl.kernels.tries import weighted_matches
from unimkl.runtime import compiled

_STEP = 4  # positions compared for each load and store of the counters
_LANES = 64  # B is padded to a multiple of this many strings, which fill whole vectors
_PANEL = 512  # strings of B that are read together, and stay in cache
_OUTSIDE_A, _OUTSIDE_B = 254, 255  # padding, which matches nothing


class WeightedDegree(StringKernel):
    """Counts the k-mers, for k up to `degree`, that two strings of equal length share in place.

    A k-mer weighs 2 (degree - k + 1) / (degree (degree + 1)). One that is found s positions to the
    left or right, for s up to `shift`, counts 1 / (2 s) as much.

    Args:
        degree: The length of the longest substrings.
        shift: The largest displacement.
        columns: A window of positions (a slice), or the column that holds the strings.
        window: The window, when `columns` names the column.
        reverse_complement: For DNA, take the mean over both strands of the second string.
        name: The label in results and plots.
    """

    matrix_free = True

    def __init__(
        self,
        degree: int = 3,
        shift: int = 0,
        *,
        columns: Columns = None,
        window: slice | None = None,
        reverse_complement: bool = False,
        name: str | None = None,
    ) -> None:
        self.degree = whole("degree", degree)
        self.shift = whole("shift", shift, 0)
        super().__init__(
            columns=columns, window=window, reverse_complement=reverse_complement, name=name
        )

    def prepare(self, X: Data) -> Array:
        letters, lengths = self._letters(X)
        length = lengths.max(initial=0)
        _check_lengths(lengths.min(initial=length), length)
        return letters.reshape(len(lengths), length)

    def source(self) -> Hashable:
        if type(self).prepare is WeightedDegree.prepare:
            return "aligned strings", parse(self.columns), parse(self.window)
        return super().source()

    def strands(self, A: Array) -> list[Array]:
        """Prepared rows, and their reverse complements if those count too."""
        return [A, complemented(A)] if self.reverse_complement else [A]

    def block(self, A: Array, B: Array) -> Array:
        return _mean([self._block(A, strand) for strand in self.strands(B)])

    def diagonal(self, A: Array) -> Array:
        if self.reverse_complement:
            return super().diagonal(A)
        return _compare_with_self(A, self._scores(A), self.shifts(A))

    def apply(self, A: Array, B: Array, coef: Array) -> Array:
        return _mean([self._apply(A, strand, coef) for strand in self.strands(B)])

    def _block(self, A: Array, B: Array) -> Array:
        out = np.zeros((len(A), len(B)))
        if out.size == 0:
            return out
        _check_lengths(A.shape[1], B.shape[1])
        shifts = self.shifts(A)
        most = self.degree * (self.degree + 1)
        reach = len(shifts) // 2
        extra = -A.shape[1] % _STEP
        left = np.pad(A, ((0, 0), (reach, reach + extra)), constant_values=_OUTSIDE_A)
        # Narrow counters fit more strings in a vector; they are emptied before they overflow.
        counter = np.uint16 if _STEP * most < 2**16 else np.int64
        period = min(np.iinfo(counter).max // most // _STEP * _STEP, left.shape[1] * _STEP)
        for start in range(0, len(B), _PANEL):
            panel = B[start : start + _PANEL]
            padding = (0, -len(panel) % _LANES), (0, extra)
            right = np.pad(panel, padding, constant_values=_OUTSIDE_B).T.copy()
            runs, scores = np.zeros((2, right.shape[1]), counter)
            _compare(left, right, self.degree, shifts / most, period, runs, scores, start, out)
        return out

    def _apply(self, A: Array, B: Array, coef: Array) -> Array:
        out = np.zeros((len(coef), len(A)))
        if len(A) == 0 or len(B) == 0:
            return out
        _check_lengths(A.shape[1], B.shape[1])
        for task, weights in enumerate(coef):
            if not weights.any():
                continue
            used = np.flatnonzero(weights)
            found = weighted_matches(A, B[used], weights[used], self._scores(A), self.shifts(A))
            if found is None:
                return tiles.product(self._block, A, B, coef)
            out[task] = found
        return out

    def _scores(self, A: Array) -> Array:
        """Entry r is the total weight of the k-mers with k <= r."""
        run = np.arange(min(self.degree, A.shape[1]) + 1.0)
        return run * (2 * self.degree + 1 - run) / (self.degree * (self.degree + 1))

    def shifts(self, A: Array) -> Array:
        """The weights of the displacements, from furthest left to furthest right."""
        reach = min(self.shift, max(A.shape[1] - 1, 0))
        return 1 / np.maximum(2 * abs(np.arange(-reach, reach + 1)), 1)


def _mean(terms: list[Array]) -> Array:
    return terms[0] if len(terms) == 1 else (terms[0] + terms[1]) / 2


def _check_lengths(one: int, other: int) -> None:
    if one != other:
        raise ValueError(
            f"WeightedDegree needs strings of equal length, but got lengths {one} and {other}. "
            "Choose a window that all of them cover, or use Spectrum"
        )


@compiled
def _compare(
    A: Array,
    Bt: Array,
    degree: int,
    shifts: Array,
    period: int,
    runs: Array,
    scores: Array,
    start: int,
    out: Array,
) -> None:
    """Add the kernel to out[:, start:], comparing a letter of A with many strings of B at once.

    A run of r <= degree matches ends one k-mer of each length up to r, and together they weigh
    r (2 degree + 1 - r) / (degree (degree + 1)). `shifts` includes that denominator.
    """
    narrow = runs.dtype.type
    longest = narrow(degree)
    twice = narrow(2 * degree + 1)
    for i in range(len(A)):
        row = out[i, start : start + len(runs)]
        for s in range(len(shifts)):
            runs[:] = 0
            for first in range(0, len(Bt), period):
                scores[:] = 0
                for p in range(first, min(first + period, len(Bt)), _STEP):
                    a, b = A[i, p + s :], Bt[p:]
                    letters = a[0], a[1], a[2], a[3]
                    for j in range(len(runs)):
                        run = runs[j]
                        score = scores[j]
                        for q in range(_STEP):
                            longer = min(narrow(run + narrow(1)), longest)
                            run = longer if letters[q] == b[q, j] else narrow(0)
                            score = narrow(score + run * (twice - run))
                        runs[j] = run
                        scores[j] = score
                weight = shifts[s]
                for j in range(len(row)):
                    row[j] += weight * scores[j]


@compiled
def _compare_with_self(A: Array, scores: Array, shifts: Array) -> Array:
    out = np.zeros(len(A))
    reach = len(shifts) // 2
    longest = len(scores) - 1
    for i in range(len(A)):
        for s in range(reach + 1):
            a = A[i]
            b = A[i, s:]
            run = 0
            total = 0.0
            for p in range(len(b)):
                run = min(run + 1, longest) * (a[p] == b[p])
                total += scores[np.uint64(run)]
            out[i] += total * shifts[reach + s] * (2 if s else 1)
    return out
