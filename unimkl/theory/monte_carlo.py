"""Rademacher complexities measured by averaging suprema over random signs."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import diags_array

from unimkl import ops
from unimkl.arguments import whole
from unimkl.arrays import Array, Data, Indices
from unimkl.banks import as_bank
from unimkl.norms.block_lp import conjugate_exponent
from unimkl.theory.conditions import ROUNDING, check_class
from unimkl.theory.estimation import eigen_directions
from unimkl.theory.spectra import Eigenvalues

# Sampling error dwarfs this, and Clarabel's default of 1e-8 stalls on some power cones.
_ACCURACY = 1e-6

# Each draw solves a cone program with a dense matrix of up to this many rows and columns.
_MOST_ROWS = 1000
_MOST_FEATURES = 5000
_NEGLIGIBLE = 1e-12  # of the largest eigenvalue; a feature this weak moves a supremum by 1e-6


class Estimate(NamedTuple):
    """A quantity that was measured by averaging over random draws.

    Attributes:
        value: The mean over the draws.
        standard_error: The standard error of that mean.
        draws: The number of independent draws.
    """

    value: float
    standard_error: float
    draws: int

    def __str__(self) -> str:
        return f"{self.value:.4g} ± {self.standard_error:.2g}"


def global_complexity(
    kernels: Data, *, q: float, D: float, draws: int = 200, random_state: int | None = 0
) -> Estimate:
    """Measure the global Rademacher complexity on a sample.

    For random signs σ, the supremum is (D/n) times the q*-norm of the M values √(σ'K_m σ), where
    q* = q/(q − 1).

    Args:
        kernels: The Gram matrices, as an (M, n, n) array, a list or a kernel bank.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        draws: The number of random draws to average, which is at least 2.
        random_state: The seed for the draws.

    Returns:
        The mean over the draws, and its standard error.
    """
    check_class(q, D)
    bank = as_bank(kernels)
    rng = np.random.default_rng(random_state)

    def supremum() -> float:
        forms = bank.products(_signs(rng, bank.n)[None]).forms
        return D / bank.n * ops.pnorm(np.sqrt(np.maximum(forms, 0)), conjugate_exponent(q))

    return _average(supremum, draws)


def local_complexity(
    kernels: Data, r: float, *, q: float, D: float, draws: int = 50, random_state: int | None = 0
) -> Estimate:
    """Measure the local Rademacher complexity on a sample. Each draw solves a cone program.

    Args:
        kernels: The Gram matrices, as an (M, n, n) array, a list or a kernel bank.
        r: The level of the local class, which limits the mean of f(x_i)² over the sample.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        draws: The number of random draws to average, which is at least 2.
        random_state: The seed for the draws.

    Returns:
        The mean over the draws, and its standard error.

    Raises:
        ValueError: If there are more than 1,000 examples, or the kernels' ranks sum to more than
            5,000.
    """
    check_class(q, D, r=r)
    bank = as_bank(kernels)
    rng = np.random.default_rng(random_state)
    if bank.n > _MOST_ROWS:
        raise ValueError(f"at most {_MOST_ROWS} examples fit the cone program, got {bank.n}")
    features = []
    for m in range(bank.M):
        features.append(_factor(bank.gram(m)))
        _check_size(sum(block.shape[1] for block in features))
    Phi, labels = _side_by_side(features)
    root = np.linalg.qr(Phi / math.sqrt(bank.n), mode="r")
    supremum = _supremum(root, labels, r, q, D)
    return _average(lambda: supremum(_signs(rng, bank.n) @ Phi / bank.n), draws)


def population_complexity(
    sample: Callable[[np.random.Generator], Sequence[ArrayLike]],
    covariance: ArrayLike,
    r: float,
    *,
    q: float,
    D: float,
    draws: int = 50,
    random_state: int | None = 0,
) -> Estimate:
    """Measure the local Rademacher complexity averaged over samples from your distribution.

    Each draw takes a new sample and new signs, and solves a cone program.

    Args:
        sample: A function that takes a NumPy random generator and draws a new sample. It returns a
            list with each kernel's features, as an (n, J_m) array.
        covariance: The true second moments E φφ' of all the features side by side. They are not
            centred.
        r: The level of the local class, which limits the true E f². Infinity gives the global
            complexity.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        draws: The number of random draws to average, which is at least 2.
        random_state: The seed for the draws.

    Returns:
        The mean over the draws, and its standard error.

    Raises:
        ValueError: If there are more than 5,000 features, or `covariance` is not a positive
            semidefinite matrix of their size.
    """
    check_class(q, D, r=r)
    rng = np.random.default_rng(random_state)
    _, labels = _side_by_side(sample(rng))
    _check_size(len(labels))
    J = np.asarray(covariance, dtype=float)
    if J.shape != (len(labels),) * 2:
        raise ValueError(f"covariance has shape {J.shape}, but there are {len(labels)} features")
    root = _factor(J).T
    if np.abs(root.T @ root - J).max() > ROUNDING * np.abs(J).max():
        raise ValueError("covariance must be symmetric and positive semidefinite")
    supremum = _supremum(root, labels, r, q, D)

    def draw() -> float:
        Phi, _ = _side_by_side(sample(rng))
        return supremum(_signs(rng, len(Phi)) @ Phi / len(Phi))

    return _average(draw, draws)


def simulated_complexity(
    spectra: ArrayLike,
    r: float,
    *,
    n: int,
    q: float,
    D: float,
    draws: int = 50,
    random_state: int | None = 0,
) -> Estimate:
    """Measure the local Rademacher complexity of synthetic kernels with given spectra.

    Their features are ±√λ_mj with independent fair signs, so they have c_δ = 1 and
    k_m(x, x) = Σ_j λ_mj. The result is averaged over samples. Each draw solves a cone program,
    whose size does not depend on n.

    Args:
        spectra: The eigenvalues λ_mj, as an (M, J) array of at most 5,000 entries.
        r: The level of the local class, which keeps the functions with E f² ≤ r.
        n: The number of training examples.
        q: The exponent of the block norm on w. `LpWeights(p)` has q = 2p/(p + 1).
        D: The radius of the class, which holds the functions with ‖w‖_{2,q} ≤ D.
        draws: The number of random draws to average, which is at least 2.
        random_state: The seed for the draws.

    Returns:
        The mean over the draws, and its standard error.
    """
    check_class(q, D, r=r)
    n = whole("n", n)
    values = Eigenvalues(spectra).values
    rng = np.random.default_rng(random_state)
    _check_size(values.size)
    roots = np.sqrt(values).ravel()
    labels = np.indices(values.shape)[0].ravel()
    supremum = _supremum(diags_array(roots, format="csr"), labels, r, q, D)
    # Σ_i σ_i φ_j(x_i) is a sum of n fair signs, independently for each feature j.
    return _average(lambda: supremum(roots * (2 * rng.binomial(n, 0.5, len(roots)) / n - 1)), draws)


def _supremum(
    root: Data, labels: Indices, r: float, q: float, D: float
) -> Callable[[Array], float]:
    """g ↦ max g'w subject to ‖w‖_{2,q} ≤ D and ‖root w‖² ≤ r; `labels` names w's blocks."""
    import cvxpy as cp

    size = float(abs(root).max())
    if r == 0 or size == 0:
        return lambda g: 0.0
    # w = unit·z, where the unit is the scale of the tighter constraint.
    unit = min(D, math.sqrt(r) / size)
    z = cp.Variable(len(labels))
    direction = cp.Parameter(len(labels))
    constraints = [unit / D * ops.pnorm(ops.group_norms(z, labels, 2), q) <= 1]
    if r < math.inf:
        constraints.append(cp.norm2(unit / math.sqrt(r) * root @ z) <= 1)
    program = cp.Problem(cp.Maximize(direction @ z), constraints)

    def supremum(g: Array) -> float:
        length = ops.pnorm(g, 2)
        if length == 0:
            return 0.0
        direction.value = g / length
        program.solve(cp.CLARABEL, tol_gap_abs=_ACCURACY, tol_gap_rel=_ACCURACY, tol_feas=_ACCURACY)
        if program.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
            raise RuntimeError(f"the cone program ended as {program.status}; try a larger r")
        return unit * length * float(program.value)

    return supremum


def _average(draw: Callable[[], float], draws: int) -> Estimate:
    values = np.array([draw() for _ in range(whole("draws", draws, 2))])
    return Estimate(float(values.mean()), float(values.std(ddof=1) / math.sqrt(draws)), len(values))


def _signs(rng: np.random.Generator, n: int) -> Array:
    return rng.choice([-1.0, 1.0], n)


def _factor(K: Array) -> Array:
    """Φ with ΦΦ' = K, and at least one column."""
    values, vectors = eigen_directions(K)
    rank = max(1, np.count_nonzero(values > _NEGLIGIBLE * values[0]))
    return vectors[:, :rank] * np.sqrt(np.maximum(values[:rank], 0))


def _side_by_side(features: Iterable[ArrayLike]) -> tuple[Array, Indices]:
    """The kernels' features in one matrix, and the kernel of each column."""
    blocks = [np.asarray_chkfinite(block, dtype=float) for block in features]
    if not blocks or any(block.ndim != 2 or block.size == 0 for block in blocks):
        raise ValueError("features must be a list with an (n, J_m) array for each kernel")
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [b.shape[1] for b in blocks])


def _check_size(features: int) -> None:
    if features > _MOST_FEATURES:
        raise ValueError(
            f"at most {_MOST_FEATURES} features fit the cone program, but the kernels have "
            f"{features} or more; use fewer examples or kernels"
        )
