"""Zonemesh: one seamless game world on many servers.

These are the public names. Each is imported on first use, which keeps the command line quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from balancer.comparison.compare import compare as compare
    from balancer.errors import InputError as InputError
    from balancer.oneshot import Plan as Plan
    from balancer.oneshot import plan as plan
    from balancer.placement import completed as completed
    from balancer.placement import mended as mended
    from balancer.snapshot import Snapshot as Snapshot
    from balancer.strategies.conformance import check_strategy as check_strategy
    from balancer.strategies.contract import Strategy as Strategy
    from balancer.world import World as World
    from balancer.world_file import read_setup as read_setup
    from services.game.contract import Game as Game
    from services.game.contract import Scene as Scene
    from services.game.walkers import Walkers as Walkers
    from services.game.walls import Walls as Walls

_MODULES = {
    "Game": "services.game.contract",
    "InputError": "balancer.errors",
    "Plan": "balancer.oneshot",
    "Scene": "services.game.contract",
    "Snapshot": "balancer.snapshot",
    "Strategy": "balancer.strategies.contract",
    "Walkers": "services.game.walkers",
    "Walls": "services.game.walls",
    "World": "balancer.world",
    "check_strategy": "balancer.strategies.conformance",
    "compare": "balancer.comparison.compare",
    "completed": "balancer.placement",
    "mended": "balancer.placement",
    "plan": "balancer.oneshot",
    "read_setup": "balancer.world_file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'zonemesh' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
