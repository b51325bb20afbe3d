"""The training environments. Importing this module registers them with Gymnasium.

They need Gymnasium, and neither Ray nor torch.
"""

from zonemesh.balancer.learning.config import Material
from zonemesh.balancer.learning.envs.registry import MOVES, REPLAN, WALKER

__all__ = ["MOVES", "REPLAN", "WALKER", "Material"]
