"""The training environments. Importing this module registers them with Gymnasium."""

from zonemesh.balancer.learning.config import Material
from zonemesh.balancer.learning.envs.registry import REPLAN, WALKER

__all__ = ["REPLAN", "WALKER", "Material"]
