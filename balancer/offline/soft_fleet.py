"""Simulated servers with soft borders: each runs the live rule, on what it would know live."""

import numpy as np

from zonemesh.arrays import (
    NOBODY,
    EntityIds,
    FloatArray,
    Int32Array,
    Int64Array,
    Mask,
    Owners,
    Positions,
)
from zonemesh.balancer.model.ids import rows_of
from zonemesh.balancer.model.load import Avatars
from zonemesh.balancer.model.scores import FrameScore, by_server
from zonemesh.balancer.model.soft_borders import (
    ROUND,
    TURNS,
    FleetLoad,
    LocalAvatars,
    beyond_margin,
    choose_servers,
)
from zonemesh.balancer.model.velocity import VelocityEstimator
from zonemesh.world.bins import sorted_by
from zonemesh.world.grid import World


class SoftFleet:
    """Keeps each avatar's server. For each frame call `score` (but not the first), then `choose`.

    A frame's servers are chosen on the frame before. Only a newcomer, and an avatar that is found
    beyond the margin, go by the frame itself: to their cell's owner.
    """

    def __init__(self, world: World, step: float, margin: float, handoff_cost: float) -> None:
        self._world, self._step = world, step
        self._margin, self._handoff_cost = margin, handoff_cost
        self._frames_per_round, self._frame = max(1, round(ROUND / step)), -1
        self._velocities = VelocityEstimator(world.view_radius)
        self._plan = np.full(world.cells, NOBODY, np.int32)
        self._ids: EntityIds = np.empty(0, np.int32)
        self._chosen = np.empty(0, np.int32)
        self._reassigned: Mask = np.empty(0, bool)
        self.servers = np.empty(0, np.int32)
        """Each avatar's server in the latest frame."""

    def score(self, avatars: Avatars, capacities: FloatArray) -> FrameScore:
        """Place a new frame's avatars. A handoff is forced if a plan has just moved its cell."""
        world, frame = self._world, avatars.frame
        rows = rows_of(frame.ids, self._ids)
        servers = np.append(self._chosen, np.int32(NOBODY))[rows]
        beyond = beyond_margin(world, self._plan, self._margin, frame.xy, servers)
        servers[beyond] = self._plan[world.cell_of(frame.xy[beyond])]
        known = rows >= 0
        handed = rows[known][servers[known] != self.servers[rows[known]]]
        forced = int(self._reassigned[handed].sum())
        self.servers = servers
        loads = by_server(avatars.weights, servers, len(capacities))
        return FrameScore(loads, capacities, avatars.cross(servers), forced, len(handed) - forced)

    def choose(self, avatars: Avatars, plan: Owners, capacities: FloatArray) -> None:
        """Choose the next frame's servers: once a round, and whenever the plan has changed."""
        frame, changed = avatars.frame, plan != self._plan
        cells = self._world.cell_of(frame.xy)
        self._frame += 1
        if self._frame == 0:
            self.servers = plan[cells]
        self._plan, self._ids, self._chosen = plan, frame.ids, self.servers.copy()
        self._reassigned = changed[cells]
        if self._frame % self._frames_per_round == 0 or changed.any():
            velocity = self._velocities.update(self._frame * self._step, frame.ids, frame.xy)
            self._run_round(avatars, velocity, capacities)

    def renumber(self, new_indexes: Int32Array) -> None:
        """Follow a change of fleet, after which server s is `new_indexes[s]`, or NOBODY."""
        self._plan, self.servers = new_indexes[self._plan], new_indexes[self.servers]

    def _run_round(self, avatars: Avatars, velocity: FloatArray, capacities: FloatArray) -> None:
        """All servers choose from the same loads, and see owners as earlier turns left them."""
        world, xy = self._world, avatars.frame.xy
        loads = by_server(avatars.weights, self.servers, len(capacities))
        fleet = FleetLoad(loads, capacities, len(xy), avatars.pairs)
        # A choice holds from the next frame to the end of the round.
        ahead = self._step * (self._frames_per_round + 1) / 2
        nearby = _Nearby(xy + velocity * ahead, world.view_radius)
        for turn in range(TURNS):
            servers = self._chosen.copy()
            by_owner, starts = sorted_by(servers + 1, len(capacities) + 1)
            for me in range(turn, len(capacities), TURNS):
                if not len(own := by_owner[starts[me + 1] : starts[me + 2]]):
                    continue
                near = nearby.around(own)
                rows = np.concatenate([own, near[servers[near] != me]])
                costs = None if avatars.frame.costs is None else avatars.weights[own]
                local = LocalAvatars(xy.take(rows, 0), velocity.take(rows, 0), servers[rows], costs)
                self._chosen[own] = choose_servers(
                    world, self._plan, self._margin, me, local, fleet, self._handoff_cost, ahead
                )


class _Nearby:
    """Finds a server's ghosts. The rule reads only those in view, so a few too many do no harm."""

    def __init__(self, xy: Positions, radius: float) -> None:
        self._xy, self._radius, self._order = xy, radius, xy[:, 0].argsort()
        self._x, self._y = xy[self._order, 0], xy[self._order, 1]

    def around(self, rows: Int32Array) -> Int64Array:
        """The avatars within the radius of the box that holds these."""
        x, y, radius = self._xy[rows, 0], self._xy[rows, 1], self._radius
        band = slice(*self._x.searchsorted((x.min() - radius, x.max() + radius)))
        band_y = self._y[band]
        return self._order[band][(band_y >= y.min() - radius) & (band_y <= y.max() + radius)]
