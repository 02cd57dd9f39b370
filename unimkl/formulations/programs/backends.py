"""The cone solvers behind the programs, run on rescaled data."""

import ctypes
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unimkl.arrays import Array

if TYPE_CHECKING:
    import cvxpy

Setting = bool | int | float | str

TIGHT = 1e-11  # about the best accuracy that a back end reaches
# The programs are always feasible, so only overwhelming evidence may declare otherwise.
_INFEASIBLE = 1e-14
# An iterate within this gap and this infeasibility is still a start for the Newton steps.
_USABLE_GAP = 0.1
_USABLE_RESIDUAL = 0.01
_ECOS_INTERRUPTED = -4
_OSQP_INTERRUPTED = 10


class Backend(NamedTuple):
    """What differs between back ends; names are those of cvxpy's interface to each."""

    cones: str
    right_sides: tuple[str, ...]
    linear_cost: str
    iterations: str
    seconds: str | None
    tolerances: tuple[str, ...]
    settings: dict[str, Setting]
    retries: tuple[dict[str, Setting], ...]  # changes of settings to try if those fail
    read: Callable[[Any], Any]  # makes its raw result one that cvxpy takes the iterate from


def _read_clarabel(raw: Any) -> Any:
    if str(raw.status) not in ("NumericalError", "InsufficientProgress"):
        return raw
    kept = {name: getattr(raw, name) for name in ("x", "z", "obj_val", "solve_time", "iterations")}
    return SimpleNamespace(status="AlmostSolved", **kept)


def _read_ecos(raw: dict[str, Any]) -> dict[str, Any]:
    if raw["info"]["exitFlag"] == _ECOS_INTERRUPTED or _caught_interrupt("_ecos", "check_ctrlc"):
        raise KeyboardInterrupt
    return raw


def _read_osqp(raw: Any) -> Any:
    if raw.info.status_val == _OSQP_INTERRUPTED or _caught_interrupt(
        "osqp.ext_builtin", "osqp_is_interrupted"
    ):
        raise KeyboardInterrupt
    return raw


def _caught_interrupt(module: str, flag: str) -> bool:
    """ECOS and OSQP take over Ctrl-C, and do not report one that comes near the optimum.

    The flag that their handler sets can be read where the library exports it: not on Windows.
    """
    library = ctypes.CDLL(import_module(module).__file__)
    return hasattr(library, flag) and getattr(library, flag)() != 0


# Each hands back its last iterate however it stopped: the certificate decides what that is worth.
# The programs are scaled already, and Clarabel's own equilibration only adds iterations.
BACKENDS = {
    "clarabel": Backend(
        "second-order, exponential, power and semidefinite cones",
        ("b",),
        "c",
        "max_iter",
        "time_limit",
        ("tol_gap_abs", "tol_gap_rel", "tol_feas"),
        {
            "direct_solve_method": "faer",
            "max_threads": 1,
            "equilibrate_enable": False,
            "tol_infeas_abs": _INFEASIBLE,
            "tol_infeas_rel": _INFEASIBLE,
            "reduced_tol_gap_abs": _USABLE_GAP,
            "reduced_tol_gap_rel": _USABLE_GAP,
            "reduced_tol_feas": _USABLE_RESIDUAL,
        },
        (
            {"equilibrate_enable": True, "max_step_fraction": 0.9},
            {"direct_solve_method": "qdldl", "max_step_fraction": 0.8},
        ),
        _read_clarabel,
    ),
    "ecos": Backend(
        "second-order and exponential cones, so only the exponents 1, 2 and infinity",
        ("b", "h"),
        "c",
        "max_iters",
        None,
        ("abstol", "reltol", "feastol"),
        {"max_iters": 200}
        | dict.fromkeys(("abstol_inacc", "reltol_inacc", "feastol_inacc"), _USABLE_RESIDUAL),
        ({"max_iters": 500},),
        _read_ecos,
    ),
    "osqp": Backend(
        "quadratic programs: a piecewise quadratic loss, with p = infinity or one kernel",
        ("b", "G"),
        "q",
        "max_iter",
        "time_limit",
        ("eps_abs", "eps_rel"),
        {"max_iter": 20_000},
        ({"max_iter": 100_000},),
        _read_osqp,
    ),
}


class Outcome(NamedTuple):
    """The back end's own account of a solve. It is no certificate."""

    status: str
    iterations: int


def check_name(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")


def lookup(backend: str) -> Backend:
    """The description of an installed back end."""
    check_name(backend)
    if find_spec(backend) is None:
        raise ValueError(f'The package {backend} is not installed. Use backend="clarabel".')
    return BACKENDS[backend]


def run(
    program: "cvxpy.Problem",
    backend: str,
    *,
    unit: float,
    worth: float,
    accuracy: float = TIGHT,
    max_iter: int | None = None,
    time_limit: float | None = None,
    verbose: bool = False,
    **settings: Setting,
) -> Outcome:
    """Solve with the variables counted in `unit` and the objective in `worth`.

    Cones are invariant under scaling, so this is exact for any program, and it reaches the
    variables that cvxpy adds inside a loss. Values and multipliers come back unscaled.
    """
    import cvxpy as cp  # the fast solvers need only the names above

    spec = lookup(backend)
    settings = spec.settings | dict.fromkeys(spec.tolerances, accuracy) | settings
    if max_iter is not None:
        settings[spec.iterations] = int(max_iter)
    if time_limit is not None and spec.seconds:
        settings[spec.seconds] = float(time_limit)
    try:
        data, chain, inverse = program.get_problem_data(backend.upper(), solver_opts=settings)
    except cp.SolverError as error:
        raise ValueError(
            f"{backend} cannot express this loss and norm: it takes {spec.cones}. "
            'Use backend="clarabel".'
        ) from error

    factors = dict.fromkeys(spec.right_sides, 1 / unit)
    factors |= {spec.linear_cost: unit / worth, "P": unit**2 / worth}
    data |= {
        key: data[key] * factor for key, factor in factors.items() if data.get(key) is not None
    }
    raw = chain.solve_via_data(program, data, verbose=verbose, solver_opts=settings)
    solution = chain.solver.invert(spec.read(raw), inverse[-1])
    outcome = Outcome(solution.status, solution.attr.get(cp.settings.NUM_ITERS, 0))
    if solution.status not in cp.settings.SOLUTION_PRESENT:
        raise cp.SolverError(f"{backend} found no solution; its status is {solution.status}.")
    solution.primal_vars = _times(solution.primal_vars, unit)
    solution.dual_vars = _times(solution.dual_vars, worth / unit)
    for reduction, inverse_data in zip(chain.reductions[-2::-1], inverse[-2::-1], strict=True):
        solution = reduction.invert(solution, inverse_data)
    # cvxpy's `unpack` would evaluate the objective, which derived conjugates make slow and
    # iterates just outside a domain make undefined.
    for variable in program.variables():
        variable.save_value(solution.primal_vars[variable.id])
    for constraint in program.constraints:
        constraint.save_dual_value(solution.dual_vars[constraint.id])
    return outcome


def _times(values: dict[int, ArrayLike], factor: float) -> dict[int, Array]:
    return {key: np.asarray(value) * factor for key, value in values.items()}
