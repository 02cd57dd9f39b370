"""What must hold of every printed formula."""

import re

import sympy as sp

LONGEST_LINE = 100
LEAKS = {
    "a class of cvxpy or SymPy": r"Approx|Pnorm|stack|Dummy|Sum\(|[a-z]+_[a-z]{2,}\(|<lambda>",
    "Python's indices or operators": r"\w\[|==|<=|>=|\*\*|@|&",
    "a long fraction": r"[1-9]\d{6}",
    "rounding noise": r"e-[1-9]\d|\binf\b|\bnan\b",
}
# All that Jupyter's MathJax, KaTeX and LaTeX with amsmath are asked to know.
COMMANDS = re.compile(
    "alpha|beta|delta|theta|Theta|mu|xi|varphi|Omega|begin|end|text|textbf|mathrm|mathbf|quad|"
    "qquad|left|right|lVert|rVert|langle|rangle|sum|max|min|sup|exp|log|sqrt|frac|tfrac|le|ge|in|"
    "dots|infty|partial|operatorname|top|circ|cdot|displaystyle"
)


def assert_reads_as_mathematics(problem):
    for shown in (problem.primal(), problem.dual(), problem.derivation()):
        text = str(shown)
        assert sp.pretty(shown, wrap_line=False).split() == text.split()
        assert max(map(len, text.splitlines())) <= LONGEST_LINE, text
        for kind, pattern in LEAKS.items():
            assert not re.search(pattern, text), f"{kind} in\n{text}"
        latex = shown._repr_latex_().replace(r"\{", "").replace(r"\}", "")
        assert latex.count("{") == latex.count("}")
        assert latex.count(r"\left") == latex.count(r"\right")
        assert all(map(COMMANDS.fullmatch, re.findall(r"\\([A-Za-z]+)", latex))), latex
    assert "nobreak" not in sp.latex(problem.dual().objective)
