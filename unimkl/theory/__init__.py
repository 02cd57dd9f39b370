"""Rademacher and excess-risk bounds for ℓp-norm MKL, and simulations that check them.

They concern the class of functions f = Σ_m ⟨w_m, φ_m⟩ with ‖w‖_{2,q} ≤ D, where φ_m is the feature
map of kernel m and ‖w‖_{2,q} is the q-norm of the M lengths ‖w_m‖. The manual's page on learning
theory explains the bounds and their symbols.
"""

from unimkl.theory.bound import Bound
from unimkl.theory.closed_form import polynomial_excess_risk_bound, polynomial_fixed_point
from unimkl.theory.conditions import NotApplicable
from unimkl.theory.estimation import Decay, EstimatedSpectra, estimate_spectra, fit_decay
from unimkl.theory.global_bounds import (
    cortes_bound,
    global_bound,
    global_population_bound,
    jensen_bound,
    kloft_blanchard_bound,
    kloft_blanchard_population_bound,
)
from unimkl.theory.local_bounds import (
    local_lower_bound,
    local_upper_bound,
    low_correlation_bound,
    sum_kernel_bound,
)
from unimkl.theory.monte_carlo import (
    Estimate,
    global_complexity,
    local_complexity,
    population_complexity,
    simulated_complexity,
)
from unimkl.theory.plots import plot_against_M, plot_against_n, plot_against_p
from unimkl.theory.reporting import Report, report
from unimkl.theory.risk import crossover, excess_risk_bound, fixed_point, global_excess_risk_bound
from unimkl.theory.sparsity import BestNorm, best_p, smallest_radius
from unimkl.theory.spectra import (
    Eigenvalues,
    ExponentialDecay,
    FiniteRank,
    PolynomialDecay,
    Spectra,
)

__all__ = [
    "BestNorm",
    "Bound",
    "Decay",
    "Eigenvalues",
    "Estimate",
    "EstimatedSpectra",
    "ExponentialDecay",
    "FiniteRank",
    "NotApplicable",
    "PolynomialDecay",
    "Report",
    "Spectra",
    "best_p",
    "cortes_bound",
    "crossover",
    "estimate_spectra",
    "excess_risk_bound",
    "fit_decay",
    "fixed_point",
    "global_bound",
    "global_complexity",
    "global_excess_risk_bound",
    "global_population_bound",
    "jensen_bound",
    "kloft_blanchard_bound",
    "kloft_blanchard_population_bound",
    "local_complexity",
    "local_lower_bound",
    "local_upper_bound",
    "low_correlation_bound",
    "plot_against_M",
    "plot_against_n",
    "plot_against_p",
    "polynomial_excess_risk_bound",
    "polynomial_fixed_point",
    "population_complexity",
    "report",
    "simulated_complexity",
    "smallest_radius",
    "sum_kernel_bound",
]
