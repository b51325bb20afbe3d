"""Crowds in which most avatars stay where they are."""

from collections.abc import Iterable, Iterator

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Positions
from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.balancer.offline.scenarios.keyed_random import KeyedRandom
from zonemesh.balancer.offline.scenarios.places import Places
from zonemesh.balancer.offline.scenarios.walking import SPEED, walk

_FIDGET = 0.02
"""The deviation of a resting avatar from its place, in cells."""


class Camps(Scenario):
    """Nine in ten fidget in camps of very different sizes; the rest walk from camp to camp."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        places, random, ids = (
            Places(stage.world, stage.seed),
            KeyedRandom(stage.seed, "camps"),
            stage.ids,
        )
        camps = places.spots(max(4, stage.servers))

        def camp_of(who: Int32Array, turns: Int32Array | int) -> Positions:
            return camps[(random.uniform(who, turns)[:, 0] ** 2 * len(camps)).astype(np.int32)]

        islands = places.islands(camp_of(ids, 0))
        homes = places.around(camp_of(ids, 0), 0.7, ids, 0, islands)

        def waypoints(who: Int32Array, turns: Int32Array, _: FloatArray) -> Positions:
            walks = who % 10 == 0
            centres = np.where(walks[:, None], camp_of(who, turns), homes[who])
            return places.around(centres, np.where(walks, 0.7, _FIDGET), who, turns, islands[who])

        return walk(stage.world, homes, waypoints, times, SPEED / 2)


class Huddle(Scenario):
    """Everyone fidgets inside one cell."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        world, places, ids = stage.world, Places(stage.world, stage.seed), stage.ids
        spot = places.spots(1)
        islands = places.islands(spot)[np.zeros_like(ids)]
        spread = (KeyedRandom(stage.seed, "huddle").uniform(ids) - 0.5) * 0.8 * world.cell_size
        homes = places.around(world.centres[world.cell_of(spot)] + spread, 0.0, ids, 0, islands)

        def waypoints(who: Int32Array, turns: Int32Array, _: FloatArray) -> Positions:
            return places.around(homes[who], _FIDGET, who, turns, islands[who])

        return walk(world, homes, waypoints, times, SPEED / 2)


CAMPS, HUDDLE = Camps(), Huddle()
