"""Pictures of kernel weights and of convergence.

Each function draws on `ax`, or on a new figure, and returns the axes. They need matplotlib.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from unimkl.arguments import whole
from unimkl.arrays import Array, Indices
from unimkl.solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SMALLEST_GAP = 1e-16  # rounding; a logarithmic axis cannot show 0
_LONGEST = 48  # characters of a kernel's name


def plot_weights(
    model: object, names: Sequence[str] | None = None, *, top: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """The `top` heaviest kernels of a fitted estimator or a `Solution`, as named bars.

    With one set of weights for each class, a bar is their mean and each class is a dot.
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
    ax.set_yticks(places, [labels[m] for m in shown], parse_math=False)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    hidden = f" (the heaviest {len(shown)} of {len(labels)})" if len(shown) < len(labels) else ""
    ax.set_xlabel("kernel weight θ" + hidden)
    return ax


def plot_weight_path(
    path: Mapping[Any, object],
    names: Sequence[str] | None = None,
    *,
    top: int = 8,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each kernel's share of the total weight against p, naming the `top` heaviest.

    Args:
        path: What `solve_path(problem, ps=...)` returns for one C, or a dict from p to a fitted
            estimator or a `Solution`.
    """
    models = {key[1] if isinstance(key, tuple) else key: model for key, model in path.items()}
    if not models or len(models) < len(path) or None in models:
        raise ValueError("path must hold one model for each p, all at the same C.")
    ps = sorted(models)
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


def plot_convergence(model: object, *, ax: "Axes | None" = None) -> "Axes":
    """Primal and dual objectives against time, and their gap on a logarithmic axis to the right.

    `model` is a `Solution`, or a fitted estimator with one set of kernel weights.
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


def _heaviest(weights: Array, top: int) -> Indices:
    return np.argsort(-weights, kind="stable")[: whole("top", top)]


def _axes(ax: "Axes | None", height: float = 4.0) -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, height), layout="constrained")[1]
