"""Formulas as they would be written on a board: in one line of Unicode, or in LaTeX.

SymPy's own printers order terms alphabetically and draw a sum over six lines.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial, reduce
from typing import TypeVar

import sympy as sp

from unimkl.ops.symbolic import Reduction, Top, XLogX

T = TypeVar("T")

WIDTH = 72  # characters of a line, beyond which a sum or a sentence is broken
_REMEMBERED = 1024  # widths, or each level of a formula would print those below it twice
_LONG_FRACTION = 1000  # a denominator beyond which decimals are easier to read
_SUM, _OPEN, _PRODUCT, _POWER, _ATOM = range(5)  # _OPEN: like Σ x, it takes in what follows it
_ORDER = "C delta R P Y Z mu d y theta alpha z t u v c w K b beta".split()  # noqa: SIM905
_SYMBOLS = {
    "alpha": ("α", r"\alpha"),
    "beta": ("β", r"\beta"),
    "delta": ("δ", r"\delta"),
    "theta": ("θ", r"\theta"),
    "Theta": ("Θ", r"\Theta"),
    "mu": ("μ", r"\mu"),
    "xi": ("ξ", r"\xi"),
    "ones": ("1", r"\mathbf{1}"),
    "dots": ("…", r"\dots"),
}
_FRACTIONS = {(1, 2): "½", (1, 3): "⅓", (2, 3): "⅔", (1, 4): "¼", (3, 4): "¾"}
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_ESCAPES = {"\\": r"\backslash ", "^": r"\hat{}", "~": r"\sim ", "<": "< ", ">": "> "}

# Each form in text and in LaTeX; %s takes the parts in order.
_FORMS = {
    "group": ("(%s)", r"\left(%s\right)"),
    "index": ("%s_%s", "%s_{%s}"),
    "member": ("{%s∈G_%s}", r"%s \in G_{%s}"),
    "minus": ("−%s", "{-}%s"),
    "difference": ("%s − %s", "%s - %s"),
    "root": ("√%s", r"\sqrt{%s}"),
    "word": ("%s", r"\mathrm{%s}"),
    "call": ("%s(%s)", r"\operatorname{%s}\left(%s\right)"),
    "Sum": ("Σ_%s %s", r"\sum_{%s} %s"),
    "Largest": ("max_%s %s", r"\max_{%s} %s"),
    "Least": ("min_{%s≥0} %s", r"\min_{%s \ge 0} %s"),
    "Infimum": ("min_%s %s", r"\min_{%s} %s"),
    "Supremum": ("sup_%s %s", r"\sup_{%s} %s"),
    "Maximum": ("max_%s %s", r"\max_{%s} %s"),
    "In": ("{%s∈%s}", r"%s \in %s"),
    "Range": ("%s…%s", r"%s, \dots, %s"),
    "Vector": ("(%s)", r"\left(%s\right)"),
    "Entry": ("%s_%s", "{%s}_{%s}"),
    "Entries": ("%s_{%s}", "{%s}_{%s}"),
    "Total": ("Σ %s", r"\sum %s"),
    "Dot": ("%s'%s", r"{%s}^{\top} %s"),
    "Apply": ("%s %s", r"%s\, %s"),
    "Hadamard": ("%s∘%s", r"%s \circ %s"),
    "Lp": ("‖%s‖_%s", r"\left\lVert %s \right\rVert_{%s}"),
    "SumLargest": ("top_%s(%s)", r"\operatorname{top}_{%s}\left(%s\right)"),
    "Rows": ("[%s of each row]", r"\left[%s \text{ of each row}\right]"),
    "Columns": ("[%s of each column]", r"\left[%s \text{ of each column}\right]"),
    "R": ("R(%s)", r"R\left(%s\right)"),
    "J": ("J(%s)", r"J\left(%s\right)"),
    "Abs": ("|%s|", r"\left|%s\right|"),
    "Max": ("max(%s)", r"\max\left(%s\right)"),
    "Min": ("min(%s)", r"\min\left(%s\right)"),
    "exp": ("exp(%s)", r"\exp\left(%s\right)"),
    "log": ("log(%s)", r"\log\left(%s\right)"),
    "l": ("l(%s)", r"l\left(%s\right)"),
    "l*": ("l*(%s)", r"l^{*}\left(%s\right)"),
    "F": ("F(%s)", r"F\left(%s\right)"),
    "F*": ("F*(%s)", r"F^{*}\left(%s\right)"),
    "norm": ("‖%s‖", r"\left\lVert %s \right\rVert"),
    "dual_norm": ("‖%s‖_*", r"\left\lVert %s \right\rVert_{*}"),
    "Omega": ("Ω(%s)", r"\Omega\left(%s\right)"),
    "Omega*": ("Ω*(%s)", r"\Omega^{*}\left(%s\right)"),
    "Length": ("‖%s‖", r"\left\lVert %s \right\rVert"),
    "Inner": ("⟨%s⟩", r"\left\langle %s \right\rangle"),
    "Feature": ("φ_%s(%s)", r"\varphi_{%s}(%s)"),
    "Kernel": ("k_%s(%s, %s)", r"k_{%s}(%s, %s)"),
    "Partial": ("∂(%s)/∂%s", r"\frac{\partial\left(%s\right)}{\partial %s}"),
    "==": ("%s = %s", "%s = %s"),
    "<=": ("%s ≤ %s", r"%s \le %s"),
    ">=": ("%s ≥ %s", r"%s \ge %s"),
    "<": ("%s < %s", "%s < %s"),
    ">": ("%s > %s", "%s > %s"),
    "And": ("%s and %s", r"%s \text{ and } %s"),
    "Or": ("%s or %s", r"%s \text{ or } %s"),
    "case": ("%s if %s", r"%s & \text{if } %s"),
    "otherwise": ("%s otherwise", r"%s & \text{otherwise}"),
}
_OPERATORS = "Sum", "Largest", "Least", "Infimum", "Supremum", "Maximum"  # each binds an index
_MATRIX_ALGEBRA = "Dot", "Apply", "Hadamard"


class Printer:
    """Call it on a SymPy expression, or on a string of prose."""

    def __init__(self, latex: bool) -> None:
        self.latex = latex

    def __call__(self, x: sp.Basic, at_least: int = _SUM) -> str:
        """x, in brackets if it binds less tightly than `at_least`."""
        if isinstance(x, str):
            return _prose(x) if self.latex else x
        text, binding = self._print(x)
        return self.form("group", text) if binding < at_least else text

    def form(self, name: str, *parts: str) -> str:
        return _FORMS[name][self.latex] % parts

    def lines(self, lines: list[str]) -> str:
        """One formula that runs over several lines."""
        if not self.latex:
            return "\n".join(lines).replace("\n", "\n    ")
        rows = r" \\ &\quad ".join(lines)
        return lines[0] if len(lines) == 1 else rf"\begin{{aligned}} &{rows} \end{{aligned}}"

    def _print(self, x: sp.Basic) -> tuple[str, int]:
        name = type(x).__name__
        if x.is_Relational and x.rel_op in _FORMS:
            return self.form(x.rel_op, self(x.lhs), self(x.rhs)), _SUM
        if isinstance(x, sp.And | sp.Or):
            conditions = (self(a, _ATOM if a.is_Boolean else _SUM) for a in x.args)
            return reduce(partial(self.form, name), conditions), _SUM
        if isinstance(x, sp.Indexed):
            return self.form("index", self(x.base.label), "".join(map(self, x.indices))), _ATOM
        if isinstance(x, sp.Symbol | sp.Idx):
            return self._symbol(x.name), _ATOM
        if x.is_Add:
            return self.lines(self.sum_lines(x)), _SUM
        if isinstance(x, sp.Expr) and x.as_coeff_Mul()[0].is_extended_negative:
            return self.form("minus", self(-x, _OPEN)), _SUM
        if x.is_Number:
            return self._number(x)
        if x.is_Mul or (x.is_Pow and x.exp.is_negative):
            return self._product(x)
        if x.is_Pow:
            return self._power(x), _POWER
        if isinstance(x, sp.Sum):
            return self._operator("Sum", x.function, *x.variables), _OPEN
        if name in _OPERATORS:
            return self._operator(name, *x.args), _OPEN
        if isinstance(x, Reduction):  # of the whole vector, so its index is not shown
            vector = self(x.args[0].base.label if x.args[0].is_Indexed else x.args[0])
            if isinstance(x, Top):
                return self.form("SumLargest", self(x.args[2]), vector), _ATOM
            return self.form(name, vector), _ATOM
        if isinstance(x, XLogX):
            return f"{self(x.args[0], _POWER)} {self.form('log', self(x.args[0]))}", _PRODUCT
        if isinstance(x, sp.Piecewise):
            return self._cases(x), _ATOM
        if x.is_Function:
            return self._function(name, x.args)
        return (sp.latex(x) if self.latex else sp.sstr(x)), _ATOM if x.is_Atom else _PRODUCT

    def _symbol(self, name: str) -> str:
        if name in _SYMBOLS:
            return _SYMBOLS[name][self.latex]
        if numbered := re.fullmatch(r"([A-Za-z])(\d+)", name):
            letter, k = numbered.groups()
            return f"{{{letter}^{{({k})}}}}" if self.latex else f"{letter}⁽{k.translate(_RAISED)}⁾"
        return name if len(name) == 1 else self.form("word", name)

    def _function(self, name: str, arguments: tuple[sp.Expr, ...]) -> tuple[str, int]:
        if name in _MATRIX_ALGEBRA:
            left, right = self(arguments[0], _POWER), self(arguments[1], _PRODUCT)
            return self.form(name, left, right), _PRODUCT
        if name == "Total":
            return self.form(name, self(arguments[0], _OPEN)), _OPEN
        if name in ("Entry", "Entries"):
            return self.form(name, self(arguments[0], _ATOM), self._list(arguments[1:])), _ATOM
        if name not in _FORMS:
            word = name.replace("_", r"\_") if self.latex else name
            return self.form("call", word, self._list(arguments)), _ATOM
        if _FORMS[name][0].count("%s") == 1:
            return self.form(name, self._list(arguments)), _ATOM
        return self.form(name, *map(self, arguments)), _PRODUCT if name == "Partial" else _ATOM

    def _list(self, items: tuple[sp.Expr, ...]) -> str:
        lines = filled(items, lambda item: width(item) + len(", "))
        return self.lines(_with_commas([", ".join(map(self, line)) for line in lines]))

    def _number(self, x: sp.Expr) -> tuple[str, int]:
        if x is sp.oo:
            return (r"\infty" if self.latex else "∞"), _ATOM
        short = x.is_Rational and 1000 % x.q == 0 and (x.p, x.q) not in _FRACTIONS
        if not x.is_Rational or short or x.q > _LONG_FRACTION:
            return re.sub(r"e\+?(-?)0*(\d+)", self._exponent, f"{float(x):.6g}"), _ATOM
        if self.latex:
            return rf"\tfrac{{{x.p}}}{{{x.q}}}", _ATOM
        return (_FRACTIONS[x.p, x.q], _ATOM) if (x.p, x.q) in _FRACTIONS else (str(x), _OPEN)

    def _exponent(self, match: re.Match[str]) -> str:
        return rf" \cdot 10^{{{match[1]}{match[2]}}}" if self.latex else f"e{match[1]}{match[2]}"

    def sum_lines(self, x: sp.Expr) -> list[str]:
        """The terms of x in their conventional order, in as many lines as they need."""

        def place(term: sp.Expr) -> tuple[object, ...]:
            negative = bool(term.as_coeff_Mul()[0] < 0)
            # The regulariser comes first, and so does the 1 of 1 + exp(t).
            leads = term == 1 or "v" in _names(term)
            return negative, not leads, _rank(term), sp.count_ops(term)

        ordered = sorted(sp.Add.make_args(x), key=place)
        lines: list[str] = []
        for terms in filled(ordered, lambda term: width(term) + len(" + ")):
            text = "" if lines else self(terms.pop(0))
            for term in terms:
                if term.as_coeff_Mul()[0] < 0:
                    text = self.form("difference", text, self(-term, _OPEN))
                else:
                    text = f"{text} + {self(term)}"
            lines.append(text.lstrip())
        return lines

    def _product(self, x: sp.Expr) -> tuple[str, int]:
        number, rest = x.as_coeff_Mul()
        factors = sorted(
            sp.Mul.make_args(rest),
            key=lambda f: (self._open(f), f.is_Function or f.as_base_exp()[0].is_Add, _rank(f)),
        )
        below = [f.base**-f.exp for f in factors if f.is_Pow and f.exp.is_negative]
        above = [f for f in factors if not (f.is_Pow and f.exp.is_negative)]
        if below and number.is_Rational and 1 < number.q <= _LONG_FRACTION:
            number, below = sp.Integer(number.p), [sp.Integer(number.q), *below]
        above = [number, *above] if number != 1 or not above else above
        if not below:
            return self._factors(above, _OPEN), _OPEN if self._open(above[-1]) else _PRODUCT
        if self.latex:
            top, bottom = (self(s[0]) if len(s) == 1 else self._factors(s) for s in (above, below))
            return rf"\frac{{{top}}}{{{bottom}}}", _PRODUCT
        bottom = self(below[0], _POWER) if len(below) == 1 else f"({self._factors(below)})"
        return f"{self._factors(above)}/{bottom}", _PRODUCT

    @staticmethod
    def _open(x: sp.Expr) -> bool:
        return type(x).__name__ in (*_OPERATORS, "Total")

    def _factors(self, factors: list[sp.Expr], last: int = _PRODUCT) -> str:
        parts = [self(f, _PRODUCT) for f in factors[:-1]] + [self(factors[-1], last)]
        return (r"\, " if self.latex else " ").join(parts)

    def _power(self, x: sp.Pow) -> str:
        if x.exp == sp.S.Half:
            return self.form("root", self(x.base, _SUM if self.latex else _ATOM))
        base = self(x.base, _ATOM)
        exponent = str(x.exp) if x.exp.is_Rational else self(x.exp)
        if self.latex:
            return f"{base}^{{{exponent}}}"
        return base + (exponent.translate(_RAISED) if x.exp.is_Integer else f"^({exponent})")

    def _operator(self, name: str, body: sp.Expr, *indices: sp.Idx) -> str:
        deltas = [f for f in sp.Mul.make_args(body) if isinstance(f, sp.KroneckerDelta)]
        text = self(body / sp.Mul(*deltas), _OPEN)
        for index in indices:
            below = self(index)
            if deltas:  # membership of a group
                (group,) = (side for side in deltas[0].args if isinstance(side, sp.Idx))
                below = self.form("member", below, self(group))
            text = self.form(name, below, text)
        return text

    def _cases(self, x: sp.Expr) -> str:
        cases = [
            self.form("otherwise", self(value))
            if condition is sp.true
            else self.form("case", self(value), self(condition))
            for value, condition in x.args
        ]
        if self.latex:
            return r"\begin{cases} " + r" \\ ".join(cases) + r" \end{cases}"
        return "[" + self.lines(_with_commas(cases)) + "]"


@lru_cache(_REMEMBERED)
def width(x: sp.Basic | str) -> int:
    """Its characters as text, which stand for its width in LaTeX too."""
    text = Printer(latex=False)(x)
    return WIDTH if "\n" in text else len(text)


def filled(items: Iterable[T], size: Callable[[T], int]) -> list[list[T]]:
    """The items in lines, each as full as `WIDTH` allows."""
    lines: list[list[T]] = []
    room = 0
    for item in items:
        needed = size(item)
        if needed > room or not lines:
            lines.append([])
            room = WIDTH
        lines[-1].append(item)
        room -= needed
    return lines


def _with_commas(lines: list[str]) -> list[str]:
    return [line + "," for line in lines[:-1]] + lines[-1:]


def _names(x: sp.Expr) -> set[str]:
    return {symbol.name for symbol in x.atoms(sp.Symbol)}


def _rank(x: sp.Expr) -> float:
    """The average place of x's symbols in the conventional order."""
    places = [_ORDER.index(name) for name in _names(x) if name in _ORDER]
    return sum(places) / len(places) if places else len(_ORDER) * bool(x.free_symbols)


def _prose(text: str) -> str:
    """Text that stays text. Renderers disagree on escapes inside \\text, so they go outside it."""
    parts = re.split(r"([\\^~<>_{}$%&#])", text)
    return "".join(
        _ESCAPES.get(part, "\\" + part) if k % 2 else rf"\text{{{part}}}"
        for k, part in enumerate(parts)
        if part
    )
