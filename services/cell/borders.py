"""Soft borders on a live server: when it chooses its entities' servers, and from what.

The rule itself is `balancer.model.soft_borders`, which the simulator runs too.
"""

import math

import numpy as np

from zonemesh.arrays import NOBODY, EntityIds, FloatArray
from zonemesh.balancer.model.ids import rows_of
from zonemesh.balancer.model.soft_borders import (
    ROUND,
    TURN,
    TURNS,
    FleetLoad,
    LocalAvatars,
    beyond_margin,
    choose_servers,
)
from zonemesh.balancer.model.velocity import VelocityEstimator
from zonemesh.services.cell.census import Census
from zonemesh.services.protocol.plans import FleetLoads, Plan, incarnations
from zonemesh.world.grid import World


class SoftBorders:
    """Chooses once for each report of the fleet's loads, and once more after a new plan.

    With no reports, as when the balancer is away, entities change server only at the margin.
    """

    def __init__(self, world: World, me: int, tick_seconds: float, view_limit: int) -> None:
        self._world, self._me = world, me
        self._tick_seconds, self._view_limit = tick_seconds, view_limit
        self._velocities = VelocityEstimator(world.view_radius)
        self._loads: FleetLoads | None = None
        self._due = math.inf
        self._index = NOBODY
        """This server's place in the plan."""

    @property
    def by_cost(self) -> bool:
        """Whether the fleet's loads are measured costs, and not weights."""
        return bool(self._loads and self._loads.by_cost)

    def follow(self, plan: Plan) -> None:
        self._plan, self._servers = plan, incarnations(plan)
        self._index = int(rows_of(np.array([self._me], np.int32), self._servers[:-1])[0])
        self._due = 0 if self._loads else math.inf

    def on_fleet_loads(self, loads: FleetLoads, tick: int) -> None:
        """Servers take turns, so that each sees the handoffs of those before it."""
        turn = tick + round(self._index % TURNS * TURN / self._tick_seconds)
        self._loads, self._due = loads, min(self._due, turn)

    def is_due(self, tick: int) -> bool:
        return tick >= self._due and self._plan.margin > 0 and self._index != NOBODY

    def choose(self, tick: int, census: Census, costs: FloatArray | None) -> EntityIds:
        """The incarnation that should own each of this server's entities."""
        assert self._loads is not None
        plan, loads, self._due = self._plan, self._loads, math.inf
        velocity = self._velocities.update(tick * self._tick_seconds, census.ids, census.xy)
        servers = rows_of(census.owners.astype(np.int32), self._servers[:-1]).astype(np.int32)
        # A ghost can name this server while its handoff here is under way.
        servers[census.own :][servers[census.own :] == self._index] = NOBODY
        # A server that knows nothing of margins takes no part: it gets the last entry, 0.
        reported = rows_of(self._servers[:-1], loads.incarnations)
        reported[[not server.soft_borders for server in plan.servers]] = -1
        used, capacities = np.pad([loads.loads, loads.capacities], ((0, 0), (0, 1)))[:, reported]
        fleet = FleetLoad(used, capacities, loads.avatars, loads.pairs)
        entities = LocalAvatars(census.xy, velocity, servers, costs)
        chosen = choose_servers(
            self._world,
            plan.owners,
            plan.margin,
            self._index,
            entities,
            fleet,
            loads.handoff_cost,
            ahead=ROUND / 2 + self._tick_seconds,
            view_limit=self._view_limit,
        )
        return self._servers[chosen]


def warm_up_rule(world: World) -> None:
    """Runs the rule's kernels once."""
    xy, here, plan = (
        world.centres[:1].copy(),
        np.zeros(1, np.int32),
        np.zeros(world.cells, np.int32),
    )
    entities = LocalAvatars(xy, VelocityEstimator(world.view_radius).update(0.0, here, xy), here)
    choose_servers(world, plan, 1.0, 0, entities, FleetLoad(np.ones(1), np.ones(1), 1, 1), 0.1)
    beyond_margin(world, plan, 1.0, xy, here)
