"""The spectrum kernel of Leslie, Eskin and Noble (2002).

k(x, z) = Σ_u n_u(x) n_u(z), where n_u(x) counts the occurrences in x of the k-mer u.
"""

import numpy as np
from scipy import sparse

from unimkl.arguments import whole
from unimkl.arrays import Array, Data
from unimkl.kernels.base import FeatureKernel
from unimkl.kernels.columns import Columns, Rows
from unimkl.kernels.sequences import ALPHABET, StringKernel, complemented
from unimkl.runtime import compiled

_RADIX = len(ALPHABET)
_EXACT = 13  # the largest k for which every k-mer has its own 63-bit number
_HASH_BITS = 62  # of the number of a longer k-mer
_MIXER = np.uint64(0xBF58476D1CE4E5B9)  # a multiplier of SplitMix64, which scatters the bits


class Spectrum(StringKernel, FeatureKernel):
    """The inner product of the counts of all overlapping k-mers. Lengths may differ.

    Beyond k = 13, k-mers are told apart by a 62-bit hash: among ten million distinct ones, the
    chance that any two are confused is about 1e-5.

    Args:
        k: The length of the substrings.
        columns: A window of positions (a slice), or the column that holds the strings.
        window: The window, when `columns` names the column.
        reverse_complement: For DNA, count a k-mer and its reverse complement as one.
        name: The label in results and plots.
    """

    def __init__(
        self,
        k: int = 3,
        *,
        columns: Columns = None,
        window: slice | None = None,
        reverse_complement: bool = False,
        name: str | None = None,
    ) -> None:
        self.k = whole("k", k)
        super().__init__(
            columns=columns, window=window, reverse_complement=reverse_complement, name=name
        )

    def prepare(self, X: Data) -> Rows:
        letters, lengths = self._letters(X)
        starts = np.concatenate([[0], np.cumsum(np.maximum(lengths - self.k + 1, 0))])
        kmers = _number(letters, lengths, starts, self.k)
        if self.reverse_complement:
            other = _number(
                complemented(letters), lengths[::-1].copy(), starts[-1] - starts[::-1], self.k
            )
            kmers = np.minimum(kmers, other[::-1])
        shape = len(lengths), _RADIX**self.k if self.k <= _EXACT else 2**_HASH_BITS
        counts = sparse.csr_array((np.ones(len(kmers)), kmers, starts), shape=shape)
        counts.sum_duplicates()
        return counts

    def kmers(self, columns: Array) -> list[str]:
        """The k-mers that these columns of the prepared rows count."""
        if self.k > _EXACT:
            raise ValueError(
                f"{self.label} knows its k-mers only by a hash, as k exceeds {_EXACT}."
            )
        digits = columns[:, None] // _RADIX ** np.arange(self.k)[::-1] % _RADIX
        return ["".join(row) for row in np.array(list(ALPHABET))[digits].tolist()]


@compiled
def _number(letters: Array, lengths: Array, starts: Array, k: int) -> Array:
    """The column of every k-mer; those of string i begin at starts[i]."""
    out = np.empty(starts[-1], np.int64)
    offset = 0
    for i in range(len(lengths)):
        for position in range(starts[i + 1] - starts[i]):
            code = np.uint64(0)
            for letter in letters[offset + position : offset + position + k]:
                if k <= _EXACT:
                    code = code * np.uint64(_RADIX) + letter
                else:
                    code = (code + letter + np.uint64(1)) * _MIXER
                    code ^= code >> np.uint64(31)
            out[starts[i] + position] = code if k <= _EXACT else code >> np.uint64(64 - _HASH_BITS)
        offset += lengths[i]
    return out
