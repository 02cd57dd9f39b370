"""SymPy objects that span several lines: text in a terminal, and LaTeX in Jupyter."""

from collections.abc import Iterator

import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.pretty.stringpict import prettyForm

from unimkl.formulations.symbolic.printing import Printer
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
        width = max(len(label) + 2 * bool(label) for label, _ in rows)
        return printable("\n".join(f"{label:<{width}}{text}".rstrip() for label, text in rows))

    def _pretty(self, printer: object) -> prettyForm:
        return prettyForm(self._sympystr(printer))

    def _latex(self, printer: object) -> str:
        show = Printer(latex=True)
        lines = [rf"{show(label)} \quad & {text}" for label, text in self.rows(show)]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


class Line(Display):
    """Prose and formulas, run together."""

    def rows(self, show: Printer) -> Iterator[Row]:
        yield "", "".join(show(a.name if isinstance(a, Str) else a) for a in self.args)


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
        yield self.sense, show(self.objective)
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
    for k, this in enumerate(given):
        if k and type(given[k - 1]) is type(this) and given[k - 1].rhs == this.lhs:
            lines[-1] = show.form(this.rel_op, lines[-1], show(this.rhs))
        else:
            lines.append(show(this))
    return lines
