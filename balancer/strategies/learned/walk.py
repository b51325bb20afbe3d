"""The walk of Park, Kim and Cho's agent, and the three ways in which it can be shown the world.

The agent steps from cell to free cell. Each joins the current server's region until that has its
share, and then the next server starts. Boxed in, the agent jumps to a random free cell.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import NOBODY, Float32Array, FloatArray, Int32Array, Owners
from zonemesh.balancer.model.placement import with_ground
from zonemesh.balancer.strategies.learned.policy import View
from zonemesh.kernels import kernel
from zonemesh.world.grid import World
from zonemesh.world.groups import can_leave

OBSERVATIONS = ("features", "planes", "crop")
DIRECTIONS = 4

_FEATURES = 20
_PLANES = 4
_CROP_REACH = 3
_CROP_SIDE = 2 * _CROP_REACH + 1
_SIGHT = 8
_MOST_COUNTED = 24
_CELL, _TURN, _HEADING, _FREE, _JUMPS, _SPLITS = range(6)


def view_of(observation: str, world: World) -> View:
    if observation == "features":
        return View(DIRECTIONS, DIRECTIONS, _FEATURES)
    cells = world.cells if observation == "planes" else _CROP_SIDE**2
    return View(DIRECTIONS, 1, _PLANES * cells + 1)


class _State(NamedTuple):
    """A walk's arrays, in a form that kernels take."""

    sides: Int32Array
    weights: FloatArray
    """In units of the mean open cell's."""
    capacities: FloatArray
    """In the order in which the servers take their turns."""
    jump_order: Int32Array
    """The open cells, shuffled. A jump lands on the last of them that is free."""
    turns: Owners
    """The turn in which each cell was taken, or NOBODY."""
    counts: Int32Array
    amounts: FloatArray
    """The current server's load and its share, and the weight still free."""


class Walk:
    """One division of a world, in training and in service alike."""

    def __init__(
        self, world: World, weights: FloatArray, capacities: FloatArray, observation: str, seed: int
    ) -> None:
        self._world, self._observation = world, observation
        self._servers = np.argsort(-capacities, kind="stable").astype(np.int32)
        weights = with_ground(world, weights)
        free = np.random.default_rng(seed).permutation(np.flatnonzero(world.open))
        share = len(free) * capacities.max() / capacities.sum()
        self._state = _State(
            world.sides,
            weights * len(free) / weights.sum(),
            capacities[self._servers],
            free.astype(np.int32),
            np.full(world.cells, NOBODY, np.int32),
            np.array([0, 0, 0, len(free), 0, 0, len(free) - 1], np.int32),
            np.array([0.0, share, len(free)]),
        )
        _enter(self._state, int(free[-1]))

    @property
    def done(self) -> bool:
        return not self._state.counts[_FREE]

    @property
    def jumps(self) -> int:
        """The jumps so far that broke a region."""
        return int(self._state.counts[_JUMPS])

    @property
    def splits(self) -> int:
        """The steps so far that parted the free cells around them. Most cost a jump later."""
        return int(self._state.counts[_SPLITS])

    @property
    def owners(self) -> Owners:
        turns = self._state.turns
        return np.where(turns == NOBODY, NOBODY, self._servers[turns]).astype(np.int32)

    def observe(self) -> Float32Array:
        if self._observation == "features":
            return _features(self._state)
        return _planes(self._state, self._world.columns, self._observation == "crop")

    def act(self, direction: int) -> bool:
        """Step EAST, NORTH, WEST or SOUTH, if the cell there is free."""
        return _try_step(self._state, direction)


@kernel
def _free_neighbour(sides: Int32Array, turns: Owners, cell: int, side: int) -> int:
    near = sides[cell, side & 3] if cell >= 0 else -1
    return near if near >= 0 and turns[near] == NOBODY else -1


@kernel
def _count_exits(sides: Int32Array, turns: Owners, cell: int) -> int:
    count = 0
    for side in range(4):
        count += _free_neighbour(sides, turns, cell, side) >= 0
    return count


