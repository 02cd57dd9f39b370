"""For your own tests: assertions that explain a failure, and problems with known answers."""

from unimkl.testing.assertions import assert_conjugate_pair, assert_dual_pair, assert_optimal
from unimkl.testing.generated import random_problems
from unimkl.testing.plain import plain_certificate
from unimkl.testing.primal import assert_minimises
from unimkl.testing.problems import ReferenceProblem, reference_problems

__all__ = [
    "ReferenceProblem",
    "assert_conjugate_pair",
    "assert_dual_pair",
    "assert_minimises",
    "assert_optimal",
    "plain_certificate",
    "random_problems",
    "reference_problems",
]
