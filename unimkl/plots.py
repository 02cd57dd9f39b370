"""Pictures of kernel weights, of importances, of what strings contribute, and of convergence.

Each function draws on `ax`, or on a new figure, and returns the axes. They need matplotlib.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from unimkl.arguments import whole
from unimkl.arrays import Array, Indices
from unimkl.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from unimkl.estimators.base import BaseMKL
    from unimkl.inspection import Importances, KmerWeights, PositionWeights, Stability

__all__ = [
    "plot_convergence",
    "plot_importances",
    "plot_kmer_weights",
    "plot_position_weights",
    "plot_weight_path",
    "plot_weights",
]

_SMALLEST_GAP = 1e-16  # rounding; a logarithmic axis cannot show 0
_LONGEST = 48  # characters of a kernel's name


def plot_weights(
    model: "BaseMKL | Solution",
    names: Sequence[str] | None = None,
    *,
    top: int = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the largest kernel weights as named bars.

    If each task has its own weights, a bar is their mean and each task is a dot.

    Args:
        model: A fitted estimator or a `Solution`.
        names: A name for each kernel. By default an estimator's own names are used, and a
            `Solution`'s kernels are numbered.
        top: The most kernels to show.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    theta = np.array([solution.theta for solution in _solutions(model)])
    labels = _names(model, names, theta.shape[1])
    shown = _heaviest(theta.mean(axis=0), top)
    ax = _axes(ax, height=1.2 + 0.25 * len(shown))
    places = np.arange(len(shown))
    ax.barh(places, theta.mean(axis=0)[shown], label="mean")
    if len(theta) > 1:
        ax.plot(theta[:, shown].ravel(), np.tile(places, len(theta)), "k.", label="each task")
        ax.legend()
    _name_rows(ax, [labels[m] for m in shown])
    hidden = f" (the heaviest {len(shown)} of {len(labels)})" if len(shown) < len(labels) else ""
    ax.set_xlabel("kernel weight θ" + hidden)
    return ax


def plot_weight_path(
    path: "Mapping[tuple[float, float | None], Solution] | Mapping[float, BaseMKL | Solution]",
    names: Sequence[str] | None = None,
    *,
    top: int = 8,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each kernel's share of the total weight against p.

    Args:
        path: What `solve_path(problem, ps=...)` returns for one C, or a dict from p to a fitted
            estimator or a `Solution`.
        names: A name for each kernel. By default an estimator's own names are used, and a
            `Solution`'s kernels are numbered.
        top: How many kernels to colour and name, from those whose share gets largest. The rest are
            grey.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    models = {key[1] if isinstance(key, tuple) else key: model for key, model in path.items()}
    if not models or len(models) < len(path) or None in models:
        raise ValueError("path must hold one model for each p, all at the same C.")
    ps = sorted(cast(dict[float, object], models))
    theta = np.array([np.mean([s.theta for s in _solutions(models[p])], axis=0) for p in ps])
    share = theta / theta.sum(axis=1, keepdims=True)
    labels = _names(models[ps[0]], names, theta.shape[1])
    shown = _heaviest(share.max(axis=0), top)
    ax = _axes(ax)
    places = np.arange(len(ps))  # evenly spaced, so that p = ∞ has a place
    ax.plot(places, np.delete(share, shown, axis=1), color="0.8", linewidth=0.8)
    lines = ax.plot(places, share[:, shown], marker="o", markersize=4)
    # A legend would drop a name that starts with an underscore, and parse one with dollars.
    for text, m in zip(ax.legend(lines, ["-"] * len(lines)).get_texts(), shown, strict=True):
        text.set(text=labels[m], parse_math=False)
    ax.set_xticks(places, ["∞" if p == np.inf else f"{p:.4g}" for p in ps])
    ax.set(xlabel="p", ylabel="share of the total weight")
    return ax


def plot_importances(
    importances: "Importances",
    stability: "Stability | None" = None,
    *,
    top: int = 20,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the importances of kernels or groups as bars, with one standard error either way.

    Args:
        importances: The result of `kernel_importances`.
        stability: The result of `weight_stability` for the same kernels or groups. It adds a panel
            on the right, with a dot for their share of the weight in each resample.
        top: The most bars to show, from the most important on.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that hold the bars.
    """
    if stability is not None and len(stability.names) != len(importances.names):
        raise ValueError("importances and stability must have the same kernels or groups.")
    labels = _names(None, importances.names, len(importances.mean))
    shown = _heaviest(importances.mean, top)
    ax = _axes(ax, height=1.4 + 0.3 * len(shown))
    ax.barh(range(len(shown)), importances.mean[shown], xerr=importances.error[shown])
    ax.axvline(0, color="k", linewidth=0.8)
    _name_rows(ax, [labels[m] for m in shown])
    ax.set_xlabel("rise in held-out loss without it")
    if stability is not None:
        halves = (ax.get_subplotspec() or ax.figure.add_gridspec()[0]).subgridspec(1, 2)
        ax.set_subplotspec(halves[0])
        right = ax.figure.add_subplot(halves[1], sharey=ax)
        shares = stability.shares[:, shown]
        right.plot(shares, np.indices(shares.shape)[1], "o", color="C1", alpha=0.3, markersize=5)
        right.plot(shares.mean(axis=0), range(len(shown)), "k|", markersize=14)
        right.set(xlabel="share of θ in each resample", xlim=np.array([-0.05, 1.1]) * shares.max())
        ax.locator_params("x", nbins=5)
        right.tick_params(labelleft=False)
    return ax


