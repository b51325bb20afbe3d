"""A case: movement from a scenario or a trace, with the world and fleet that it plays in."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from zonemesh.balancer.model.load import Frame, Load, loads_of, measure
from zonemesh.balancer.model.snapshot import EVERY
from zonemesh.balancer.offline.scenarios.contract import Stage
from zonemesh.balancer.offline.scenarios.registry import (
    SCENARIOS,
    is_scenario,
    load_scenario,
    size_named,
)
from zonemesh.balancer.offline.simulator import Timing
from zonemesh.balancer.offline.traces.fitting import check_fit, fitted_world
from zonemesh.balancer.offline.traces.trace import Trace
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted
from zonemesh.world.grid import DEFAULT_SETUP, Setup, World

USED = 0.7
"""The share of a scaled fleet's capacity that the mean load takes."""
MAX_FRAMES = 5_000_000
MAX_AVATARS = 5_000_000
MAX_SCENARIO_SECONDS = 1_000_000
_SHORTEST, _LONGEST = 1e-3, 1e9
_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    setup: Setup
    timing: Timing
    frame_count: int
    frames: Callable[[], Iterator[Frame]]
    """Starts afresh at each call, as `loads` does."""
    loads: Callable[[], Iterator[Load]]
    gap: float | None = None
    """A trace's gap."""
    fitted: bool = False
    """Whether the setup was fitted to a trace."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the trace was read."""


def scenario_case(
    name: str,
    size: str = "small",
    seed: int = 0,
    *,
    setup: Setup | None = None,
    avatars: int | None = None,
    seconds: float | None = None,
    step: float = 1.0,
    every: float = EVERY,
) -> Case:
    """A scenario at a benchmark size. What is given replaces that part of the size."""
    scenario, usual = load_scenario(name), size_named(size)
    avatars = usual.avatars if avatars is None else avatars
    seconds = (scenario.seconds or usual.seconds) if seconds is None else seconds
    _check_seconds(step=step, every=every, seconds=seconds)
    if seed < 0 or not 0 <= avatars <= MAX_AVATARS or seconds > MAX_SCENARIO_SECONDS:
        raise InputError(
            f"a scenario takes a seed from 0, and at most {MAX_AVATARS:,} avatars "
            f"and {MAX_SCENARIO_SECONDS:,} seconds"
        )
    count = _checked_count(int(seconds / step + 1e-9) + 1, name, seconds, step)
    world = setup.world if setup else World(usual.side, usual.side)
    stage = Stage(world, len(setup.capacities if setup else usual.proportions), avatars, seed)
    if setup is None:
        # The load in the middle of each tenth of the run.
        halves = scenario.loads(stage, seconds / _SAMPLES / 2, 2 * _SAMPLES, 2 * _SAMPLES)
        setup = _scaled(world, usual.proportions, itertools.islice(halves, 1, None, 2))
    timing = Timing(0.0, step, every)
    frames = partial(scenario.frames, stage, (np.arange(count) * step).tolist())
    loads = partial(scenario.loads, stage, step, count, timing.frames_per_plan)
    return Case(name.lower(), setup, timing, count, frames, loads)


def trace_case(
    path: Path,
    setup: Setup | None = None,
    *,
    step: float = 1.0,
    gap: float | None = None,
    every: float = EVERY,
    columns: str | None = None,
) -> Case:
    """A trace cut into frames. With no setup, one is fitted to it."""
    from zonemesh.balancer.offline.traces.reader import (
        read_trace,  # scenarios do not pay for DuckDB
    )

    _check_seconds(step=step, every=every, gap=step if gap is None else gap)
    trace = read_trace(Path(path), columns)
    advice = ", or say what a unit of its time is, as in --columns unit=ms"
    span = f"{path}, from time {trace.start:.10g},"
    count = _checked_count(trace.frame_count(step), span, trace.seconds, step, advice)
    gap = max(3 * trace.interval, step) if gap is None else gap
    timing, frames = Timing(trace.start, step, every), partial(trace.frames, step, gap)
    try:
        notes = trace.notes + _check_pace(trace, step, gap, advice)
        notes += check_fit(setup.world, trace.sample) if setup else []
        if not any(len(frame.ids) for frame in itertools.islice(frames(), 1, None)):
            raise InputError("every frame after the first is empty; raise --gap")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    used = setup or _fitted(trace, frames())

    def loads() -> Iterator[Load]:
        return loads_of(used.world, frames(), step, timing.frames_per_plan)

    name = Path(path).name.partition(".")[0] or Path(path).name
    return Case(name, used, timing, count, frames, loads, gap, setup is None, tuple(notes))


