"""The conjugate of any cvxpy loss, by conic duality."""

from collections.abc import Callable

import cvxpy as cp
import numpy as np
from cvxpy.transforms import indicator
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from unimkl.arrays import Array
from unimkl.ops.cones import ConicSet


def conjugate(loss: Callable[..., cp.Expression], z: cp.Expression, y: Array) -> cp.Expression:
    """l*(z, y), elementwise, valid wherever a convex expression is. y lists the targets.

    l* is the support function of l's epigraph {x : b − Ax ∈ K} in the direction (z, −1), which is
    min {b'η : A'η = (z, −1, 0), η ∈ K*}. The epigraphs of all examples are compiled together, and
    b'η is then split among the examples by the cones that each one's variables reach.
    """
    t, height = cp.Variable(z.size), cp.Variable(z.size)
    epigraph = ConicSet([loss(t, y) <= height])
    eta, constraints, cone = epigraph.conjugate_multipliers(t, height, cp.vec(z, order="C"))
    rows, width = epigraph.A.shape

    entries = epigraph.A.tocoo()
    nodes = width + rows  # the variables, then the cones
    links = (np.ones(entries.nnz), (entries.col, width + cone[entries.row]))
    part = connected_components(sparse.coo_array(links, shape=(nodes, nodes)), directed=False)[1]
    example = np.zeros(nodes, dtype=int)  # a cone that no example reaches contributes nothing
    example[part[epigraph.columns(height)]] = np.arange(z.size)
    owner = example[part[width + cone]]
    shares = sparse.csr_array((epigraph.b, (owner, np.arange(rows))), shape=(z.size, rows))
    return cp.reshape(shares @ eta, z.shape, order="C") + indicator(constraints)