@kernel
def _enter(state: _State, cell: int) -> None:
    """Take a cell, and jump on for as long as there is no way out."""
    counts, amounts, jumped = state.counts, state.amounts, False
    while True:
        weight, waiting = state.weights[cell], len(state.capacities) - 1 - counts[_TURN]
        if waiting and amounts[0] > 0 and amounts[0] + weight / 2 > amounts[1]:
            counts[_TURN] += 1
            rest = state.capacities[counts[_TURN] :]
            amounts[0], amounts[1] = 0.0, amounts[2] * rest[0] / rest.sum()
        elif jumped:
            counts[_JUMPS] += 1
        state.turns[cell], counts[_CELL] = counts[_TURN], cell
        counts[_FREE] -= 1
        amounts[0] += weight
        amounts[2] -= weight
        if not counts[_FREE] or _count_exits(state.sides, state.turns, cell):
            return
        while state.turns[state.jump_order[counts[-1]]] != NOBODY:
            counts[-1] -= 1
        cell, jumped = int(state.jump_order[counts[-1]]), True


@kernel
def _try_step(state: _State, direction: int) -> bool:
    near = _free_neighbour(state.sides, state.turns, int(state.counts[_CELL]), direction)
    if near >= 0:
        state.counts[_HEADING] = direction
        if _count_exits(state.sides, state.turns, near) and not can_leave(
            state.sides, state.turns, near
        ):
            state.counts[_SPLITS] += 1
        _enter(state, near)
    return near >= 0


@kernel
def _count_reachable(sides: Int32Array, turns: Owners, start: int) -> int:
    """The free cells that can be reached from a free one, counted up to a limit."""
    found, head, count = np.empty(_MOST_COUNTED + 4, np.int64), 0, 1
    found[0], turns[start] = start, 0
    while head < count < _MOST_COUNTED:
        for side in range(4):
            near = _free_neighbour(sides, turns, found[head], side)
            if near >= 0:
                found[count], turns[near] = near, 0
                count += 1
        head += 1
    for cell in found[:count]:
        turns[cell] = NOBODY
    return min(count, _MOST_COUNTED)


@kernel
def _features(state: _State) -> Float32Array:
    """For each direction, the ground about the cell there, as seen when facing that way."""
    sides, turns, here = state.sides, state.turns, int(state.counts[_CELL])
    observation = np.zeros(DIRECTIONS * (1 + _FEATURES), np.float32)
    for way in range(DIRECTIONS):
        cell = _free_neighbour(sides, turns, here, way)
        if cell < 0:
            continue
        observation[way] = 1
        row = observation[DIRECTIONS + way * _FEATURES :]
        for index, bend in enumerate((0, 1, 3)):
            near = far = _free_neighbour(sides, turns, cell, way + bend)
            row[index] = near >= 0
            row[3 + index] = _count_exits(sides, turns, near) / 2
            row[6 + index] = way == (state.counts[_HEADING] + bend) & 3
            for _ in range(_SIGHT):
                far = _free_neighbour(sides, turns, far, way + bend)
                row[9 + index] += (far >= 0) / _SIGHT
        for index, bend in enumerate((1, 3)):
            row[12 + index] = _free_neighbour(sides, turns, here, way + bend) >= 0
            ahead = int(sides[cell, way])
            row[14 + index] = _free_neighbour(sides, turns, ahead, way + bend) >= 0
        row[16] = _count_reachable(sides, turns, cell) / _MOST_COUNTED
        row[17] = min(state.weights[cell] / state.amounts[1] * 4, 2.0)
        row[18] = min(state.amounts[0] / state.amounts[1], 2.0)
        row[19] = state.counts[_FREE] / len(state.jump_order)
    return observation


@kernel
def _planes(state: _State, columns: int, crop: bool) -> Float32Array:
    """Free cells, the current region, the agent and free weight: everywhere, or about the agent."""
    here, rows = int(state.counts[_CELL]), len(state.turns) // columns
    left, bottom, across, up = 0, 0, columns, rows
    if crop:
        left, bottom = here % columns - _CROP_REACH, here // columns - _CROP_REACH
        across = up = _CROP_SIDE
    observation = np.zeros(DIRECTIONS + _PLANES * across * up + 1, np.float32)
    for way in range(DIRECTIONS):
        observation[way] = _free_neighbour(state.sides, state.turns, here, way) >= 0
    planes = observation[DIRECTIONS:-1].reshape(_PLANES, up, across)
    for row in range(max(bottom, 0), min(bottom + up, rows)):
        for column in range(max(left, 0), min(left + across, columns)):
            cell, y, x = row * columns + column, row - bottom, column - left
            free = state.turns[cell] == NOBODY and state.weights[cell] > 0
            planes[0, y, x] = free
            planes[1, y, x] = state.turns[cell] == state.counts[_TURN]
            planes[2, y, x] = cell == here
            planes[3, y, x] = free * min(state.weights[cell] / 4, 1.0)
    observation[-1] = min(state.amounts[0] / state.amounts[1], 2.0)
    return observation
