"""A case: movement from a scenario or a trace, with the world and fleet that it plays in."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from zonemesh.balancer.model.fleet_size import BOOT, parse_limits
from zonemesh.balancer.model.load import Frame, Load, loads_of
from zonemesh.balancer.model.snapshot import EVERY
from zonemesh.balancer.offline.autoscaling import Autoscale
from zonemesh.balancer.offline.case_options import (
    SCENARIO_OPTIONS,
    TRACE_OPTIONS,
    checked_options,
    file_beside,
    options_in,
)
from zonemesh.balancer.offline.case_setups import fitted_setup, scaled_setup, swept_setup
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage, checked_frames
from zonemesh.balancer.offline.scenarios.registry import (
    load_scenario,
    scenario_paths,
    size_named,
)
from zonemesh.balancer.offline.simulator import Timing
from zonemesh.balancer.offline.sources import as_scenario, is_data_frame, source_name
from zonemesh.balancer.offline.traces.fitting import check_fit, check_pace
from zonemesh.balancer.offline.traces.trace import Trace
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted
from zonemesh.world.files import is_map, read_setup, setup_toml
from zonemesh.world.grid import DEFAULT_SETUP, Setup, World

MAX_FRAMES = 5_000_000
MAX_AVATARS = 5_000_000
MAX_SCENARIO_SECONDS = 1_000_000
_SHORTEST, _LONGEST = 1e-3, 1e9
_LOAD_SAMPLES = 10


@dataclass(frozen=True, eq=False)
class Case:
    """What a strategy is scored on."""

    name: str
    setup: Setup
    timing: Timing
    frame_count: int
    frames: Callable[[], Iterator[Frame]]
    """Starts afresh at each call, as `loads` does."""
    loads: Callable[[], Iterator[Load]]
    has_own_load_model: bool = False
    """Whether the loads are a scenario's own, and do not follow from its frames."""
    autoscale: Autoscale | None = None
    """How the fleet may grow and shrink from `setup`'s; None keeps it fixed."""
    trace: Trace | None = None
    gap: float | None = None
    interpolated: bool = False
    fitted_toml: str = ""
    """The setup as a world file, if it was fitted to a trace."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the trace was read."""

    @property
    def comments(self) -> list[str]:
        """The lines that a run begins with."""
        summary = self.trace.summary if self.trace else ()
        return [*summary, *(f"Note: {note}" for note in self.notes)]


def case_from(
    source: Any,
    setup: Setup | None = None,
    *,
    seed: int = 0,
    id_names: bool = False,
    traces: dict[object, Trace] | None = None,
    **given: Any,
) -> Case:
    """The case that a user named, with the `case_options.OPTIONS` that they gave.

    A trace takes further options from its world file and from the TOML file beside it. With
    neither a world nor a size, a scenario plays in the default world. `id_names` and `traces`
    are as for `trace_case`.
    """
    options = checked_options(given | {"world": setup} if setup else given)
    if as_scenario(source):
        options = {key: value for key, value in options.items() if key not in TRACE_OPTIONS}
        world = options.pop("world", None if "size" in options else DEFAULT_SETUP)
        setup = read_setup(world) if isinstance(world, Path) else world
        autoscale = _pop_autoscale(options)
        return replace(
            scenario_case(source, seed=seed, setup=setup, **options), autoscale=autoscale
        )
    if not (is_data_frame(source) or isinstance(source, str | Path)):
        raise InputError(f"{quoted(source)} is not a path, a data frame or a scenario")
    if isinstance(source, str) and source.isalnum() and not Path(source).exists():
        known = choices(source.lower(), scenario_paths())
        raise InputError(f"{quoted(source)} is neither a file nor a scenario; {known}")
    beside = None if is_data_frame(source) else file_beside(Path(source))
    options = options_in(options.pop("world", None)) | options
    inherited = {key: value for key, value in options_in(beside).items() if key not in options}
    options = {
        key: value for key, value in (inherited | options).items() if key not in SCENARIO_OPTIONS
    }
    autoscale = _pop_autoscale(options)
    case = trace_case(
        source, options.pop("world", None), id_names=id_names, traces=traces, **options
    )
    names = ", ".join(inherited).replace("start", "from")
    notes = [f"From {beside.name} beside the trace: {names}."] if beside and inherited else []
    return replace(case, autoscale=autoscale, notes=(*notes, *case.notes))


