"""Sweeps: every combination of some settings' values, for strategies, the fleet and the world."""

import dataclasses
import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from zonemesh.balancer.offline.case_options import OPTIONS, option_name
from zonemesh.balancer.offline.case_setups import SETUP_SETTINGS
from zonemesh.balancer.offline.comparison.results import Comparison, Variant
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.settings import create_with_settings
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted

TOLERANCES = (1.05, 1.15, 1.3, 1.6, 2.0, 2.5)
"""Those among which a strategy's best is chosen, beside its own."""
MAX_COMBINATIONS = 10_000

Sweep = dict[str, list[Any]]
"""The values of each setting."""


def checked_sweep(sweep: Mapping[str, Any], strategies: Mapping[str, Strategy]) -> Sweep:
    """A sweep with each name known and spelt one way. `strategy.setting` is for one strategy."""
    own = {name for each in strategies.values() for name in _settings(each)}
    known = [*SETUP_SETTINGS, *(name for name in OPTIONS if name != "columns"), *sorted(own)]
    checked = {}
    for written, values in _flattened(sweep):
        owner, _, name = written.strip().rpartition(".")
        name = option_name(name)
        if owner in ("", "world", "servers", "fleet") and name in known:
            owner = ""
        elif not any(_applies(f"{owner}.{name}", *each) for each in strategies.items()):
            raise InputError(
                f"nothing here has a setting {quoted(written)}; {choices(name, known)}"
            )
        if not (values := _distinct_values(values)):
            raise InputError(f"the sweep of {written} has no values")
        checked[f"{owner}.{name}" if owner else name] = values
    if math.prod(map(len, checked.values())) > MAX_COMBINATIONS:
        raise InputError(f"the sweep is past the limit of {MAX_COMBINATIONS:,} combinations")
    return checked


def variants(base: str, sweep: Sweep, names: Collection[str], joint: str) -> dict[str, Variant]:
    """By label, each combination of the values of `names`. `joint` follows `base` in a label."""
    found = {}
    swept = [name for name in sweep if name in names]
    for values in itertools.product(*(sweep[name] for name in swept)):
        chosen = dict(zip(swept, values, strict=True))
        text = ",".join(f"{name.rpartition('.')[2]}={value}" for name, value in chosen.items())
        found[f"{base}{joint}{text}" if text else base] = Variant(base, chosen)
    return found


def strategy_variants(
    strategies: Mapping[str, Strategy], sweep: Sweep
) -> tuple[dict[str, Strategy], dict[str, Variant]]:
    """Each strategy with each combination of its swept settings, and how it was made; by label."""
    made, origins = {}, {}
    for base, strategy in strategies.items():
        names = [name for name in sweep if _applies(name, base, strategy)]
        for label, variant in variants(base, sweep, names, "," if "=" in base else ":").items():
            values = {name.rpartition(".")[2]: value for name, value in variant.values.items()}
            made[label], origins[label] = _with_settings(strategy, base, values), variant
    return made, origins


def tolerance_candidates(strategies: Mapping[str, Strategy]) -> dict[str, dict[str, Strategy]]:
    """By label, each strategy at its own tolerance and at TOLERANCES, unless the label sets one."""
    return {
        label: {
            f"{label} at tolerance {tolerance:g}": _with_settings(
                strategy, label, {"tolerance": tolerance} if tolerance != strategy.tolerance else {}
            )
            for tolerance in (strategy.tolerance, *(() if "tolerance=" in label else TOLERANCES))
        }
        for label, strategy in strategies.items()
    }


def best_candidates(
    comparison: Comparison, candidates: Mapping[str, Mapping[str, Strategy]]
) -> Comparison:
    """The comparison with only each strategy's best tolerance on each case."""
    runs = []
    for row in comparison.summaries.values():
        for label, tried in candidates.items():
            best = min((row[name] for name in tried), key=lambda summary: summary.waste)
            tolerance = tried[best.strategy].tolerance
            runs += [replace(run, strategy=label, tolerance=tolerance) for run in best.runs]
    return replace(comparison, runs=runs)


def _flattened(sweep: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads `anneal.margin = …` as a table."""
    for name, values in sweep.items():
        if isinstance(values, Mapping):
            yield from ((f"{name}.{key}", each) for key, each in values.items())
        else:
            yield name, values


def _distinct_values(given: Any) -> list[Any]:
    """One value or many as a list, with text that spells a number as that number."""
    values = {}
    for value in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value):
            value = float(value) if "." in value else int(value)
        values[str(value)] = value
    return list(values.values())


def _applies(name: str, label: str, strategy: Strategy) -> bool:
    owner, _, setting = name.rpartition(".")
    if not owner:
        return setting in _settings(strategy) and setting not in (*SETUP_SETTINGS, *OPTIONS)
    return setting in _settings(strategy) and (label == owner or label.startswith(f"{owner}:"))


def _settings(strategy: Strategy) -> list[str]:
    return [field.name for field in dataclasses.fields(strategy) if field.init]


def _with_settings(strategy: Strategy, label: str, values: Mapping[str, Any]) -> Strategy:
    if not values:
        return strategy
    typed = create_with_settings(type(strategy), label, values)
    return replace(strategy, **{name: getattr(typed, name) for name in values})
