"""What the theory says about one fitted model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from unimkl.arrays import Array, Data
from unimkl.banks import Bank
from unimkl.norms import BlockLp, LpWeights, Regulariser
from unimkl.ops import pnorm
from unimkl.parameters import has_formula_of
from unimkl.problem import Problem
from unimkl.solution import Solution
from unimkl.text import printable
from unimkl.theory.bound import Bound
from unimkl.theory.conditions import check_class
from unimkl.theory.estimation import EstimatedSpectra, estimate_spectra
from unimkl.theory.global_bounds import global_bound, global_population_bound
from unimkl.theory.local_bounds import local_upper_bound
from unimkl.theory.risk import crossover, excess_risk_bound, global_excess_risk_bound

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_SHOWN = 10  # kernels in the printed table


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The bounds for the smallest class {‖w‖_{2,q} ≤ D} that holds a model. Print it to read it.

    Attributes:
        n: The number of training examples.
        q: The exponent of the block norm of the class.
        D: The model's ‖w‖_{2,q}, or the largest if there are several tasks.
        r: The model's mean f² on the training set without its intercept, or the largest likewise.
        names: The kernels' names.
        block_norms: Each kernel's ‖w_m‖, in the task that sets D.
        spectra: The estimated spectra, with B, c_δ and the rates of decay.
        bounds: Each bound, under its description.
        notes: Sentences that say what was assumed and what was left out.
    """

    n: int
    q: float
    D: float
    r: float
    names: tuple[str, ...]
    block_norms: Array
    spectra: EstimatedSpectra
    bounds: dict[str, Bound]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        spectra = self.spectra
        lines = [
            f"Learning theory for {spectra.M} kernels on {self.n} examples",
            f"Smallest class that holds the model: q = {self.q:.4g}, D = {self.D:.4g}, "
            f"r = {self.r:.4g}",
            "",
            f"Estimates from {spectra.values.shape[1]} examples: B = {spectra.B:.4g}, "
            f"c_delta = {spectra.c_delta:.3g} (optimistic)",
            *self._kernel_table(),
            "",
        ]
        for description, bound in self.bounds.items():
            kind = "estimate" if bound.estimated else "computed"
            lines.append(f"{description:<36}{bound:>10.4g}  {kind}, {bound.name} bound")
        return printable("\n".join([*lines, "", *(f"- {note}" for note in self.notes)]))

    def _kernel_table(self) -> list[str]:
        decay = self.spectra.decay
        order = np.argsort(-self.block_norms, kind="stable")
        width = max(len("kernel"), *(len(self.names[m]) for m in order[:_SHOWN]))
        lines = [f"  {'kernel':<{width}}{'|w_m|':>10}{'trace':>10}{'rank':>6}{'decay alpha':>13}"]
        for m in order[:_SHOWN]:
            alpha = "-" if np.isnan(decay.alpha[m]) else f"{decay.alpha[m]:.2f}"
            lines.append(
                f"  {self.names[m]:<{width}}{self.block_norms[m]:>10.3g}"
                f"{self.spectra.traces[m]:>10.3g}{decay.rank[m]:>6}{alpha:>13}"
            )
        if len(order) > _SHOWN:
            lines.append(f"  and {len(order) - _SHOWN} more")
        return lines


