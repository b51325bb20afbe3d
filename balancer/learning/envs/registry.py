"""The environments by name. Importing this module registers them with Gymnasium."""

import pickle
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import gymnasium

from zonemesh.balancer.learning.config import WALKER_OPTIONS, TrainingConfig

MOVES = "zonemesh/Moves-v0"
REPLAN = "zonemesh/Replan-v0"
WALKER = "zonemesh/Walker-v0"

gymnasium.register(MOVES, f"{__package__}.moves:MovesEnv")
gymnasium.register(REPLAN, f"{__package__}.replan:ReplanEnv")
gymnasium.register(WALKER, f"{__package__}.walker:WalkerEnv")

_NAMES = {"ppo": MOVES, "anneal": REPLAN, "ppo-walker": WALKER}


def environment_of(config: TrainingConfig, **settings: Any) -> Any:
    """The bare environment that a config trains in. `settings` go to its constructor."""
    if config.strategy == "ppo-walker":
        settings |= {name: getattr(config, name) for name in WALKER_OPTIONS}
    return gymnasium.make(_NAMES[config.strategy], material=config.material, **settings).unwrapped


def environment_factory(config: TrainingConfig) -> Callable[[], Any]:
    """A function that makes the config's environment in any process of the Ray session.

    The cases are prepared here, once, and sent through Ray. So other nodes read no user's file.
    """
    if not config.env_runners:
        return partial(environment_of, config)
    import ray

    # Arrays that Ray stores as such come back read-only, which kernels would compile again for.
    stored = ray.put(pickle.dumps(environment_of(config).data))
    return lambda: environment_of(config, data=_fetch(stored))


@lru_cache(maxsize=1)
def _fetch(stored: Any) -> Any:
    import ray

    return pickle.loads(ray.get(stored))
