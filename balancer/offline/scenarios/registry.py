"""Scenarios by name, and the benchmark sizes. Light enough for `--help`."""

import os
import re
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

from zonemesh.balancer.strategies.settings import create_with_settings
from zonemesh.errors import InputError
from zonemesh.plugins import load_object
from zonemesh.text import choices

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
_WRITTEN = re.compile(r"(?P<name>[\w.]+:[A-Za-z_]\w*|[\w-]+)(:(?P<settings>\s*\w+\s*=.*))?")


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


def scenario_paths() -> dict[str, str]:
    """The `module:Name` of each built-in scenario, and of those that installed packages add."""
    installed = {each.name.lower(): each.value for each in entry_points(group="zonemesh.scenarios")}
    return installed | SCENARIOS


def is_scenario(source: str) -> bool:
    """Whether text names a scenario and not a file: `name` or `module:Class`, with any settings."""
    if source.lower() in SCENARIOS:
        return True
    written = _WRITTEN.fullmatch(source)
    if not written or os.path.exists(source):  # noqa: PTH110 - Path.exists raises on long names
        return False
    return ":" in written["name"] or written["name"].lower() in scenario_paths()


def load_scenario(text: str) -> "Scenario":
    """The scenario that `name`, `module:Class` or either with `:key=value,…` stands for."""
    from zonemesh.balancer.offline.scenarios.contract import Scenario  # too slow for --help

    written = _WRITTEN.fullmatch(text)
    name = written["name"] if written else text
    path = (
        name if ":" in name else SCENARIOS.get(name.lower()) or scenario_paths().get(name.lower())
    )
    if not (written and path):
        raise InputError(f"unknown scenario {text!r}; {choices(name.lower(), scenario_paths())}")
    found = load_object(path, "scenario")
    items = (item.partition("=") for item in (written["settings"] or "").split(",") if item)
    settings = {key.strip(): value.strip() for key, _, value in items}
    if isinstance(found, type) and issubclass(found, Scenario):
        return create_with_settings(found, name, settings)
    if not isinstance(found, Scenario):
        raise InputError(f"{path} is not a subclass of zonemesh.Scenario")
    if settings:
        raise InputError(f"the scenario {name} has no settings")
    return found


def size_named(name: str) -> Size:
    if name.lower() not in SIZES:
        raise InputError(f"unknown size {name!r}; choose from {', '.join(SIZES)}")
    return SIZES[name.lower()]
