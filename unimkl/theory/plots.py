"""Pictures of the bounds. Each function draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from unimkl.theory.bound import Bound
from unimkl.theory.conditions import require_low_correlation
from unimkl.theory.global_bounds import global_population_bound
from unimkl.theory.local_bounds import LOW_CORRELATION, local_lower_bound, local_upper_bound
from unimkl.theory.risk import crossover, excess_risk_bound, global_excess_risk_bound
from unimkl.theory.sparsity import smallest_radius
from unimkl.theory.spectra import Spectra, as_spectra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 51  # steps of 0.02 in q, which look smooth


def plot_against_n(
    spectra: Spectra | ArrayLike,
    ns: ArrayLike,
    *,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    L: float,
    F: float,
    x: float,
    centred: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the local and global excess-risk bounds against the sample size, and where they cross.

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        ns: The sample sizes at which to evaluate the bounds.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels, and None
            assumes nothing.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.
        x: The bounds hold with probability at least 1 − exp(−x).
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    spectra = as_spectra(spectra)
    sizes = _points(ns, "ns")
    shared = {"q": q, "D": D, "B": B, "L": L, "x": x}
    bound = partial(excess_risk_bound, spectra, c_delta=c_delta, F=F, centred=centred, **shared)
    local = [bound(n=n) for n in sizes]
    complexities = [global_population_bound(spectra, n=n, q=q, D=D, B=B) for n in sizes]
    global_bounds = [
        global_excess_risk_bound(R, M=spectra.M, n=n, **shared)
        for R, n in zip(complexities, sizes, strict=True)
    ]
    n = crossover(spectra, c_delta=c_delta, F=F, centred=centred, **shared)
    ax = _draw(ax, sizes, local, global_bounds)
    if sizes[0] <= n <= sizes[-1]:
        ax.plot(n, bound(n=n), "ko", label=f"crossover, n = {n:.2g}")
    return _finish(ax, "sample size n", "excess-risk bound", spectra.estimated)


def plot_against_M(
    spectra_of: Callable[[int], Spectra | ArrayLike],
    Ms: ArrayLike,
    r: float,
    *,
    n: float,
    q: float,
    D: float,
    B: float,
    c_delta: float | None,
    centred: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the bounds on the Rademacher complexity against the number of kernels.

    The lower bound is drawn only for uncorrelated kernels, with `c_delta=1` and `centred=False`.

    Args:
        spectra_of: A function from a number M to the spectra of M kernels.
        Ms: The numbers of kernels at which to evaluate the bounds.
        r: The level of the local class, which keeps the functions with E f² ≤ r.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels, and None
            assumes nothing.
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    families = [as_spectra(spectra_of(round(M))) for M in _points(Ms, "Ms")]
    counts = [spectra.M for spectra in families]
    local = [
        local_upper_bound(spectra, r, n=n, q=q, D=D, B=B, c_delta=c_delta, centred=centred)
        for spectra in families
    ]
    global_bounds = [global_population_bound(spectra, n=n, q=q, D=D, B=B) for spectra in families]
    ax = _draw(ax, counts, local, global_bounds)
    if c_delta == 1 and not centred:
        lower = [local_lower_bound(s, r, n=n, q=q, D=D, B=B, identical=False) for s in families]
        ax.plot(counts, lower, color="C2", linestyle="-.", label="local, lower bound")
    return _finish(ax, "number of kernels M", "Rademacher complexity", local[0].estimated)


def plot_against_p(
    spectra: Spectra | ArrayLike,
    betas: ArrayLike,
    *,
    n: float,
    B: float,
    c_delta: float,
    L: float,
    F: float,
    x: float,
    centred: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the low-correlation excess-risk bound against p, for several degrees of sparsity.

    At each p the class is the smallest that holds a predictor with ‖w*_m‖ = m^(−β). Each curve is
    divided by its least value, which a dot marks. The axis is linear in q = 2p/(p + 1).

    Args:
        spectra: The eigenvalues λ_mj of the M kernels, as an (M, J) array or a `Spectra`.
        betas: The exponents β, each of which gets a curve. A larger one is sparser.
        n: The number of training examples.
        B: An upper limit on k_m(x, x), for every kernel and input.
        c_delta: The low-correlation constant, in (0, 1]. It is 1 for uncorrelated kernels.
        L: The Lipschitz constant of the convex loss on the class.
        F: A constant with E (f − f*)² ≤ F · excess(f) on the class, whose best function is f*.
        x: The bound holds with probability at least 1 − exp(−x).
        centred: Whether `c_delta` holds only for the centred functions f_m − E f_m.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    kernels = as_spectra(spectra)
    c = require_low_correlation(c_delta)
    qs = np.linspace(1, 2, _CURVE_POINTS)

    def bound(beta: float, q: float) -> float:
        D = smallest_radius(beta, M=kernels.M, q=q)
        return excess_risk_bound(
            kernels, n=n, q=q, D=D, B=B, c_delta=c, L=L, F=F, x=x, centred=centred
        ).candidates[LOW_CORRELATION]

    curves = {beta: np.array([bound(beta, q) for q in qs]) for beta in _points(betas, "betas")}
    ax = _axes(ax)
    for beta, curve in curves.items():
        least = [int(curve.argmin())]
        ax.plot(qs, curve / curve.min(), marker="o", markevery=least, label=f"β = {beta:g}")
    ticks = {"1": 1, "4/3": 8 / 7, "2": 4 / 3, "4": 8 / 5, "8": 16 / 9, "∞": 2}
    ax.set_xticks(list(ticks.values()), list(ticks))
    return _finish(ax, "norm p on the kernel weights", "bound / its minimum", kernels.estimated)


def _points(values: ArrayLike, name: str) -> list[float]:
    points = np.unique(np.asarray(values, dtype=float))
    if points.size == 0 or np.isnan(points).any():
        raise ValueError(f"{name} must hold at least one number, and no NaN")
    return points.tolist()


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def _draw(
    ax: "Axes | None", points: Sequence[float], local: list[Bound], global_bounds: list[Bound]
) -> "Axes":
    ax = _axes(ax)
    for i, name in enumerate(local[0].candidates):
        values = [bound.candidates[name] for bound in local]
        ax.loglog(points, values, color=f"C{i}", label=f"local, {name}")
    ax.loglog(points, global_bounds, color="black", linestyle="--", label="global")
    return ax


def _finish(ax: "Axes", xlabel: str, ylabel: str, estimated: bool) -> "Axes":
    ax.set(xlabel=xlabel, ylabel=ylabel + (" (estimated)" if estimated else ""))
    ax.legend(frameon=False, fontsize="small")
    return ax
