"""Names for array types and for the limits of a double, and ragged lists of indices."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Indices = NDArray[np.intp]
#: Examples as a user holds them: an array, a sparse matrix, a data frame or a list.
Data = Any

EPSILON = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)  # keeps a divisor from being 0


@dataclass(frozen=True, eq=False)
class Segments:
    """Lists that are not empty, laid end to end: list m is `items[starts[m]:starts[m + 1]]`."""

    items: Indices
    starts: Indices

    @classmethod
    def of_sizes(cls, sizes: ArrayLike) -> "Segments":
        """0, 1, 2, … in runs of these lengths."""
        starts = np.concatenate([[0], np.cumsum(sizes, dtype=np.intp)])
        return cls(np.arange(starts[-1]), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, m: int) -> Indices:
        return self.items[self.starts[m] : self.starts[m + 1]]

    @property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    @property
    def spans(self) -> list[slice]:
        """Where each list lies among the items."""
        return [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def totals(self, values: Array) -> Array:
        """The sum over each list of the values at its items."""
        return np.add.reduceat(values[self.items], self.starts[:-1])

    def spread(self, values: Array) -> Array:
        """Each list's value, for each of its items."""
        return np.repeat(values, self.sizes)

    def take(self, kept: Indices) -> "Segments":
        new = Segments.of_sizes(self.starts[kept + 1] - self.starts[kept])
        places = new.items + new.spread(self.starts[kept] - new.starts[:-1])
        return Segments(self.items[places], new.starts)

    def renumbered(self) -> "Segments":
        return Segments(np.arange(len(self.items)), self.starts)
