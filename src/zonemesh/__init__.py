"""Zonemesh: one seamless game world on many servers.

These are the public names. Each is imported on first use, which keeps the command line quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zonemesh.balancer.model.load import Frame as Frame
    from zonemesh.balancer.model.placement import completed as completed
    from zonemesh.balancer.model.placement import mended as mended
    from zonemesh.balancer.model.snapshot import Snapshot as Snapshot
    from zonemesh.balancer.offline.comparison.compare import compare as compare
    from zonemesh.balancer.offline.comparison.simulate import simulate as simulate
    from zonemesh.balancer.offline.scenarios.contract import Scenario as Scenario
    from zonemesh.balancer.offline.scenarios.contract import Stage as Stage
    from zonemesh.balancer.strategies.conformance import check_strategy as check_strategy
    from zonemesh.balancer.strategies.contract import Strategy as Strategy
    from zonemesh.balancer.strategies.oneshot import Plan as Plan
    from zonemesh.balancer.strategies.oneshot import plan as plan
    from zonemesh.errors import InputError as InputError
    from zonemesh.game.channels import channel as channel
    from zonemesh.game.contract import GUEST as GUEST
    from zonemesh.game.contract import Game as Game
    from zonemesh.game.contract import Kind as Kind
    from zonemesh.game.contract import LoginRefused as LoginRefused
    from zonemesh.game.messages import Event as Event
    from zonemesh.game.messages import Message as Message
    from zonemesh.game.messages import migrates as migrates
    from zonemesh.game.messages import on as on
    from zonemesh.game.scene import Scene as Scene
    from zonemesh.game.walkers import Walkers as Walkers
    from zonemesh.game.walls import Walls as Walls
    from zonemesh.world.files import read_setup as read_setup
    from zonemesh.world.grid import World as World

_MODULES = {
    "Event": "zonemesh.game.messages",
    "Frame": "zonemesh.balancer.model.load",
    "GUEST": "zonemesh.game.contract",
    "Game": "zonemesh.game.contract",
    "InputError": "zonemesh.errors",
    "Kind": "zonemesh.game.contract",
    "LoginRefused": "zonemesh.game.contract",
    "Message": "zonemesh.game.messages",
    "Plan": "zonemesh.balancer.strategies.oneshot",
    "Scenario": "zonemesh.balancer.offline.scenarios.contract",
    "Scene": "zonemesh.game.scene",
    "Snapshot": "zonemesh.balancer.model.snapshot",
    "Stage": "zonemesh.balancer.offline.scenarios.contract",
    "Strategy": "zonemesh.balancer.strategies.contract",
    "Walkers": "zonemesh.game.walkers",
    "Walls": "zonemesh.game.walls",
    "World": "zonemesh.world.grid",
    "channel": "zonemesh.game.channels",
    "check_strategy": "zonemesh.balancer.strategies.conformance",
    "compare": "zonemesh.balancer.offline.comparison.compare",
    "completed": "zonemesh.balancer.model.placement",
    "mended": "zonemesh.balancer.model.placement",
    "migrates": "zonemesh.game.messages",
    "on": "zonemesh.game.messages",
    "plan": "zonemesh.balancer.strategies.oneshot",
    "read_setup": "zonemesh.world.files",
    "simulate": "zonemesh.balancer.offline.comparison.simulate",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'zonemesh' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
