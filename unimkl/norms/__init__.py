"""Norms on the block lengths v_m = ‖w_m‖, and their duals."""

from unimkl.norms.base import Norm
from unimkl.norms.block_lp import BlockLp, LpWeights
from unimkl.norms.custom import CustomNorm
from unimkl.norms.elastic_net import ElasticNet
from unimkl.norms.grouped import Grouped
from unimkl.norms.regulariser import Regulariser

__all__ = ["BlockLp", "CustomNorm", "ElasticNet", "Grouped", "LpWeights", "Norm", "Regulariser"]
