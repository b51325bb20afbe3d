"""The environments by name. Importing this module registers them with Gymnasium."""

from typing import Any

import gymnasium

from zonemesh.balancer.learning.config import TrainingConfig

REPLAN = "zonemesh/Replan-v0"
WALKER = "zonemesh/Walker-v0"

gymnasium.register(REPLAN, f"{__package__}.replan:ReplanEnv")
gymnasium.register(WALKER, f"{__package__}.walker:WalkerEnv")


def environment_of(config: TrainingConfig) -> Any:
    """The bare environment that a config trains in."""
    if config.strategy == "ppo":
        return gymnasium.make(REPLAN, material=config.material).unwrapped
    return gymnasium.make(
        WALKER,
        material=config.material,
        observation=config.observation,
        invalid_actions=config.invalid_actions,
        reward=config.reward,
    ).unwrapped
