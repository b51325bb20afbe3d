"""Random places in a world. With a map, they are on walkable ground."""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Positions
from zonemesh.balancer.offline.scenarios.keyed_random import KeyedRandom
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of

_SPOT_MARGIN = 0.15
# A place in a wall is drawn again, as moving it to the nearest ground would line the walls.
_DRAWS = 12


class Places:
    """Draws places for avatars and spots from one seed."""

    def __init__(self, world: World, seed: int) -> None:
        self._world, self._seed = world, seed
        self._ground = None if world.ground is None else ground_of(world)
        self._random = KeyedRandom(seed, "waypoints")

    def islands(self, xy: Positions) -> Int32Array:
        """The island under each of these places."""
        return np.zeros(len(xy), np.int32) if self._ground is None else self._ground.island_at(xy)

    def spots(self, count: int) -> FloatArray:
        """Places in the middle 70% of the world, if it has ground there."""
        world, random = self._world, KeyedRandom(self._seed, "spots")
        if self._ground is None:
            places = _SPOT_MARGIN + (1 - 2 * _SPOT_MARGIN) * random.uniform(np.arange(count))
            return places * world.size + world.origin
        xy = self._ground.spread(random.uniform(np.arange(count * _DRAWS)))
        outer = np.abs((xy - world.origin) / world.size - 0.5).max(axis=1) > 0.5 - _SPOT_MARGIN
        return xy[np.argsort(outer, kind="stable")[:count]]

    def anywhere(
        self, ids: Int32Array, turns: Int32Array | int = 0, islands: Int32Array | None = None
    ) -> FloatArray:
        """Places spread evenly over the world, or over each avatar's island."""
        uniform = self._random.uniform(ids, turns)
        if self._ground is None:
            return uniform * self._world.size + self._world.origin
        return self._ground.spread(uniform, islands)

    def around(
        self,
        centres: FloatArray,
        cells: float | FloatArray,
        ids: Int32Array,
        turns: Int32Array | int,
        islands: Int32Array,
    ) -> FloatArray:
        """Places scattered normally about the centres, with a deviation of so many cells."""
        deviations = np.broadcast_to(cells, ids.shape)[:, None]
        world, turns = self._world, np.broadcast_to(turns, ids.shape)
        xy = centres + self._random.normal(ids, turns) * deviations * world.cell_size
        if self._ground is None:
            return np.clip(xy, world.origin, np.add(world.origin, world.size))
        for draw in range(1, _DRAWS):
            if not (lost := self._ground.island_at(xy) != islands).any():
                return xy
            scatter = self._random.normal(ids[lost], turns[lost] + (draw << 24))
            xy[lost] = centres[lost] + scatter * deviations[lost] * world.cell_size
        return self._ground.nearest(xy, islands)
