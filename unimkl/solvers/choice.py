"""Which methods a problem gets, decided before any kernel is computed."""

from typing import NamedTuple

import numpy as np

from unimkl.fits import DataFit
from unimkl.formulations.programs.backends import BACKENDS
from unimkl.formulations.programs.features import check_size, euclidean
from unimkl.norms import Regulariser
from unimkl.runtime import seconds_left
from unimkl.solvers.inner import (
    SMO,
    ClassPairs,
    CoordinateAscent,
    FeatureNewton,
    InnerSolver,
    Multipliers,
    NewtonCG,
)
from unimkl.solvers.kernel_ridge import KernelRidge
from unimkl.solvers.kernel_sets import OnKernelSets
from unimkl.solvers.loop import Alternation
from unimkl.solvers.method import Method, Reference
from unimkl.solvers.options import Options
from unimkl.solvers.primal import ProximalNewton
from unimkl.solvers.textbook_method import Textbook
from unimkl.solvers.weights import (
    Analytic,
    Anderson,
    CuttingPlane,
    DiagonalNewton,
    Newton,
    RegionCuttingPlane,
    RegionNewton,
    WeightStep,
)

_NAMED: list[tuple[WeightStep, ...]] = [
    (Anderson(),),
    (Analytic(),),
    (Newton(), RegionNewton()),
    (DiagonalNewton(),),
    (CuttingPlane(), RegionCuttingPlane()),
]
#: The forms of each step. The first that takes the regulariser is used.
STEPS = {forms[0].name: forms for forms in _NAMED}
REFERENCES = ("cvxpy-primal", "cvxpy-dual")
METHODS = ("auto", *STEPS, ProximalNewton.name, "textbook", *REFERENCES)
#: The first that suits the data fit and the kernel is used.
INNER_SOLVERS: tuple[InnerSolver, ...] = (
    FeatureNewton(),
    NewtonCG(),
    CoordinateAscent(),
    SMO(),
    ClassPairs(),
    Multipliers(SMO()),
    Multipliers(ClassPairs()),
)
#: What "auto" tries, of those that take the regulariser, and the most steps that each gets.
_AUTOMATIC = {"newton": 200, "block-coordinate": None, "cutting-plane": None}
_SMALL = 1e6  # kernel entries up to which "auto" can afford a reference as its last resort


class Stage(NamedTuple):
    """A method, and the steps after which the next takes over."""

    method: Method
    steps: int | None = None


def choose(
    options: Options,
    fit: DataFit,
    norm: Regulariser,
    M: int,
    inner: InnerSolver | None = None,
) -> list[Stage]:
    """The methods to run, each taking over if the one before it falls short.

    Raises ValueError if the method cannot take such a problem.
    """
    method = options.method
    if not isinstance(method, WeightStep) and method not in METHODS:
        raise ValueError(f"method must be one of {METHODS} or a WeightStep object, not {method!r}.")
    if inner is not None and (
        method in (*REFERENCES, "textbook", ProximalNewton.name)
        or not isinstance(inner, InnerSolver)
    ):
        raise ValueError("inner must be an InnerSolver object, and goes with a weight step.")
    if method in REFERENCES:
        return [_reference(str(method), options, norm, M, fit)]
    if obstacle := fit.why_not_fast():
        if method != "auto" or inner is not None:
            raise ValueError(f"{getattr(method, 'name', method)} cannot take this loss. {obstacle}")
        return [_reference("cvxpy-dual", options, norm, M, fit)]
    if method == "textbook":
        Textbook.check(fit, norm, M)
        return [Stage(Textbook(options.interleaved))]
    if method == ProximalNewton.name:
        return [Stage(ProximalNewton(_best_step(norm, M)))]
    if method == "auto":
        return _automatic(options, fit, norm, M, inner)
    step = method if isinstance(method, WeightStep) else _step(method, norm, M)
    if obstacle := step.why_not(norm, M):
        raise ValueError(obstacle)
    return [Stage(_alternation(step, options, inner))]


def _automatic(
    options: Options, fit: DataFit, norm: Regulariser, M: int, inner: InnerSolver | None
) -> list[Stage]:
    """The special methods, then the weight steps, and last a reference if the problem is small."""
    stages = [
        Stage(_alternation(step, options, inner), steps)
        for name, steps in _AUTOMATIC.items()
        if not (step := _step(name, norm, M)).why_not(norm, M)
    ]
    stages.insert(0, Stage(OnKernelSets(stages[0].method)))
    if inner is None:
        step = _best_step(norm, M)
        special = ProximalNewton(step), OnKernelSets(KernelRidge(step)), KernelRidge(step)
        stages = [*map(Stage, special), *stages]
    T, n = fit.shape
    small = (M + T - 1) * T * n**2 <= _SMALL
    if small and inner is None and _keeps_time(options.backend) and not fit.why_no_program():
        stages.append(Stage(Reference("cvxpy-dual", options.backend, options.max_iter)))
    return stages


def _alternation(step: WeightStep, options: Options, inner: InnerSolver | None) -> Alternation:
    return Alternation(step, INNER_SOLVERS if inner is None else (inner,), options.interleaved)


def _best_step(norm: Regulariser, M: int) -> WeightStep:
    steps = (_step(name, norm, M) for name in _AUTOMATIC)
    return next(step for step in steps if not step.why_not(norm, M))


def _step(name: str, norm: Regulariser, M: int) -> WeightStep:
    """The form that takes the regulariser, or else the first, which says why not."""
    return next((form for form in STEPS[name] if not form.why_not(norm, M)), STEPS[name][0])


def _reference(program: str, options: Options, norm: Regulariser, M: int, fit: DataFit) -> Stage:
    if obstacle := fit.why_no_program():
        raise ValueError(obstacle)
    if not _keeps_time(options.backend):
        raise ValueError(
            f'{options.backend} cannot keep a time_limit. Use backend="clarabel", or max_iter.'
        )
    T, n = fit.shape
    check_size(T, n, 1 if euclidean(norm, M) else M)
    return Stage(Reference(program, options.backend, options.max_iter))


def _keeps_time(backend: str) -> bool:
    return seconds_left() == np.inf or BACKENDS[backend].seconds is not None
