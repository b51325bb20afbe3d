"""Crowds with lanes, doors and turnover, as in stations and halls."""

from collections.abc import Iterable, Iterator

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Positions
from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.balancer.offline.scenarios.keyed_random import KeyedRandom, headings
from zonemesh.balancer.offline.scenarios.places import Places
from zonemesh.balancer.offline.scenarios.walking import SPEED, walk

_HURRY = 3 * SPEED


class Corridors(Scenario):
    """People pass through two-way corridors, keep to their side, and leave at the far end."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        world, ids = stage.world, stage.ids
        places, random = Places(world, stage.seed), KeyedRandom(stage.seed, "corridors")
        centres = places.spots(max(1, round(world.cells / 120)))
        upright = random.below(2, np.arange(len(centres), dtype=np.int32), 1)
        along, across = np.eye(2)[upright], np.eye(2)[1 - upright]
        length = min(14 * world.cell_size, 0.95 * min(world.size))
        # Slide each corridor along its axis until it fits in the world.
        low, high = np.reshape(world.box, (2, 2))
        fitted = np.clip(centres, low + along * length / 2, high - along * length / 2)
        corridor, first_turn = ids % len(centres), random.below(2, ids, 2) * 2
        islands = places.islands(centres)[corridor]

        def waypoints(who: Int32Array, turns: Int32Array, _: FloatArray | None = None) -> Positions:
            # Odd waypoints are exits. Even ones are the entrance beside them, in the other lane.
            corner, own = (turns + first_turn[who]) % 4, corridor[who]
            end, lane = np.where((corner == 1) | (corner == 2), 1, -1), np.where(corner < 2, 1, -1)
            offset = lane * random.uniform(who, 3 + turns // 2)[:, 0] * length / 10
            xy = fitted[own] + along[own] * (end * length / 2)[:, None]
            return places.around(xy + across[own] * offset[:, None], 0.1, who, turns, islands[who])

        entrances, exits = (waypoints(ids, np.full_like(ids, turn)) for turn in (0, 1))
        on_the_way = entrances + random.uniform(ids)[:, :1] * (exits - entrances)
        starts = places.around(on_the_way, 0.0, ids, 0, islands)
        return walk(world, starts, waypoints, times, _HURRY, visit=2)


class Concourse(Scenario):
    """People enter a hall by one of its doors, call at a place, and leave about a minute later."""

    DOORS, COUNTERS = 5, 3

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        world, ids = stage.world, stage.ids
        places, random = Places(world, stage.seed), KeyedRandom(stage.seed, "concourse")
        halls = places.spots(max(1, round(world.cells / 225)))
        radius = min(6.5 * world.cell_size, 0.45 * min(world.size))
        low, high = np.reshape(world.box, (2, 2))
        hall = ids % len(halls)
        centres = np.clip(halls, low + radius, high - radius)[hall]
        islands = places.islands(halls)[hall]

        def waypoints(who: Int32Array, turns: Int32Array, _: FloatArray | None = None) -> Positions:
            # Odd waypoints are doors; even ones are counters, or anywhere in the hall.
            choice, chance = random.uniform(who, turns).T
            is_door = turns % 2 == 1
            # Squaring makes some doors much busier than others.
            place = (choice**2 * np.where(is_door, self.DOORS, self.COUNTERS)).astype(np.int32)
            shift, depth = random.uniform(hall[who], (1 << 20) + 2 * place + is_door).T
            turn = np.where(is_door, (place + shift / 2) / self.DOORS, shift)
            depth = np.where(is_door, 1.0, 0.7 * np.sqrt(depth))
            xy = centres[who] + radius * depth[:, None] * headings(turn)
            scatter = np.where(is_door, 0.5, np.where(chance < 0.5, 0.8, 2.5))
            return places.around(xy, scatter, who, turns, islands[who])

        counters, doors = (waypoints(ids, np.full_like(ids, turn)) for turn in (0, 1))
        on_the_way = counters + random.uniform(ids, 1 << 21)[:, :1] * (doors - counters)
        starts = places.around(on_the_way, 0.0, ids, 0, islands)
        return walk(world, starts, waypoints, times, _HURRY, visit=2)


CORRIDORS, CONCOURSE = Corridors(), Concourse()
