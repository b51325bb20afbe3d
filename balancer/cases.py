"""A case: movement from a scenario or a trace, with the world and fleet that it plays in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from balancer.load import Frame, Load, loads_of, measure
from balancer.scenarios.catalogue import SCENARIOS, scenario_named, size_named
from balancer.scenarios.contract import Stage
from balancer.simulator import Timing
from balancer.snapshot import EVERY
from balancer.world import Setup, World

USED = 0.7
"""The share of a scaled fleet's capacity that the mean load takes."""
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
    scenario, usual = scenario_named(name), size_named(size)
    world = setup.world if setup else World(usual.side, usual.side)
    servers = len(setup.capacities if setup else usual.proportions)
    stage = Stage(world, servers, usual.avatars if avatars is None else avatars, seed)
    seconds = usual.seconds if seconds is None else seconds
    if setup is None:
        moments = (np.arange(_SAMPLES) + 0.5) * seconds / _SAMPLES
        frames = scenario.frames(stage, moments.tolist())
        weight = np.mean([measure(world, frame.xy).weights.sum() for frame in frames])
        unit = max(1, round(weight / USED / sum(usual.proportions)))
        setup = Setup(world, tuple(float(unit * part) for part in usual.proportions))
    count = int(seconds / step + 1e-9) + 1
    return Case(
        name.lower(),
        setup,
        Timing(0.0, step, every),
        count,
        partial(scenario.frames, stage, (np.arange(count) * step).tolist()),
        partial(scenario.loads, stage, step, count),
    )


def trace_case(
    path: Path,
    setup: Setup | None = None,
    *,
    step: float = 1.0,
    gap: float | None = None,
    every: float = EVERY,
    columns: str | None = None,
) -> Case:
    """A trace cut into frames."""
    assert setup is not None and gap is not None
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    count = int((rows[-1, 0] - rows[0, 0]) / step) + 1

    def frames() -> Iterator[Frame]:
        times = rows[:, 0].copy()
        for time in (times[0] + np.arange(count) * step).tolist():
            low, high = np.searchsorted(times, [time - gap, time], "right")
            recent = rows[low:high][::-1]
            ids, latest = np.unique(recent[:, 1].astype(np.int32), return_index=True)
            yield Frame(time, ids, recent[latest, 2:])

    timing = Timing(float(rows[0, 0]), step, every)
    name = Path(path).name.partition(".")[0]
    return Case(name, setup, timing, count, frames, lambda: loads_of(setup.world, frames(), step))


def case_from(
    source: str,
    setup: Setup | None = None,
    *,
    size: str = "small",
    seed: int = 0,
    avatars: int | None = None,
    seconds: float | None = None,
    step: float = 1.0,
    gap: float | None = None,
    every: float = EVERY,
    columns: str | None = None,
) -> Case:
    """The case that a user typed: a scenario's name or a trace's path."""
    if source.lower() in SCENARIOS:
        return scenario_case(
            source,
            size,
            seed,
            setup=setup,
            avatars=avatars,
            seconds=seconds,
            step=step,
            every=every,
        )
    return trace_case(Path(source), setup, step=step, gap=gap, every=every, columns=columns)