def report(
    model: "Problem | BaseEstimator",
    data: Data,
    *,
    q: float | None = None,
    c_delta: float | None = None,
    L: float | None = None,
    F: float | None = None,
    x: float = 3.0,
    max_rows: int = 500,
    random_state: int | None = 0,
) -> Report:
    """Evaluate the bounds for the smallest class that holds a fitted model.

    Call it as `report(problem, solution)` or as `report(estimator, X_train)`.

    Args:
        model: A `Problem`, or a fitted estimator. For an estimator, D, r and L are in the units of
            the problem that it solved, `model.problem(X, y)`.
        data: The problem's `Solution`, or the estimator's training X.
        q: The exponent of the block norm of the class. By default it is the model's own, or 2 if
            its regulariser has none.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels, and None
            assumes nothing.
        L: The Lipschitz constant of the loss. Without it, there are no excess-risk bounds.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*. The
            local excess-risk bound needs it, as well as L.
        x: The excess-risk bounds hold with probability at least 1 − exp(−x).
        max_rows: The spectra are estimated from at most this many examples.
        random_state: The seed for the choice of those examples.

    Returns:
        The bounds, with the estimates and the assumptions that they rest on.

    Raises:
        ValueError: If the model is constant, the data are not of the size that it was fitted on, or
            F is given without L.
    """
    if F is not None and L is None:
        raise ValueError("F is used only together with L, the loss's Lipschitz constant")
    bank, norm, solutions = _unpack(model, data)
    if q is None:
        q = norm.q if has_formula_of(norm, BlockLp) else 2.0
    check_class(q, 1.0)
    block_norms, r = _size(bank, solutions, q)
    n = bank.n
    D = pnorm(block_norms, q)
    if D == 0:
        raise ValueError("the model is constant (w = 0), so its class has no complexity to bound")

    spectra = estimate_spectra(bank, max_rows=max_rows, random_state=random_state)
    shared = {"q": q, "D": D, "B": spectra.B}
    local = local_upper_bound(spectra, r, n=n, c_delta=c_delta, **shared)
    R = global_population_bound(spectra, n=n, **shared)
    bounds = {
        "global complexity, on this sample": global_bound(bank.traces / n, n=n, q=q, D=D),
        "global complexity, in the population": R,
        "local complexity at level r": local,
    }
    notes = [
        "Estimates rest on sample eigenvalues, which are biased: they are no guarantees.",
        "D and r come from the fitted model, but the theorems fix the class in advance.",
        "The theorems assume independent, equally weighted examples and no intercept.",
    ]
    if c_delta is not None:
        notes.append(f"Assumed: c_delta = {c_delta:g}.")
    notes += [f"Left out: {reason}." for reason in local.skipped]
    if L is None:
        notes.append("Left out: the excess-risk bounds need L, the loss's Lipschitz constant.")
    else:
        bounds["excess risk, global"] = global_excess_risk_bound(
            R, M=bank.M, n=n, L=L, x=x, **shared
        )
        notes.append(
            f"Assumed: L = {L:g}. Excess risks hold with probability >= {-np.expm1(-x):.4g}."
        )
        if F is None:
            notes.append("Left out: the local excess-risk bound needs the variance constant F.")
        else:
            risk = {"c_delta": c_delta, "L": L, "F": F, "x": x, **shared}
            bounds["excess risk, local"] = excess_risk_bound(spectra, n=n, **risk)
            bounds["n at which local beats global"] = crossover(spectra, **risk)
            notes.append(f"Assumed: F = {F:g}.")
    return Report(n, q, D, r, tuple(bank.names), block_norms, spectra, bounds, tuple(notes))


def _unpack(
    model: "Problem | BaseEstimator", data: Data
) -> tuple[Bank, Regulariser, list[Solution]]:
    """There are several solutions when each task has its own kernel weights."""
    if isinstance(model, Problem) and isinstance(data, Solution):
        bank = model.bank
        norm = model.norm
        solutions = [data]
    elif not isinstance(model, Problem) and hasattr(model, "solution_"):
        bank = model.bank(data)
        norm = model.norm or LpWeights(model.p)
        solutions = model.solution_ if isinstance(model.solution_, list) else [model.solution_]
    else:
        raise ValueError(
            "report takes a Problem and its Solution, or a fitted estimator and its training X"
        )
    M = len(solutions[0].theta)
    n = len(solutions[0].alpha)
    if (M, n) != (bank.M, bank.n):
        raise ValueError(
            f"the model was fitted to {M} kernels on {n} examples, "
            f"but was given {bank.M} kernels on {bank.n}"
        )
    return bank, norm, solutions


def _size(bank: Bank, solutions: list[Solution], q: float) -> tuple[Array, float]:
    """The block norms of the task with the largest ‖w‖_{2,q}, and the largest mean f²."""
    norms = []
    squares = []
    for solution in solutions:
        for alpha in solution.alpha.reshape(bank.n, -1).T:
            products = bank.products(np.array([alpha]))
            norms.append(solution.theta * np.sqrt(np.maximum(products.forms, 0)))
            squares.append(float(np.mean(products.combined(solution.theta) ** 2)))
    return max(norms, key=lambda v: pnorm(v, q)), max(squares)
