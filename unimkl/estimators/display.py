"""An estimator as HTML, for notebooks. Whatever the user wrote stays text."""

import inspect
import reprlib
from html import escape
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from unimkl.estimators.base import BaseMKL

_KERNELS_SHOWN = 12
_BAR_EMS = 8
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


def as_html(model: "BaseMKL") -> str:
    """Its name, the parameters that differ from their defaults, and its kernels."""
    parts = [f"<strong>{escape(type(model).__name__)}</strong>({escape(_arguments(model))})"]
    if model.__sklearn_is_fitted__():
        parts += [_outcome(model), _weights(model)]
    else:
        parts += ["Not fitted.", _listed(model.kernels)]
    return (
        "<div>" + "".join(f"<div style='margin: 0.3em 0'>{part}</div>" for part in parts) + "</div>"
    )


def _arguments(model: "BaseMKL") -> str:
    defaults = inspect.signature(type(model)).parameters
    given = model.get_params(deep=False)
    if isinstance(given.get("kernels"), list | tuple):
        del given["kernels"]
    shown = {name: _BRIEF.repr(value) for name, value in given.items()}
    changed = (name for name in shown if shown[name] != _BRIEF.repr(defaults[name].default))
    return ", ".join(f"{name}={shown[name]}" for name in changed)


def _outcome(model: "BaseMKL") -> str:
    statuses = ", ".join(sorted({solution.status for solution in model._fitted.solutions}))
    text = f"Fitted: {statuses}, at a duality gap of {model.duality_gap_:.1e}."
    search = model._fitted.search
    if search is not None and not np.ndim(search.best):
        chosen = " and ".join(
            f"{name} = {value:.4g}" for name, value in search.best_parameters.items()
        )
        text += f" The search chose {chosen}."
    return escape(text)


def _weights(model: "BaseMKL") -> str:
    theta = np.atleast_2d(model.kernel_weights_).mean(axis=0)
    rows = []
    for m in np.argsort(-theta, kind="stable")[:_KERNELS_SHOWN].tolist():
        width = _BAR_EMS * theta[m] / (theta.max() or 1)
        bar = f"<div style='height: 0.8em; width: {width:.2f}em; background: steelblue'></div>"
        rows.append(f"{_cell(model._fitted.names[m])}<td>{theta[m]:.3f}</td><td>{bar}</td>")
    note = "A weight is not an importance: see unimkl.inspection.kernel_importances."
    return _table("<th>Weight θ</th><th></th>", rows, len(theta)) + f"<small>{note}</small>"


def _listed(kernels: object) -> str:
    if not isinstance(kernels, list | tuple):
        return ""
    rows = [_cell(getattr(own, "label", None) or repr(own)) for own in kernels[:_KERNELS_SHOWN]]
    return _table("", rows, len(kernels))


def _table(headings: str, rows: list[str], count: int) -> str:
    more = [_cell(f"and {count - len(rows):,} more")] if count > len(rows) else []
    lines = [f"<th style='text-align: left'>Kernel</th>{headings}", *rows, *more]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _cell(text: str) -> str:
    """The classes keep MathJax away from any dollar signs."""
    return f"<td class='tex2jax_ignore mathjax_ignore' style='text-align: left'>{escape(text)}</td>"
