"""Tells apart what users give as movement: scenarios, paths and data frames."""

from pathlib import Path
from typing import Any

from zonemesh.balancer.offline.scenarios.contract import Scenario
from zonemesh.balancer.offline.scenarios.registry import is_scenario, load_scenario


def as_scenario(source: Any) -> Scenario | None:
    """The scenario that a name, class or object stands for; None for anything else."""
    if isinstance(source, str):
        return load_scenario(source) if is_scenario(source) else None
    if isinstance(source, type) and issubclass(source, Scenario):
        return source()
    return source if isinstance(source, Scenario) else None


def is_data_frame(source: Any) -> bool:
    """Whether this is a frame of pandas or Polars. Neither is imported to find out."""
    return any(
        kind.__name__ in ("DataFrame", "LazyFrame")
        and kind.__module__.startswith(("pandas", "polars"))
        for kind in type(source).__mro__
    )


def source_name(source: Any) -> str:
    """What to call a trace or a scenario in tables."""
    if isinstance(source, str) and is_scenario(source):
        return source if ":" in source else source.lower()
    if isinstance(source, str | Path):
        return Path(source).name or str(source)
    if is_data_frame(source):
        return "trace"
    return (source if isinstance(source, type) else type(source)).__name__
