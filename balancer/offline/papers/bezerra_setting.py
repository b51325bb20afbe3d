"""The world of Bezerra and Geyer (2009): random waypoints with hot spots, weighed by relevance."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from zonemesh.arrays import FloatArray, Int32Array, Positions
from zonemesh.balancer.model.load import Avatars, Frame, Load, Meter
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.errors import InputError
from zonemesh.kernels import kernel
from zonemesh.world.grid import Setup, World

SETUP = Setup(World(15, 15, 50.0, 50.0), tuple(20_000.0 * n for n in range(1, 9)))
AVATARS = 750

_HOT_SPOTS = np.array([(740, 270), (310, 20), (440, 400)]) / 750
_TICK = 0.1
_SPEEDS = (4.0, 8.0, 12.0, 16.0, 20.0)
_ARRIVAL = 20.0
_LONGEST_REST = 15.0

_CLOSE, _FAR = 10.0, 50.0
_FULL_RELEVANCE, _RAMP = 100.0, 2.5


@dataclass(frozen=True)
class HotSpots(Scenario):
    """In its loads, links and pairs hold relevance, so that `cross` is the paper's overhead."""

    chance: float
    """That an avatar's next waypoint is a hot spot."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        return (frame for frame, _ in self._walked(stage, times))

    def loads(
        self, stage: Stage, step: float, count: int, frames_per_plan: int = 1
    ) -> Iterator[Load]:
        meter = Meter(stage.world)
        for frame, headings in self._walked(stage, (np.arange(count) * step).tolist()):
            plain = meter.load(frame.time, frame.ids, frame.xy, look_ahead=False)
            yield with_relevance(stage.world, plain, frame, headings)

    def _walked(self, stage: Stage, times: Iterable[float]) -> Iterator[tuple[Frame, FloatArray]]:
        """Each frame, and the direction in which each avatar faces."""
        if stage.world.ground is not None:
            raise InputError("the scenario bezerra needs open ground; use a world with no map")
        random, size = np.random.default_rng(stage.seed), np.array(stage.world.size, float)
        xy = random.random((stage.avatars, 2)) * size
        goals, speeds, rests = xy.copy(), random.choice(_SPEEDS, len(xy)), np.zeros(len(xy))
        ticks = 0
        for time in times:
            due = round(time / _TICK) + 1  # The first tick gives each a way to face.
            _advance(random, self.chance, size, xy, goals, speeds, rests, due - ticks)
            ticks = due
            yield Frame(time, stage.ids, xy + stage.world.origin), goals - xy


BEZERRA = HotSpots(0.7)
BEZERRA_EVEN = HotSpots(0.0)
BEZERRA_PACKED = HotSpots(0.9)


def with_relevance(world: World, plain: Load, frame: Frame, headings: FloatArray) -> Load:
    """The frame's load with summed relevance as weights, and mutual relevance as links."""
    cells = world.cell_of(frame.xy)
    pairs = KDTree(frame.xy, balanced_tree=False).query_pairs(_FAR, output_type="ndarray")
    costs, mutual = _relevances(frame.xy, headings, pairs)
    here, there = cells[pairs[:, 0]], cells[pairs[:, 1]]
    apart = np.flatnonzero((here != there) & (mutual > 0))
    here, there = here[apart], there[apart]
    links = CellPairs.summed(np.minimum(here, there), np.maximum(here, there), mutual[apart])
    weights = np.bincount(cells, costs, world.cells).astype(np.float64)
    total = float(weights.sum())

    def cross(servers: Int32Array) -> float:
        return float(mutual[servers[pairs[:, 0]] != servers[pairs[:, 1]]].sum()) / max(total, 1)

    avatars = Avatars(replace(frame, costs=costs), costs, plain.pairs, cross)
    return replace(plain, weights=weights, links=links, pairs=total, avatars=avatars)


@kernel
def _relevances(
    xy: Positions, headings: FloatArray, pairs: np.ndarray
) -> tuple[FloatArray, FloatArray]:
    """Each avatar's weight, and each pair's relevance to one another, both ways added."""
    weights, mutual = np.full(len(xy), _FULL_RELEVANCE), np.zeros(len(pairs))
    for pair in range(len(pairs)):
        for way in range(2):
            viewer, other = pairs[pair, way], pairs[pair, 1 - way]
            dx, dy = xy[other, 0] - xy[viewer, 0], xy[other, 1] - xy[viewer, 1]
            distance = np.sqrt(dx * dx + dy * dy)
            ahead = dx * headings[viewer, 0] + dy * headings[viewer, 1] > 0
            # The ramp rises with distance. That looks like a slip, but gives the logged weights.
            relevance = (
                _FULL_RELEVANCE if distance < _CLOSE else _RAMP * (distance - _CLOSE) * ahead
            )
            weights[viewer] += relevance
            mutual[pair] += relevance
    return weights, mutual


@kernel
def _advance(
    random: np.random.Generator,
    chance: float,
    size: FloatArray,
    xy: Positions,
    goals: FloatArray,
    speeds: FloatArray,
    rests: FloatArray,
    ticks: int,
) -> None:
    """Walk on in place. `rests` is the rest that each has left, and NaN for one that is walking."""
    for _ in range(ticks):
        for avatar in range(len(xy)):
            if rests[avatar] > 0:
                rests[avatar] -= _TICK
                continue
            setting_out = rests[avatar] <= 0
            if setting_out and random.random() < chance:
                goals[avatar] = _HOT_SPOTS[int(random.random() * len(_HOT_SPOTS))] * size
            elif setting_out:
                goals[avatar] = random.random() * size[0], random.random() * size[1]
            dx, dy = goals[avatar, 0] - xy[avatar, 0], goals[avatar, 1] - xy[avatar, 1]
            distance = np.sqrt(dx * dx + dy * dy)
            if distance > _ARRIVAL:
                part = speeds[avatar] * _TICK / distance
                xy[avatar, 0] += dx * part
                xy[avatar, 1] += dy * part
                rests[avatar] = np.nan
            elif not setting_out:  # One that draws the place where it stands draws again.
                rests[avatar] = random.random() * _LONGEST_REST
