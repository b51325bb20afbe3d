"""Strategies by name, and how a name with settings is read."""

import re
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from zonemesh.balancer.strategies.settings import create_with_settings
from zonemesh.errors import InputError
from zonemesh.plugins import load_subclass
from zonemesh.text import choices

if TYPE_CHECKING:
    from zonemesh.balancer.strategies.contract import Strategy

DEFAULT = "anneal"

_BUILT_IN = {
    "anneal": "anneal:Anneal",
    "bfbct": "published.bfbct:Bfbct",
    "genetic": "genetic:Genetic",
    "kdtree": "published.kdtree:KdTree",
    "metis": "published.metis:Metis",
    "ppo": "learned.ppo:Ppo",
    "ppo-walker": "learned.ppo_walker:PpoWalker",
    "progrega": "published.progrega:Progrega",
    "progrega-kf": "published.progrega:ProgregaKf",
    "progrega-kh": "published.progrega:ProgregaKh",
    "static": "static:Static",
}
_CLASS_PATH = re.compile(r"[\w.]+:[A-Za-z_]\w*")


def parse(text: str) -> tuple[str, dict[str, str]]:
    """The name and settings in `name`, `name:key=value,…` or `module:Class[:key=value,…]`."""
    head, equals, tail = text.strip().partition("=")
    if not equals and head.partition(":")[0] not in _BUILT_IN.keys() - {head}:
        return head, {}
    name, colon, key = head.rpartition(":")
    items = [item.partition("=") for item in (key + equals + tail).split(",") if item.strip()]
    if not colon or not all(sign for _, sign, _ in items):
        raise InputError(f"write a strategy as name or name:key=value,key=value, not {text!r}")
    return name.strip(), {key.strip(): value.strip() for key, _, value in items}


class StrategyLoader:
    """The built-in strategies, those of installed packages, and the classes named at start-up.

    Nothing else is ever imported, so a name from the network is safe to look up.
    """

    def __init__(self, class_paths: Iterable[str] = ()) -> None:
        self._paths = {
            **{point.name: point.value for point in entry_points(group="zonemesh.strategies")},
            **{path: path for path in class_paths if _CLASS_PATH.fullmatch(path)},
            **{name: f"{__package__}.{path}" for name, path in _BUILT_IN.items()},
        }

    def names(self) -> list[str]:
        return sorted(self._paths)

    def canonical(self, name: str) -> str:
        """A known name in its registered spelling."""
        for spelling in (name, name.strip().lower().replace("_", "-")):
            if spelling in self._paths:
                return spelling
        raise InputError(f"unknown strategy {name!r}; {choices(name, self.names())}")

    def kind(self, name: str) -> "type[Strategy]":
        from zonemesh.balancer.strategies.contract import Strategy  # NumPy is too slow for --help

        path = self._paths[self.canonical(name)]
        return load_subclass(path, Strategy, "strategy")  # type: ignore[type-abstract]

    def create(self, name: str, settings: Mapping[str, Any] | None = None) -> "Strategy":
        """A strategy with these settings, given as text or as JSON values."""
        return create_with_settings(self.kind(name), name, settings or {})


def strategy_from(text: str) -> "Strategy":
    """The strategy that a local user wrote, who may name any `module:Class`."""
    name, settings = parse(text)
    return StrategyLoader([name]).create(name, settings)
