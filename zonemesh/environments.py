"""The training environments. Importing this module registers them with Gymnasium."""

from balancer.learning.environments import REPLAN, WALKER
from balancer.learning.recipe import Material

__all__ = ["REPLAN", "WALKER", "Material"]