def case_from(
    source: str,
    setup: Setup | None = None,
    *,
    size: str | None = None,
    seed: int = 0,
    avatars: int | None = None,
    seconds: float | None = None,
    step: float = 1.0,
    gap: float | None = None,
    every: float = EVERY,
    columns: str | None = None,
) -> Case:
    """The case that a user typed: a scenario's name or a trace's path.

    With neither a setup nor a size, a scenario plays in the default world.
    """
    if is_scenario(source):
        return scenario_case(
            source,
            size or "small",
            seed,
            setup=setup or (None if size else DEFAULT_SETUP),
            avatars=avatars,
            seconds=seconds,
            step=step,
            every=every,
        )
    if source.isalnum() and not Path(source).exists():
        known = choices(source.lower(), SCENARIOS)
        raise InputError(f"{quoted(source)} is neither a file nor a scenario; {known}")
    return trace_case(Path(source), setup, step=step, gap=gap, every=every, columns=columns)


def _scaled(world: World, proportions: Sequence[int], loads: Iterable[Load]) -> Setup:
    weight = np.mean([load.weights.sum() for load in loads])
    unit = max(1, round(weight / USED / sum(proportions)))
    return Setup(world, tuple(float(unit * part) for part in proportions))


def _fitted(trace: Trace, frames: Iterable[Frame]) -> Setup:
    """Judged by frames spread evenly over those that are not empty."""
    kept: list[Frame] = []
    stride = 1
    for index, frame in enumerate(frame for frame in frames if len(frame.ids)):
        if index % stride == 0:
            kept.append(frame)
        if len(kept) == 4 * _SAMPLES:
            kept, stride = kept[::2], stride * 2
    world, servers = fitted_world(trace.sample, float(np.mean([len(each.ids) for each in kept])))
    return _scaled(world, (1,) * servers, (measure(world, frame.xy) for frame in kept))


def _check_pace(trace: Trace, step: float, gap: float, advice: str) -> list[str]:
    """Refuse times that can hardly be seconds. Gives notes on an odd pace."""
    pace = f"An avatar has a row about every {trace.interval:g} s"
    if trace.interval >= 100 * max(step, 1):
        raise InputError(f"{pace.lower()}, so most frames would be alike; raise --step{advice}")
    if not trace.interval:
        return ["No id has rows at two times, so nobody moves. Is the id in another column?"]
    if gap < trace.interval * 0.99:
        return [f"{pace}, so with --gap {gap:g} it is absent from some frames."]
    if not step / 500 < trace.interval < 10 * step:
        return [f"{pace}. If times are not seconds, say so, as in --columns unit=ms or unit=1/30."]
    return []


def _check_seconds(**spans: float) -> None:
    for name, seconds in spans.items():
        if not _SHORTEST <= seconds <= _LONGEST:
            raise InputError(f"{name} must be from {_SHORTEST} to {_LONGEST:g} s, not {seconds}")


def _checked_count(count: int, name: str, seconds: float, step: float, advice: str = "") -> int:
    span = f"{name} lasts {seconds:g} s, which at steps of {step:g} s"
    if count < 2:
        raise InputError(f"{span} leaves no frame to score; lower --step{advice}")
    if count > MAX_FRAMES:
        raise InputError(f"{span} is past the limit of {MAX_FRAMES:,} frames; raise --step{advice}")
    return count
