"""For your own tests: assertions that explain a failure, and problems with known answers."""

from unimkl.testing.assertions import assert_conjugate_pair, assert_dual_pair, assert_optimal
from unimkl.testing.plain import plain_certificate
from unimkl.testing.problems import ReferenceProblem, reference_problems

__all__ = [
    "ReferenceProblem",
    "assert_conjugate_pair",
    "assert_dual_pair",
    "assert_optimal",
    "plain_certificate",
    "reference_problems",
]
