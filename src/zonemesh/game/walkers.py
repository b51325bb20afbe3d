"""The built-in game: avatars walk, keep out of walls, and give each other coins."""

from functools import cached_property

import numpy as np

from zonemesh.arrays import FloatArray, Mask, Positions, StructArray
from zonemesh.game.contract import Game
from zonemesh.game.scene import Scene
from zonemesh.game.walkers_codec import DIGEST_FACTOR, GIVE, STARTING_COINS, STEER, WALK_TO
from zonemesh.kernels import kernel
from zonemesh.rows import as_words, positions_of

_HORIZON = 1e12
"""Steering is walking to a goal this far away."""


class Walkers(Game):
    """The built-in game. `walkers_codec` makes its inputs."""

    state = np.dtype(
        [(name, "<f4") for name in ("x", "y", "goal_x", "goal_y", "speed")]
        + [("coins", "<u4"), ("digest", "<u4")]
    )
    input = np.dtype(
        [("action", "<u4"), ("x", "<f4"), ("y", "<f4"), ("speed", "<f4"), ("target", "<u4")]
    )
    own = ("coins", "digest")

    @cached_property
    def precision(self) -> float | None:  # type: ignore[override]
        """Finer in a small world. A subclass may declare its own."""
        return min(1 / 32, self.world.view_radius / 960)

    def spawn(self, wishes: Positions) -> StructArray:
        return self.new_states(wishes, coins=STARTING_COINS)

    def apply(self, states: StructArray, inputs: StructArray, scene: Scene) -> None:
        _steer(states, inputs, as_words(inputs), float(self.speed_limit))
        if (giving := inputs["action"] == GIVE).any():
            giving &= (states["coins"] > 0) & scene.in_view(states, inputs["target"])
            states["coins"][giving] -= 1
            scene.give(giving, inputs["target"][giving], 1)

    def step(self, states: StructArray, scene: Scene) -> None:
        steps = _steps(states, scene.driven, scene.seconds)
        states["x"], states["y"] = self.walls.moved(positions_of(states), steps).T

    def receive(self, states: StructArray, gifts: StructArray) -> None:
        states["coins"] += gifts

    def receive_returned(self, states: StructArray, gifts: StructArray) -> None:
        self.receive(states, gifts)


@kernel
def _steer(
    states: StructArray, inputs: StructArray, input_words: StructArray, speed_limit: float
) -> None:
    for i in range(len(states)):
        state, x, y = states[i], np.float64(inputs[i].x), np.float64(inputs[i].y)
        if inputs[i].action == WALK_TO:
            state.goal_x, state.goal_y = x, y
            state.speed = min(max(inputs[i].speed, 0), speed_limit)
        elif inputs[i].action == STEER:
            speed = np.hypot(x, y)
            state.speed = min(speed, speed_limit)
            if speed > 0:
                state.goal_x, state.goal_y = x / speed * _HORIZON, y / speed * _HORIZON
        for word in input_words[i]:
            state.digest = (state.digest ^ word) * np.uint64(DIGEST_FACTOR)


@kernel(nogil=True)
def _steps(states: StructArray, driven: Mask, seconds: float) -> FloatArray:
    steps = np.zeros((len(states), 2))
    for i in range(len(states)):
        state = states[i]
        across, up = np.float64(state.goal_x) - state.x, np.float64(state.goal_y) - state.y
        distance = np.sqrt(across * across + up * up)
        if driven[i] and distance > 0:
            share = min(1.0, state.speed * seconds / distance)
            steps[i, 0], steps[i, 1] = across * share, up * share
    return steps
