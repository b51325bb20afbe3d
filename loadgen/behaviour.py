"""Where a bot wants to go: a state machine over the simulator's own waypoints and routes."""

import math
import random
from enum import Enum

import numpy as np

from zonemesh.balancer.offline.scenarios.crowds import SCATTER, Crowd, Gathering
from zonemesh.client.session import Point
from zonemesh.world.grid import World
from zonemesh.world.routes import Routes

IDLE_CHANCE = 0.2
IDLE_SECONDS = 1.0, 3.0
ARRIVED = 0.01
"""A corner is reached within this distance; turning any sooner would graze its wall."""
STUCK_SECONDS = 3.0


class State(Enum):
    IDLE = "idle"
    """Resting at a waypoint."""
    WANDER = "wander"
    """Not drawn to a spot: walking to a waypoint that is anywhere."""
    TRAVEL = "travel"
    """Drawn to a spot, and still far from it."""
    GATHER = "gather"
    """Walking about in the crowd at its spot."""


class BotScenario:
    """What all bots of one run share: a scenario in a world."""

    def __init__(self, scenario: Gathering, world: World, servers: int, seed: int = 0) -> None:
        self.crowd: Crowd = scenario.crowd(world, servers, seed)
        self.routes = Routes(world)
        # Compile now, or the wait would count in the first bots' timings.
        self.routes.route(world.origin, world.centres[-1])
        self.crowd_radius = 2 * SCATTER * world.cell_size
        self.seed = seed


class Behaviour:
    """Bot `number` visits the waypoints of the simulator's avatar of that number."""

    def __init__(self, scenario: BotScenario, number: int) -> None:
        self._scenario, self._number, self._id = scenario, number, np.array([number], np.int32)
        self._random = random.Random(f"{scenario.seed} {number}")
        self._turn = 0
        self._corners: list[Point] = []
        self._idle_until = self._moved_at = 0.0
        x, y = scenario.crowd.starts(self._id)[0]
        self.start = self._was_at = float(x), float(y)
        self.state = State.IDLE

    def target(self, now: float, at: Point) -> Point:
        """Where to walk, for a bot that stands `at` some place, `now` seconds into the run."""
        if at != self._was_at or self.state is State.IDLE:
            self._was_at, self._moved_at = at, now
        while self._corners and math.dist(at, self._corners[0]) <= ARRIVED:
            del self._corners[0]
        if now - self._moved_at > STUCK_SECONDS:
            self._corners.clear()
        if not self._corners and now >= self._idle_until:
            if self.state is not State.IDLE and self._random.random() < IDLE_CHANCE:
                self.state = State.IDLE
                self._idle_until = now + self._random.uniform(*IDLE_SECONDS)
            else:
                self._choose_waypoint(now, at)
        return self._corners[0] if self._corners else at

    def _choose_waypoint(self, now: float, at: Point) -> None:
        scenario = self._scenario
        self._turn, self._moved_at = self._turn + 1, now
        waypoint = scenario.crowd.waypoint(self._number, self._turn, now)
        self._corners = [(x, y) for x, y in scenario.routes.route(at, waypoint).tolist()]
        if not scenario.crowd.drawn(self._id)[0]:
            self.state = State.WANDER
        elif (
            math.dist(at, scenario.crowd.spots(self._id, np.array([now]))[0])
            > scenario.crowd_radius
        ):
            self.state = State.TRAVEL
        else:
            self.state = State.GATHER