def scenario_case(
    source: Any,
    size: str = "small",
    seed: int = 0,
    *,
    setup: Setup | None = None,
    avatars: int | None = None,
    seconds: float | None = None,
    step: float = 1.0,
    every: float = EVERY,
) -> Case:
    """A scenario or its name, at a benchmark size. What is given replaces that part of the size."""
    scenario, usual = as_scenario(source) or load_scenario(source), size_named(size)
    name = source_name(source)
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
    has_own_model = type(scenario).loads is not Scenario.loads

    def frames(step: float, count: int) -> Iterator[Frame]:
        return checked_frames(scenario, stage, (np.arange(count) * step).tolist())

    def loads(step: float, count: int, frames_per_plan: int) -> Iterator[Load]:
        if has_own_model:
            return scenario.loads(stage, step, count, frames_per_plan)
        return loads_of(world, frames(step, count), step, frames_per_plan)

    if setup is None:
        # The load in the middle of each tenth of the run.
        halves = loads(seconds / _LOAD_SAMPLES / 2, 2 * _LOAD_SAMPLES, 2 * _LOAD_SAMPLES)
        setup = scaled_setup(world, usual.proportions, itertools.islice(halves, 1, None, 2))
    timing = Timing(0.0, step, every)
    all_loads = partial(loads, step, count, timing.frames_per_plan)
    return Case(name, setup, timing, count, partial(frames, step, count), all_loads, has_own_model)


def trace_case(
    source: Any,
    world: Setup | Path | None = None,
    *,
    step: float = 1.0,
    gap: float | None = None,
    every: float = EVERY,
    columns: str | None = None,
    where: Sequence[str] = (),
    start: float | None = None,
    until: float | None = None,
    interpolate: bool = False,
    id_names: bool = False,
    traces: dict[object, Trace] | None = None,
) -> Case:
    """A path or a data frame cut into frames. With no world, or only a map, one is fitted to it.

    `id_names` keeps the trace's own ids. `traces` caches the readings of this one source.
    """
    from zonemesh.balancer.offline.traces.reader import read_trace  # scenarios need no DuckDB

    _check_seconds(step=step, every=every, gap=step if gap is None else gap)
    if not 0 <= (start or 0) < (_LONGEST if until is None else until):
        raise InputError("--from must be at least 0, and before --until")
    map_path = world if isinstance(world, Path) and is_map(world) else None
    setup = (None if map_path else read_setup(world)) if isinstance(world, Path) else world
    source = source if is_data_frame(source) else Path(source)
    traces, reading = {} if traces is None else traces, (columns, *where, start, until)
    if reading not in traces:
        traces[reading] = read_trace(
            source, columns, where=where, start=start, until=until, id_names=id_names
        )
    trace, label = traces[reading], source if isinstance(source, Path) else "the data frame"
    advice = (
        "" if trace.is_dated else ", or say what a unit of its time is, as in --columns unit=ms"
    )
    span = f"{label}, from time {trace.start:.10g},"
    count = _checked_count(trace.frame_count(step), span, trace.seconds, step, advice)
    gap = max(3 * trace.interval, step) if gap is None else gap
    if interpolate:
        trace.velocities(gap)  # Here, so that other processes find them made.
    timing, frames = Timing(trace.start, step, every), partial(trace.frames, step, gap, interpolate)
    try:
        notes = trace.notes + check_pace(trace, step, gap, interpolate, advice)
        if not any(len(frame.ids) for frame in itertools.islice(frames(), 1, None)):
            raise InputError("every frame after the first is empty; raise --gap")
        used = setup or fitted_setup(trace.sample, frames(), map_path)
        notes += check_fit(used.world, trace.sample) if world else []
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    return Case(
        source_name(source).partition(".")[0] or source_name(source),
        used,
        timing,
        count,
        frames,
        partial(_measured_loads, used.world, frames, timing),
        trace=trace,
        gap=gap,
        interpolated=interpolate,
        fitted_toml="" if setup else setup_toml(used, map_path),
        notes=tuple(notes),
    )


def with_setup_changed(case: Case, changes: Mapping[str, Any]) -> Case:
    """The same movement, with some of `case_setups.SETUP_SETTINGS` changed."""
    if not changes:
        return case
    setup = swept_setup(case.setup, changes)
    if setup.world is case.setup.world:
        return replace(case, setup=setup)
    if case.has_own_load_model:
        raise InputError(f"{case.name} has a load model of its own, so its world cannot be swept")
    notes = check_fit(setup.world, case.trace.sample) if case.trace else []
    loads = partial(_measured_loads, setup.world, case.frames, case.timing)
    return replace(
        case, setup=setup, loads=loads, notes=tuple(dict.fromkeys([*case.notes, *notes]))
    )


def _pop_autoscale(options: dict[str, Any]) -> Autoscale | None:
    if "autoscale" in options:
        return Autoscale(*parse_limits(options.pop("autoscale")), options.pop("boot", BOOT))
    if "boot" in options:
        raise InputError("--boot needs --autoscale MIN:MAX")
    return None


def _measured_loads(
    world: World, frames: Callable[[], Iterator[Frame]], timing: Timing
) -> Iterator[Load]:
    return loads_of(world, frames(), timing.step, timing.frames_per_plan)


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
