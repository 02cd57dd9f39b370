"""The exact references: cone programs, refined until the certificate is met."""

from unimkl.solvers.reference.search import run_reference

__all__ = ["run_reference"]