def plot_kmer_weights(
    weights: "KmerWeights", *, top: int = 20, task: int | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw the k-mers of largest effect as signed bars.

    Args:
        weights: The result of `kmer_weights`.
        top: The most k-mers to show.
        task: The position of the class or target to show. It is needed if the model has several.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    values = _of_task(weights.weights, 1, task)
    shown = _heaviest(np.abs(values), top)
    shown = shown[np.argsort(-values[shown])]
    ax = _axes(ax, height=1.2 + 0.25 * len(shown))
    ax.barh(range(len(shown)), values[shown], color=np.where(values[shown] > 0, "C3", "C0"))
    _name_rows(ax, [weights.kmers[j] for j in shown], family="monospace")
    ax.set_xlabel("change in the decision value for each occurrence")
    return ax


def plot_position_weights(
    weights: "PositionWeights", *, task: int | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw a heat map of each letter's effect at each position.

    Args:
        weights: The result of `position_weights`.
        task: The position of the class or target to show. It is needed if the model has several.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes that were drawn on.
    """
    values = _of_task(weights.weights, 2, task)
    ax = _axes(ax, height=1.4 + 0.2 * len(weights.letters))
    largest = np.abs(values).max()
    rows = np.arange(len(weights.letters))
    mesh = ax.pcolormesh(
        weights.positions, rows, values.T, cmap="RdBu_r", vmin=-largest, vmax=largest
    )
    _name_rows(ax, list(weights.letters), family="monospace")
    ax.set(xlabel="position", ylim=(len(rows) - 0.5, -0.5))
    ax.figure.colorbar(mesh, ax=ax, label="effect on the\ndecision value")
    return ax


def plot_convergence(model: "BaseMKL | Solution", *, ax: "Axes | None" = None) -> "Axes":
    """Draw the primal and dual objectives against time, with their gap on a logarithmic axis.

    Args:
        model: A `Solution`, or a fitted estimator with one set of kernel weights.
        ax: The matplotlib axes to draw on. By default a new figure is made.

    Returns:
        The axes of the objectives. The gap is on twin axes, whose scale is on the right.
    """
    solution, *others = _solutions(model)
    if others:
        raise ValueError("This model has a solution for each task: pass one of model.solution_.")
    seconds, primal, dual, gap = np.array(solution.history).T
    ax = _axes(ax)
    right = ax.twinx()
    lines = [
        *ax.plot(seconds, primal, "o-", markersize=4, label="primal"),
        *ax.plot(seconds, dual, "s-", markersize=4, label="dual"),
        *right.semilogy(seconds, np.maximum(gap, _SMALLEST_GAP), "k.--", linewidth=1, label="gap"),
    ]
    ax.set(xlabel="seconds", ylabel="objective")
    right.set_ylabel("relative duality gap")
    right.legend(handles=lines, loc="upper right")
    return ax


def _solutions(model: object) -> list[Solution]:
    found = getattr(model, "solution_", model)
    solutions = found if isinstance(found, list) else [found]
    if not solutions or not all(isinstance(solution, Solution) for solution in solutions):
        raise ValueError(
            f"Expected a Solution or a fitted estimator of unimkl, not {model!r}. From a Pipeline "
            "pass pipeline[-1], and from a search its best_estimator_."
        )
    return cast(list[Solution], solutions)


def _names(model: object, names: Sequence[str] | None, M: int) -> list[str]:
    if names is None:
        names = getattr(model, "kernel_names_", [f"kernel {m}" for m in range(M)])
    if len(names) != M:
        raise ValueError(f"There are {len(names)} names for {M} kernels.")
    half = _LONGEST // 2
    return [n if len(n) <= _LONGEST else f"{n[:half]}…{n[-half:]}" for n in map(str, names)]


def _name_rows(ax: "Axes", names: Sequence[str], family: str | None = None) -> None:
    """From the top down, and as plain text."""
    ax.set_yticks(range(len(names)), names, parse_math=False, family=family)
    ax.set_ylim(len(names) - 0.4, -0.6)


def _of_task(values: Array, ndim: int, task: int | None) -> Array:
    each = values.reshape(*values.shape[:ndim], -1)
    tasks = each.shape[-1]
    if task is None and tasks == 1:
        task = 0
    if task not in range(tasks):
        raise ValueError(f"The model has {tasks} classes or targets: choose one with task=.")
    return each[..., task]


def _heaviest(weights: Array, top: int) -> Indices:
    return np.argsort(-weights, kind="stable")[: whole("top", top)]


def _axes(ax: "Axes | None", height: float = 4.0) -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
