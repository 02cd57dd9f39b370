"""Reading DNA and protein strings."""

import numpy as np
from scipy import sparse

from unimkl.arguments import flag
from unimkl.arrays import Array, Data
from unimkl.frames import MissingValues, NamedColumns, is_frame, is_missing
from unimkl.kernels.base import Kernel
from unimkl.kernels.columns import Columns, describe, parse, select

ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ*-"

_UNKNOWN = 255
_LETTERS = {
    ord(case): code for code, letter in enumerate(ALPHABET) for case in letter + letter.lower()
}
_CODES = bytes(_LETTERS.get(byte, _UNKNOWN) for byte in range(256))  # for `bytes.translate`
_BASES = "ACGTRYKMBVDHSWN-"  # with IUPAC's codes for ambiguous bases
_PAIRED = "TGCAYRMKVBHDSWN-"
_COMPLEMENTS = np.full(len(ALPHABET), _UNKNOWN, np.uint8)
_COMPLEMENTS[list(map(ALPHABET.index, _BASES))] = list(map(ALPHABET.index, _PAIRED))


class StringKernel(Kernel):
    """A kernel on a window of the strings in one column.

    The strings may hold the letters A to Z in either case, "*" and "-".

    Args:
        columns: A window of positions (a slice or a run of positions), or the column that holds the
            strings. By default, X has only one column.
        window: The window, as a slice, when `columns` names the column. By default, the whole
            string.
        reverse_complement: For DNA, whether a string and its reverse complement count as the same.
        name: The label in results and plots.
    """

    reverse_complement = False

    def __init__(
        self,
        *,
        columns: Columns = None,
        window: slice | None = None,
        reverse_complement: bool = False,
        name: str | None = None,
    ) -> None:
        self.window = window
        self.reverse_complement = flag("reverse_complement", reverse_complement)
        super().__init__(columns=columns, name=name)
        self.place()

    def lacking(self, X: Data) -> Array:
        return is_missing(_column(X, self.place()[0]))

    def _public(self) -> dict[str, object]:
        return super()._public() | {"reverse_complement": self.reverse_complement}

    def _letters(self, X: Data) -> tuple[Array, Array]:
        """The codes of all the windows, joined, and the length of each window."""
        column, window = self.place()
        strings = [string[window] for string in _strings(X, column)]
        text = "".join(strings)
        if strings and not text:
            place = "" if window == slice(None) else f" in the window {describe(window)}"
            raise ValueError(f"the strings have no letters{place}")
        codes = text.encode("ascii", "replace").translate(_CODES)
        if (bad := codes.find(_UNKNOWN)) >= 0:
            raise ValueError(
                f"the strings contain {text[bad]!r}, but {type(self).__name__} reads only the "
                "letters A to Z in either case, '*' and '-'"
            )
        return np.frombuffer(codes, np.uint8).copy(), np.array([*map(len, strings)], dtype=np.intp)

    def place(self) -> tuple[Columns, slice]:
        """The column that holds the strings (None if X has only one), and the window."""
        kind, items = parse(self.columns)
        column = self.columns
        window = self.window
        run = kind == "positions" and len(items) > 1 and (np.diff(items) == 1).all()
        if kind == "slice" or (run and items[0] >= 0):
            if window is not None:
                raise ValueError("columns and window both give a window of positions: drop one")
            column = None
            window = slice(items[0], items[-1] + 1) if run else slice(*items)
        elif kind != "mask" and len(items) > 1:
            raise ValueError(
                "columns of a string kernel must be a window of consecutive positions, or the one "
                f"column that holds the strings; got {self.columns!r}"
            )
        if window is None:
            return column, slice(None)
        if not isinstance(window, slice) or _step(window) not in (None, 1):
            raise ValueError(f"a window must be a slice of consecutive positions; got {window!r}")
        return column, window


def complemented(letters: Array) -> Array:
    """The other strand of DNA, read in its own direction along the last axis."""
    paired = _COMPLEMENTS[letters[..., ::-1]]
    if (paired == _UNKNOWN).any():
        raise ValueError(
            f"reverse_complement=True is for DNA, but the strings contain "
            f"{ALPHABET[letters[..., ::-1][paired == _UNKNOWN][0]]!r}. For RNA, write T for U"
        )
    return np.ascontiguousarray(paired)


def _step(window: slice) -> int | None:
    """Raises ValueError unless it is a slice of positions."""
    _, (_, _, step) = parse(window)
    return step


def _strings(X: Data, column: Columns) -> list[str]:
    values = _column(X, column)
    strings = [x.decode("latin-1") if isinstance(x, bytes) else x for x in values.tolist()]
    for row, string in enumerate(strings):
        if not isinstance(string, str):
            kind = MissingValues if is_missing(values[row : row + 1]).any() else ValueError
            raise kind(f"a string kernel needs strings, but row {row} holds {string!r}")
    return strings


def _column(X: Data, column: Columns) -> Array:
    if isinstance(X, str | bytes) or sparse.issparse(X):
        raise ValueError(f"X must be a list of strings, one per example, not a {type(X).__name__}")
    if not (isinstance(X, NamedColumns) or is_frame(X)):
        X = np.asarray(X, dtype=object)
        X = X[:, None] if X.ndim == 1 else X
    part = select(X, column)
    if part.shape[1] != 1:
        raise ValueError(
            f"a string kernel reads one column of strings, but got {part.shape[1]} columns. Choose "
            "it with columns=<name or position>, and positions within it with window=<slice>"
        )
    return part[:, 0]
