"""Scenarios by name, and the benchmark sizes. Light enough for `--help`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from zonemesh.errors import InputError
from zonemesh.plugins import load_object

if TYPE_CHECKING:
    from zonemesh.balancer.offline.scenarios.contract import Scenario

BENCHMARKS = ("roam", "towns", "armies", "event")
"""The scenarios that bots follow too."""

SCENARIOS = {
    "roam": "zonemesh.balancer.offline.scenarios.crowds:ROAM",
    "towns": "zonemesh.balancer.offline.scenarios.crowds:TOWNS",
    "armies": "zonemesh.balancer.offline.scenarios.crowds:ARMIES",
    "event": "zonemesh.balancer.offline.scenarios.crowds:EVENT",
    "commute": "zonemesh.balancer.offline.scenarios.others:COMMUTE",
    "circle": "zonemesh.balancer.offline.scenarios.others:CIRCLE",
    "parties": "zonemesh.balancer.offline.scenarios.others:PARTIES",
    "waves": "zonemesh.balancer.offline.scenarios.others:WAVES",
    "portals": "zonemesh.balancer.offline.scenarios.others:PORTALS",
    "standing": "zonemesh.balancer.offline.scenarios.others:STANDING",
    "corridors": "zonemesh.balancer.offline.scenarios.visits:CORRIDORS",
    "concourse": "zonemesh.balancer.offline.scenarios.visits:CONCOURSE",
    "camps": "zonemesh.balancer.offline.scenarios.still:CAMPS",
    "huddle": "zonemesh.balancer.offline.scenarios.still:HUDDLE",
    "evening": "zonemesh.balancer.offline.scenarios.logins:EVENING",
    "rush": "zonemesh.balancer.offline.scenarios.logins:RUSH",
    "bezerra": "zonemesh.balancer.offline.papers.bezerra_setting:BEZERRA",
    "bezerra-even": "zonemesh.balancer.offline.papers.bezerra_setting:BEZERRA_EVEN",
    "bezerra-packed": "zonemesh.balancer.offline.papers.bezerra_setting:BEZERRA_PACKED",
    "park": "zonemesh.balancer.offline.papers.park_setting:PARK",
}


@dataclass(frozen=True)
class Size:
    """A benchmark size: the world, crowd, fleet and length of a scenario."""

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


def load_scenario(name: str) -> "Scenario":
    if (path := SCENARIOS.get(name.lower())) is None:
        raise InputError(f"unknown scenario {name!r}; choose from {', '.join(SCENARIOS)}")
    return load_object(path, "scenario")


def size_named(name: str) -> Size:
    if name.lower() not in SIZES:
        raise InputError(f"unknown size {name!r}; choose from {', '.join(SIZES)}")
    return SIZES[name.lower()]
