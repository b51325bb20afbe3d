"""The environments by name. Importing this module registers them with Gymnasium."""

from typing import Any

import gymnasium

from zonemesh.balancer.learning.config import TrainingConfig

REPLAN = "zonemesh/Replan-v0"
WALKER = "zonemesh/Walker-v0"

gymnasium.register(REPLAN, f"{__package__}.replan:ReplanEnv")
gymnasium.register(WALKER, f"{__package__}.walker:WalkerEnv")


def environment_of(recipe: TrainingConfig) -> Any:
    """The bare environment that a recipe trains in."""
    if recipe.strategy == "ppo":
        return gymnasium.make(REPLAN, material=recipe.material).unwrapped
    return gymnasium.make(
        WALKER,
        material=recipe.material,
        observation=recipe.observation,
        invalid_actions=recipe.invalid_actions,
        reward=recipe.reward,
    ).unwrapped
