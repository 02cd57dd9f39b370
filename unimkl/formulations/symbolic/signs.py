"""Notation that is only shown. `printing` has the form of each under the same name."""

import sympy as sp

Length = sp.Function("Length", nonnegative=True)  # ‖w‖, in a feature space
Inner = sp.Function("Inner", real=True)  # ⟨w, w'⟩
Feature = sp.Function("Feature")  # φ_m(x)
Kernel = sp.Function("Kernel")  # k_m(x, x')
Infimum = sp.Function("Infimum")  # of its first argument, over its second
Supremum = sp.Function("Supremum")
Maximum = sp.Function("Maximum")
In = sp.Function("In")  # θ ∈ Θ
Partial = sp.Function("Partial")  # ∂f/∂x
Range = sp.Function("Range")  # 1…n

# These act on whole vectors and matrices.
Vector = sp.Function("Vector", real=True)  # (a, b, c)
Entry = sp.Function("Entry", real=True)  # x_k
Entries = sp.Function("Entries", real=True)  # of its first argument, at the others
Total = sp.Function("Total", real=True)  # the sum of the entries
Dot = sp.Function("Dot", real=True)  # a'b
Apply = sp.Function("Apply", real=True)  # Ax
Hadamard = sp.Function("Hadamard", real=True)  # the product, entry by entry
Lp = sp.Function("Lp", nonnegative=True)  # ‖x‖_p
SumLargest = sp.Function("SumLargest", real=True)  # top_k(x)
Rows = sp.Function("Rows", real=True)  # a reduction of each row
Columns = sp.Function("Columns", real=True)

ONES = sp.Symbol("ones", positive=True)
DOTS = sp.Symbol("dots")
