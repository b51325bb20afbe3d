"""`ppo-walker`'s environment. An episode is one division of the world from nothing."""

from functools import lru_cache
from itertools import islice
from typing import Any

import gymnasium
import numpy as np

from zonemesh.arrays import NOBODY, Float32Array, FloatArray
from zonemesh.balancer.learning.config import Material, reward_terms
from zonemesh.balancer.learning.data import training_cases
from zonemesh.balancer.model.scores import fragments
from zonemesh.balancer.strategies.learned.walk import DIRECTIONS, Walk, view_of
from zonemesh.errors import InputError
from zonemesh.world.grid import DEFAULT_SETUP, Setup

_PAPER_AVATARS = 750
_PAPER_CROWDS = 500
# An agent that may choose a taken cell could do so for ever.
_STEPS_PER_CELL = 4


@lru_cache(maxsize=1)
def crowds_of(material: Material) -> list[tuple[Setup, FloatArray]]:
    """Weights by cell to divide. With no material, the paper's: avatars of one weight, anywhere."""
    if material.is_built_in:
        cells = DEFAULT_SETUP.world.cells
        heads = np.random.default_rng(0).multinomial(
            _PAPER_AVATARS, np.full(cells, 1 / cells), _PAPER_CROWDS
        )
        return [(DEFAULT_SETUP, each.astype(float)) for each in heads]
    crowds = [
        (case.setup, load.weights)
        for case in training_cases(material)
        for load in islice(case.loads(), 0, None, case.timing.frames_per_plan)
    ]
    if not crowds:
        raise InputError("nothing to train on: the traces are too short")
    return crowds


class WalkerEnv(gymnasium.Env):
    """An action is a step east, north, west or south, and every reward is a penalty.

    Args:
        material: The crowds to divide. The default is the paper's setting.
        observation: `features`, `planes` or `crop`.
        invalid_actions: `mask`, `penalise` or `end`.
        reward: Changes to the penalties, as `term=size,…`.
        data: Prepared crowds, in place of `material`.
    """

    def __init__(
        self,
        material: Material | None = None,
        observation: str = "features",
        invalid_actions: str = "mask",
        reward: str = "",
        data: list[tuple[Setup, FloatArray]] | None = None,
    ) -> None:
        self.data = data or crowds_of(material or Material())
        self._observation, self._invalid_actions = observation, invalid_actions
        self._terms = reward_terms(reward)
        views = {view_of(observation, setup.world) for setup, _ in self.data}
        if len(views) > 1:
            raise InputError("planes show the whole grid, so all cases need one --world")
        (self.view,) = views
        self.observation_space = gymnasium.spaces.Box(0.0, 2.0, (self.view.size,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(DIRECTIONS)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Float32Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._setup, weights = self.data[self.np_random.integers(len(self.data))]
        world, capacities = self._setup.world, np.array(self._setup.capacities, float)
        walk_seed = int(self.np_random.integers(2**31))
        self._walk = Walk(world, weights, capacities, self._observation, walk_seed)
        self._steps_left = _STEPS_PER_CELL * world.cells
        return self._observe(), {}

    def step(self, action: int) -> tuple[Float32Array, float, bool, bool, dict[str, Any]]:
        walk, terms = self._walk, self._terms
        jumps, splits = walk.jumps, walk.splits
        valid = walk.act(int(action))
        self._steps_left -= 1
        penalty = terms["step"] + terms["invalid"] * (not valid)
        penalty += terms["jump"] * (walk.jumps - jumps) + terms["split"] * (walk.splits - splits)
        over = walk.done or not self._steps_left or (not valid and self._invalid_actions == "end")
        if over:
            # Cells never reached count as fragments, so that giving up early does not pay.
            owners = walk.owners
            unused = len(self._setup.capacities) - len(np.unique(owners[owners != NOBODY]))
            penalty += terms["fragment"] * fragments(self._setup.world, owners)[0]
            penalty += terms["unused"] * unused
        return self._observe(), -penalty, bool(over), False, {}

    def _observe(self) -> Float32Array:
        observation = self._walk.observe()
        if self._invalid_actions != "mask" or self._walk.done:
            observation[:DIRECTIONS] = 1
        return observation
