"""(P) and (D): in `symbolic` as SymPy objects to read, and in `programs` for cvxpy to solve."""

from unimkl.formulations.programs import features

__all__ = ["features"]
