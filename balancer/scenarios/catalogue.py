"""Scenarios by name, and the benchmark sizes. Light enough for `--help`."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from balancer.errors import InputError

if TYPE_CHECKING:
    from balancer.scenarios.contract import Scenario

BENCHMARKS = ("roam", "towns", "armies", "event")
"""The scenarios that bots follow too."""

SCENARIOS = {
    "roam": "balancer.scenarios.crowds:ROAM",
    "towns": "balancer.scenarios.crowds:TOWNS",
    "armies": "balancer.scenarios.crowds:ARMIES",
    "event": "balancer.scenarios.crowds:EVENT",
    "commute": "balancer.scenarios.others:COMMUTE",
    "circle": "balancer.scenarios.others:CIRCLE",
    "parties": "balancer.scenarios.others:PARTIES",
    "waves": "balancer.scenarios.others:WAVES",
    "portals": "balancer.scenarios.others:PORTALS",
    "standing": "balancer.scenarios.others:STANDING",
    "bezerra": "balancer.papers.bezerra_setting:BEZERRA",
    "bezerra-even": "balancer.papers.bezerra_setting:BEZERRA_EVEN",
    "bezerra-packed": "balancer.papers.bezerra_setting:BEZERRA_PACKED",
    "park": "balancer.papers.park_setting:PARK",
}


@dataclass(frozen=True)
class Size:
    side: int
    """Cells along each side of the world."""
    avatars: int
    proportions: tuple[int, ...]
    """Of the servers' capacities."""
    seconds: float


SIZES = {
    "small": Size(15, 750, tuple(range(1, 9)), 300.0),
    "medium": Size(64, 12_000, (1, 1, 2, 4) * 8, 150.0),
    "large": Size(256, 200_000, (1, 1, 2, 4) * 64, 150.0),
}


def is_scenario(source: str) -> bool:
    return source.lower() in SCENARIOS


def scenario_named(name: str) -> "Scenario":
    if (path := SCENARIOS.get(name.lower())) is None:
        raise InputError(f"unknown scenario {name!r}; choose from {', '.join(SCENARIOS)}")
    module, _, attribute = path.partition(":")
    return getattr(importlib.import_module(module), attribute)


def size_named(name: str) -> Size:
    if name.lower() not in SIZES:
        raise InputError(f"unknown size {name!r}; choose from {', '.join(SIZES)}")
    return SIZES[name.lower()]
