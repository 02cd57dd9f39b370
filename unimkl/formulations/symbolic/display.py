"""SymPy objects that span several lines: text in a terminal, and LaTeX in Jupyter."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, pairwise

import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.pretty.stringpict import prettyForm

from unimkl.formulations.symbolic.printing import WIDTH, Printer, filled, width
from unimkl.text import printable

Row = tuple[str, str]  # a label, and what stands beside it


class Display(sp.Basic):
    """Strings among the arguments are prose."""

    def __new__(cls, *args: sp.Basic | str) -> "Display":
        return super().__new__(cls, *(Str(a) if isinstance(a, str) else sp.S(a) for a in args))

    def rows(self, show: Printer) -> Iterator[Row]:
        """What to print, line by line."""
        raise NotImplementedError

    def _sympystr(self, printer: object) -> str:
        rows = list(self.rows(Printer(latex=False)))
        margin = max(len(label + "  ") if label else 0 for label, _ in rows)
        lines = (
            f"{'' if k else label:<{margin}}{line}".rstrip()
            for label, text in rows
            for k, line in enumerate(text.split("\n"))
        )
        return printable("\n".join(lines))

    def _pretty(self, printer: object) -> prettyForm:
        return prettyForm(self._sympystr(printer))

    def _latex(self, printer: object) -> str:
        show = Printer(latex=True)
        lines = [rf"{show(label)} \quad & {text}" for label, text in self.rows(show)]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


class Line(Display):
    """Prose and formulas, run together, and broken at spaces where they grow too long."""

    def rows(self, show: Printer) -> Iterator[Row]:
        for words in filled(self._words(), lambda word: sum(map(width, word))):
            runs = groupby(chain(*words), lambda part: isinstance(part, str))
            parts = (["".join(run)] if is_prose else run for is_prose, run in runs)
            yield "", "".join(map(show, chain.from_iterable(map(list, parts))))

    def _words(self) -> list[list[str | sp.Basic]]:
        """What stays on one line: each word ends with a space."""
        words: list[list[str | sp.Basic]] = [[]]
        for part in self.args:
            for piece in (
                re.findall(r"[^ ]* |[^ ]+", part.name) if isinstance(part, Str) else [part]
            ):
                words[-1].append(piece)
                if isinstance(piece, str) and piece.endswith(" "):
                    words.append([])
        return words


class Statement(Display):
    """An optimisation problem: (objective, variables, constraints, lines that explain symbols)."""

    sense: str

    @property
    def objective(self) -> sp.Expr:
        """A SymPy expression."""
        return self.args[0]

    @property
    def variables(self) -> sp.Tuple:
        """What is optimised over."""
        return self.args[1]

    @property
    def constraints(self) -> sp.Tuple:
        """SymPy relations. Each holds for every value of its free indices."""
        return self.args[2]

    def rows(self, show: Printer) -> Iterator[Row]:
        for k, text in enumerate(show.sum_lines(self.objective)):
            yield "" if k else self.sense, text
        yield "over", show(", ").join(map(show, self.variables))
        for k, text in enumerate(relations(self.constraints, show)):
            yield "" if k else "subject to", text
        for k, (_, text) in enumerate(
            row for line in self.args[3].args for row in rows(line, show)
        ):
            yield "" if k else "where", text


class Minimise(Statement):
    """A minimisation problem."""

    sense = "minimise"


class Maximise(Statement):
    """A maximisation problem."""

    sense = "maximise"


def rows(x: sp.Basic, show: Printer) -> Iterator[Row]:
    """The lines of a display, of a tuple of relations, or of one formula."""
    if isinstance(x, Display):
        yield from x.rows(show)
    else:
        yield from (("", text) for text in relations(x if isinstance(x, sp.Tuple) else [x], show))


def relations(given: sp.Tuple, show: Printer) -> list[str]:
    """One line for each relation, but a ≤ b followed by b ≤ c becomes a ≤ b ≤ c; likewise =."""
    lines: list[str] = []
    length = 0
    for k, this in enumerate(given):
        if not k or type(given[k - 1]) is not type(this) or given[k - 1].rhs != this.lhs:
            lines.append(show(this))
            length = width(this)
        elif (length := length + width(this.rhs)) <= WIDTH:
            lines[-1] = show.form(this.rel_op, lines[-1], show(this.rhs))
        else:
            lines.append(show.form(this.rel_op, r"\quad" if show.latex else "   ", show(this.rhs)))
            length = width(this.rhs)
    return lines


def equal(*sides: sp.Expr) -> sp.Tuple:
    """a = b = ..., as relations that SymPy leaves alone."""
    return sp.Tuple(*(sp.Eq(a, b, evaluate=False) for a, b in pairwise(sides)))


def at_most(*sides: sp.Expr) -> sp.Tuple:
    """a ≤ b ≤ ..., likewise, without the sides that are infinite."""
    finite = [side for side in map(sp.S, sides) if not side.has(sp.oo, -sp.oo)]
    return sp.Tuple(*(sp.Le(a, b, evaluate=False) for a, b in pairwise(finite)))
