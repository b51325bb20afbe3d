"""Crowds unlike the benchmark ones, to show whether a strategy's lead is general."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array
from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.balancer.offline.scenarios.crowds import ROAM, TOWNS
from zonemesh.balancer.offline.scenarios.keyed_random import KeyedRandom, headings
from zonemesh.balancer.offline.scenarios.places import Places
from zonemesh.balancer.offline.scenarios.walking import SPEED, walk


class Commute(Scenario):
    """Everyone rides back and forth between their town and one of the two nearest to it."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        places, ids = Places(stage.world, stage.seed), stage.ids
        towns = places.spots(max(4, stage.servers // 2))
        nearest = np.linalg.norm(towns[:, None] - towns, axis=2).argsort(axis=1)
        random = KeyedRandom(stage.seed, "commute")
        homes = random.below(len(towns), ids)
        ends = towns[np.column_stack([homes, nearest[homes, 1 + random.below(2, ids, 1)]])]
        islands, outbound = places.islands(ends[:, 0]), random.below(2, ids, 2)

        def waypoints(who: Int32Array, turns: Int32Array, _: FloatArray) -> FloatArray:
            town = ends[who, (turns + outbound[who]) % 2]
            return places.around(town, 0.7, who, turns, islands[who])

        on_the_road = ends[:, 0] + random.uniform(ids, 3)[:, :1] * (ends[:, 1] - ends[:, 0])
        starts = places.around(on_the_road, 0.7, ids, 0, islands)
        return walk(stage.world, starts, waypoints, times, 2 * SPEED)


class Circle(Scenario):
    """A circle closes on one spot over four minutes, while half the avatars drop out."""

    SECONDS = 240.0

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        world, random = stage.world, KeyedRandom(stage.seed, "circle")
        places, side = Places(world, stage.seed), min(world.size)
        middle, last = np.add(world.origin, np.divide(world.size, 2)), places.spots(1)[0]

        def waypoints(who: Int32Array, turns: Int32Array, now: FloatArray) -> FloatArray:
            # They make for where the circle will be, not for where it is.
            closed = np.minimum(now / self.SECONDS + 0.2, 1.0)[:, None]
            reach, turn = random.uniform(who, turns).T
            radius = side * (0.5 - 0.36 * closed) * np.sqrt(reach)[:, None]
            return middle + (last - middle) * closed + radius * headings(turn)

        lifetimes = random.uniform(stage.ids)[:, 0] * 2 * self.SECONDS
        speed = max(SPEED, 1.5 * side / self.SECONDS)
        for frame in walk(world, places.anywhere(stage.ids), waypoints, times, speed):
            alive = lifetimes >= min(frame.time, self.SECONDS)
            yield Frame(frame.time, frame.ids[alive], frame.xy[alive])


class Parties(Scenario):
    """Parties of fifteen roam in close formation."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        places, ids = Places(stage.world, stage.seed), stage.ids
        leaders = ROAM.crowd(stage.world, stage.servers, stage.seed)

        def waypoints(who: Int32Array, turns: Int32Array, now: FloatArray) -> FloatArray:
            centres = leaders.waypoints(who // 15, turns, now)
            return places.around(centres, 0.25, who, 0, places.islands(centres))

        starts = waypoints(ids, np.zeros_like(ids), np.zeros(len(ids)))
        return walk(stage.world, starts, waypoints, times)


class Waves(Scenario):
    """`towns`, where each town's people log in and out in a two-minute wave of its own."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        crowd = TOWNS.crowd(stage.world, stage.servers, stage.seed)
        phases = KeyedRandom(stage.seed, "phases").uniform(crowd.own_spots(stage.ids))[:, 0]
        reluctance = KeyedRandom(stage.seed, "logins").uniform(stage.ids)[:, 0] * crowd.drawn(
            stage.ids
        )
        for frame in TOWNS.frames(stage, times):
            online = reluctance < 0.55 + 0.45 * np.sin(2 * np.pi * (frame.time / 120 + phases))
            yield Frame(frame.time, frame.ids[online], frame.xy[online])


class Portals(Scenario):
    """`roam`, where each minute a third teleport to new arenas, and back 45 seconds later."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        random = KeyedRandom(stage.seed, "portals")
        roaming = ROAM.frames(stage, times)
        for minute, frames in itertools.groupby(roaming, lambda frame: int(frame.time // 60)):
            chance, delay = random.uniform(stage.ids, minute).T
            guests = stage.ids[chance < 1 / 3]
            arrivals = minute * 60 + 5 + 10 * delay[guests]
            outside, clock = itertools.tee(frames)
            inside = self._in_arenas(stage, minute, guests, (f.time - minute * 60 for f in clock))
            for frame, arena in zip(outside, inside, strict=True):
                there = (arrivals <= frame.time) & (frame.time < arrivals + 45)
                frame.xy[guests[there]] = arena.xy[there]
                yield frame

    def _in_arenas(
        self, stage: Stage, minute: int, guests: Int32Array, times: Iterable[float]
    ) -> Iterator[Frame]:
        places = Places(stage.world, stage.seed << 20 | minute + 1)
        arenas = places.spots(max(2, stage.servers // 4))
        centres = arenas[guests % len(arenas)]
        islands = places.islands(centres)

        def waypoints(
            who: Int32Array, turns: Int32Array | int, _: FloatArray | None = None
        ) -> FloatArray:
            return places.around(centres[who], 1.2, who, turns, islands[who])

        return walk(stage.world, waypoints(stage.ids[: len(guests)], 0), waypoints, times)


class Standing(Scenario):
    """The first frame of `towns`, for ever."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        xy = TOWNS.crowd(stage.world, stage.servers, stage.seed).starts(stage.ids)
        return (Frame(time, stage.ids, xy) for time in times)


COMMUTE, CIRCLE, PARTIES = Commute(), Circle(), Parties()
WAVES, PORTALS, STANDING = Waves(), Portals(), Standing()
