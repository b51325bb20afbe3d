"""The cases that a run trains on, and those held out to evaluate it."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice

import numpy as np

from zonemesh.arrays import Mask
from zonemesh.balancer.learning.config import Material
from zonemesh.balancer.offline.cases import Case, case_from, scenario_case
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS, is_scenario
from zonemesh.world.grid import Setup, World

# Published figures use the seeds from 100 to 999, so no run may train on those.
_FIRST_TRAINING_SEED = 1000
_HELD_OUT_SEEDS = (100, 101)
_HELD_OUT_SHARE = 0.2
"""The end of each trace, which is never trained on."""
_SECONDS = 160.0
# The other scenarios are left out, to show how a policy does on kinds of crowd that it never saw.
_MIX = (
    *BENCHMARKS,
    "towns",
    "armies",
    "corridors",
    "concourse",
    "camps",
    "evening",
    "rush",
    "huddle",
)
_TIMINGS = ((1.0, 5.0), (2.0, 6.0), (3.0, 6.0), (1.0, 2.0), (2.0, 12.0))
"""Seconds between frames, and between plans. The first is the usual."""


def training_cases(material: Material) -> Iterator[Case]:
    scenarios, traces = _split(material, _MIX)
    for trace in traces:
        yield _slice_case(_case(material, trace), 0.0, 1 - _HELD_OUT_SHARE)
    for number in range(material.cases if scenarios else 0):
        name, seed = scenarios[number % len(scenarios)], _FIRST_TRAINING_SEED + number
        if material.is_built_in:
            yield _mixed_case(name, seed)
        else:
            yield _case(material, name, seed, _SECONDS)


def held_out_cases(material: Material) -> Iterator[Case]:
    scenarios, traces = _split(material, BENCHMARKS)
    for trace in traces:
        yield _slice_case(_case(material, trace), 1 - _HELD_OUT_SHARE, 1.0)
    for name in scenarios:
        for seed in _HELD_OUT_SEEDS:
            yield replace(_case(material, name, seed), name=f"{name}, seed {seed}")


def _split(material: Material, usual: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The scenarios and the traces."""
    sources = material.sources or usual
    scenarios = [source for source in sources if is_scenario(source)]
    return scenarios, [source for source in sources if source not in scenarios]


def _case(material: Material, source: str, seed: int = 0, seconds: float | None = None) -> Case:
    options = asdict(material)
    options.update(seconds=seconds, where=list(material.where) or None)
    del options["sources"], options["cases"]
    return case_from(source, seed=seed, **options)


def _slice_case(case: Case, start: float, end: float) -> Case:
    """The frames between two shares of a case's length, cut where a plan is made."""
    stride = case.timing.frames_per_plan
    first = int(case.frame_count * start) // stride * stride
    stop = case.frame_count if end == 1 else int(case.frame_count * end) // stride * stride
    return replace(
        case,
        timing=replace(case.timing, start=case.timing.start + first * case.timing.step),
        frame_count=stop - first,
        frames=lambda: islice(case.frames(), first, stop),
        loads=lambda: islice(case.loads(), first, stop),
    )


def _mixed_case(name: str, seed: int) -> Case:
    """A scenario in a world, fleet and crowd of random size, with walls one time in six."""
    random = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    wide = random.random() < 0.2
    side = between(26, 48) if wide else between(10, 21)
    columns, rows = (round(side * between(0.85, 1.2)) for _ in range(2))
    servers = round(between(12, 30) if wide else between(4, 12))
    fleets = (np.ones(servers), np.arange(servers) % 8 + 1, np.resize((1, 1, 2, 4), servers))
    capacities = tuple(1000.0 * fleets[random.choice(3, p=(0.2, 0.4, 0.4))])
    usual = wide or random.random() < 0.5
    cell_size = 50.0 if usual else between(20, 160)
    view_radius = cell_size * (0.6 if usual else between(0.4, 1.4))
    avatars = round(columns * rows * (between(2, 4) if usual else between(0.25, 4)))
    ground = _random_walls(random, 3 * columns, 3 * rows) if random.random() < 1 / 6 else None
    world = World(columns, rows, cell_size, view_radius, ground=ground)
    step, every = _TIMINGS[0 if usual else random.integers(len(_TIMINGS))]
    return scenario_case(
        name,
        seed=seed,
        setup=Setup(world, capacities),
        avatars=avatars,
        seconds=_SECONDS,
        step=step,
        every=every,
    )


def _random_walls(random: np.random.Generator, across: int, up: int) -> Mask:
    ground = np.ones((up, across), bool)
    for _ in range(across * up // 250):
        width, height = random.permutation([random.integers(1, 8), random.integers(5, 16)])
        x, y = random.integers(across), random.integers(up)
        ground[y : y + height, x : x + width] = False
    return ground
