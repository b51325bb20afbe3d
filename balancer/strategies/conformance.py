"""The checks that every strategy must pass, ours and users' alike."""

import pickle
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from zonemesh.arrays import NOBODY, Owners, Positions
from zonemesh.balancer.model.load import Meter
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.snapshot import Snapshot, Tracker
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.planning import proposal, reason_to_plan
from zonemesh.world.grid import World

_FLEET = (400.0, 800.0, 1200.0, 1600.0)


class ConformanceError(AssertionError):
    """A strategy broke the contract. The message names the situation."""


def check_strategy(strategy: Strategy) -> None:
    """Raise ConformanceError unless a strategy is valid, pure, and calm when all is balanced."""
    for name, snapshot in situations():
        try:
            _check_plan(strategy, snapshot)
        except Exception as error:
            raise ConformanceError(f"with {name}: {type(error).__name__}: {error}") from error
    balanced = _balanced_snapshot()
    triggered = reason_to_plan(balanced, strategy.tolerance) is not None
    if triggered and (proposal(strategy, balanced, 0) != balanced.owners).any():
        raise ConformanceError("it moves cells although the world is balanced and still")


def situations() -> Iterator[tuple[str, Snapshot]]:
    """Named snapshots that a strategy meets sooner or later."""
    random = np.random.default_rng(0)
    world = World(10, 8)
    spread = random.random((300, 2)) * world.size
    crowded = np.vstack([spread[:100], random.normal((120, 300), 50, (200, 2))])
    first = _drifting_snapshot(world, spread, _FLEET)
    in_force = completed(first)
    skewed = _drifting_snapshot(world, crowded, _FLEET, in_force)
    yield "no plan yet", first
    yield "a crowd in one corner", skewed
    yield "an empty world and no plan", _drifting_snapshot(world, spread[:0], _FLEET)
    yield "an empty world", _drifting_snapshot(world, spread[:0], _FLEET, in_force)
    yield "one avatar", _drifting_snapshot(world, spread[:1], _FLEET, in_force)
    yield "everyone in one cell", _drifting_snapshot(world, spread / 20 + 5, _FLEET, in_force)
    yield "a new server", replace(skewed, capacities=np.array([*_FLEET, 900.0]))
    orphaned = np.where(in_force == 3, NOBODY, in_force).astype(np.int32)
    yield "a server gone", replace(skewed, capacities=np.array(_FLEET[:3]), owners=orphaned)
    shattered = random.integers(0, len(_FLEET), world.cells).astype(np.int32)
    yield "a shattered plan", replace(skewed, owners=shattered)
    yield "one server", _drifting_snapshot(world, spread, _FLEET[:1])
    yield "more servers than cells", _drifting_snapshot(World(2, 1), spread / 8, _FLEET)
    yield "a single row", _drifting_snapshot(World(12, 1), spread * (1, 0.1), _FLEET)
    yield (
        "a view wider than a cell",
        _drifting_snapshot(replace(world, view_radius=130), crowded, _FLEET),
    )
    ground = np.ones((16, 20), bool)
    ground[:, 8:12] = ground[7, :6] = ground[12:, 16] = ground[12, 16:] = False
    walled = replace(world, ground=ground)
    first = _drifting_snapshot(walled, spread, _FLEET)
    yield "walls, islands and no plan", first
    yield "walls and islands", _drifting_snapshot(walled, crowded, _FLEET, completed(first))


def _check_plan(strategy: Strategy, snapshot: Snapshot) -> None:
    before = pickle.dumps(replace(snapshot, world=World()))
    owners = proposal(strategy, snapshot, 7)
    if pickle.dumps(replace(snapshot, world=World())) != before:
        raise ValueError("it changed the snapshot")
    if (proposal(strategy, snapshot, 7) != owners).any():
        raise ValueError("one snapshot and seed gave two different plans")


def _drifting_snapshot(
    world: World,
    xy: Positions,
    capacities: tuple[float, ...],
    owners: Owners | None = None,
    speed: float = 2.0,
) -> Snapshot:
    """The snapshot after watching avatars drift for a few seconds."""
    meter, tracker = Meter(world), Tracker(world)
    velocity = np.random.default_rng(1).normal(0, speed, xy.shape)
    for time in range(4):
        tracker.observe(time, meter.load(time, np.arange(len(xy)), xy + velocity * time))
    return tracker.snapshot(capacities, owners)


def _balanced_snapshot() -> Snapshot:
    """Four equal servers, each with a quarter of the world and the same crowd in its middle."""
    world = World(8, 8)
    quarter = (world.centres // 200 @ (1, 2)).astype(np.int32)
    inner = world.centres[(np.abs(world.centres % 200 - 100) < 50).all(axis=1)]
    return _drifting_snapshot(world, inner.repeat(5, axis=0), (200.0,) * 4, quarter, speed=0)
