"""Regularisers: norms on the block lengths v_m = ‖w_m‖, and sets and penalties on θ."""

from unimkl.norms.base import Norm
from unimkl.norms.block_lp import BlockLp, LpWeights
from unimkl.norms.custom import CustomNorm
from unimkl.norms.elastic_net import ElasticNet
from unimkl.norms.grouped import Grouped
from unimkl.norms.on_weights import WeightPenalty, WeightSet
from unimkl.norms.regulariser import Regulariser

__all__ = [
    "BlockLp",
    "CustomNorm",
    "ElasticNet",
    "Grouped",
    "LpWeights",
    "Norm",
    "Regulariser",
    "WeightPenalty",
    "WeightSet",
]
