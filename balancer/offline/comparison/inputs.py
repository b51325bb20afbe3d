"""Turns the ways in which users name cases and strategies into sources and labelled strategies."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from zonemesh.balancer.offline.case_options import (
    OPTIONS,
    SCENARIO_OPTIONS,
    SHARED_OPTIONS,
    TRACE_OPTIONS,
    checked_options,
)
from zonemesh.balancer.offline.case_setups import SETUP_SETTINGS
from zonemesh.balancer.offline.cases import Case, case_from, with_setup_changed
from zonemesh.balancer.offline.comparison.batches import Source
from zonemesh.balancer.offline.comparison.results import Variant
from zonemesh.balancer.offline.comparison.sweeps import Sweep, variants
from zonemesh.balancer.offline.sources import as_scenario, is_data_frame, source_name
from zonemesh.balancer.offline.traces.trace import Trace
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.errors import InputError
from zonemesh.text import print_comments, quoted
from zonemesh.world.files import read_setup

_SHORT_TRACE = 2_000_000
"""Rows whose loads take about a second."""
_FOR_ONE_TRACE = (
    "An option given to compare applies to every case. For this trace alone, set it under [trace] "
    "in a .toml with the trace's name, or among the case's own options in a study."
)

CaseEntry = tuple[Any, dict[str, Any]]
"""A trace or a scenario, and the options that are its own."""


def as_strategy(given: Any) -> Strategy:
    """A strategy from its text, its class or itself."""
    if isinstance(given, str):
        return strategy_from(given)
    strategy = given() if isinstance(given, type) and issubclass(given, Strategy) else given
    if not isinstance(strategy, Strategy):
        raise InputError(f"{quoted(given)} is neither a strategy's name nor a zonemesh.Strategy")
    return strategy


def strategy_label(given: Any) -> str:
    """A strategy's text, or else its class's name with the settings that are not its defaults."""
    if isinstance(given, str):
        return given
    strategy = as_strategy(given)
    changed = [
        f"{field.name}={getattr(strategy, field.name)}"
        for field in dataclasses.fields(strategy)
        if field.init and getattr(strategy, field.name) != field.default
    ]
    return type(strategy).__name__ + (f":{','.join(changed)}" if changed else "")


def labelled_strategies(given: Any) -> dict[str, Strategy]:
    """Strategies by label, from one, a list, or a mapping from labels."""
    if isinstance(given, Mapping):
        return {str(label): as_strategy(each) for label, each in given.items()}
    listed = _as_list(given)
    listed = list(dict.fromkeys(listed)) if _is_texts(listed) else listed
    labels = _distinct(map(strategy_label, listed))
    return dict(zip(labels, map(as_strategy, listed), strict=True))


def labelled_cases(given: Any) -> dict[str, CaseEntry]:
    """Cases by label, from one, a list, or a mapping from labels.

    A case is a trace or a scenario, or a dictionary with that as `source`, options and a `name`.
    """
    if isinstance(given, Mapping) and "source" not in given:
        return {str(label): _entry(each) for label, each in given.items()}
    listed = _as_list(given)
    listed = list(dict.fromkeys(map(str, listed))) if _is_texts(listed) else listed
    entries = [_entry(each) for each in listed]
    names = Counter(source_name(source) for source, _ in entries)
    paths = {str(source) for source, _ in entries if isinstance(source, str | Path)}
    labels = []
    for each, (source, _) in zip(listed, entries, strict=True):
        name = source_name(source)
        if names[name] > 1 and sum(Path(path).name == name for path in paths) > 1:
            name = str(source)
        labels.append(str(each.get("name", name)) if isinstance(each, Mapping) else name)
    return dict(zip(_distinct(labels), entries, strict=True))


def load_sources(
    cases: Mapping[str, CaseEntry], defaults: dict[str, Any], sweep: Sweep, keyed: bool
) -> tuple[list[Source], dict[str, Variant]]:
    """A source for each case and combination of swept values, and how each was made.

    Traces are read here, once, so that a bad one ends the study before anything is spent.
    With `keyed`, each source says what it depends on.
    """
    sources, origins = [], {}
    used: set[str] = set()
    for base, (source, own) in cases.items():
        scenario = as_scenario(source)
        usable = SHARED_OPTIONS | (SCENARIO_OPTIONS if scenario else TRACE_OPTIONS)
        if unusable := own.keys() - usable.keys():
            raise InputError(f"{base} has no use for {', '.join(sorted(unusable))}")
        used |= usable.keys()
        traces: dict[object, Trace] = {}
        told: list[str] = []
        for label, variant in variants(base, sweep, [*SETUP_SETTINGS, *usable], ", ").items():
            changes = {
                name: variant.values[name] for name in variant.values if name in SETUP_SETTINGS
            }
            swept = {name: variant.values[name] for name in variant.values if name not in changes}
            options = defaults | own | checked_options(swept)
            origins[label] = variant
            if scenario:
                make = partial(_scenario_case, source, options, changes)
                if changes:
                    make(seed=0)  # A value that does not suit the case is refused now.
                world = options.get("world")
                setup = read_setup(world) if isinstance(world, Path) else world
                content = scenario, options | {"world": setup}, changes
                sources.append(Source(label, make, True, content=content))
                continue
            try:
                case = case_from(source, traces=traces, **options)
            except InputError as error:
                if len(cases) == 1 or not re.search("--(columns|where)", str(error)):
                    raise
                raise InputError(f"{error}\n{_FOR_ONE_TRACE}") from error
            case = with_setup_changed(case, changes)
            if case.comments != told:
                print_comments(told := case.comments)
            sources.append(_trace_source(label, case, keyed))
    if idle := (sweep.keys() & OPTIONS.keys()) - used - SETUP_SETTINGS.keys():
        raise InputError(f"none of the cases has a use for a sweep of {min(idle)}")
    return sources, origins


def _scenario_case(
    source: Any, options: dict[str, Any], changes: dict[str, Any], seed: int
) -> Case:
    return with_setup_changed(case_from(source, seed=seed, **options), changes)


def _trace_source(label: str, case: Case, keyed: bool) -> Source:
    assert case.trace is not None
    options = case.setup, case.timing, case.gap, case.interpolated, repr(case.autoscale)
    content = (case.trace.digest(), options) if keyed else None
    return Source(label, lambda seed: case, False, case.trace.rows < _SHORT_TRACE, content)


def _entry(given: Any) -> CaseEntry:
    if not isinstance(given, Mapping):
        return given, {}
    if "source" not in given:
        raise InputError("each case needs a source: a trace or a scenario")
    options = {key: value for key, value in given.items() if key not in ("source", "name")}
    return given["source"], checked_options(options)


def _as_list(given: Any) -> list[Any]:
    is_one = (
        isinstance(given, str | Mapping) or is_data_frame(given) or not isinstance(given, Iterable)
    )
    return [given] if is_one else list(given)


def _is_texts(listed: list[Any]) -> bool:
    return all(isinstance(each, str | Path) for each in listed)


def _distinct(labels: Iterable[str]) -> list[str]:
    """The labels, with a number after any that came before."""
    found: list[str] = []
    for label in labels:
        numbered = (f"{label} ({number})" for number in range(2, len(found) + 3))
        found.append(next(each for each in (label, *numbered) if each not in found))
    return found
