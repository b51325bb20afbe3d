"""`ppo`'s environment. An episode is one plan, and the next episode carries on from it."""

from functools import lru_cache
from typing import Any

import gymnasium
import numpy as np

from balancer.arrays import NOBODY, Owners
from balancer.errors import InputError
from balancer.learning.course import Course, Turn, course_of
from balancer.learning.material import training_cases
from balancer.learning.recipe import Material
from balancer.placement import completed, mended
from balancer.strategies.policy import Singles
from balancer.strategies.ppo import Replan
from balancer.strategies.ppo_features import VIEW
from balancer.strategies.progrega import Progrega

# How often a run starts from a plan of ProGReGA's, as after a swap, and how often at each later
# plan a server leaves or joins.
_SHATTERED = 0.25
_FLEET_CHANGE = 0.01
# Moves from a bad plan are worth so much that, at full size, they would drown all others.
_USUAL_PEAK = 1.3


@lru_cache(maxsize=1)
def courses_of(material: Material) -> list[Course]:
    courses = [course for case in training_cases(material) if (course := course_of(case)).turns]
    if not courses:
        raise InputError("nothing to train on: the traces are too short, or have no avatars")
    return courses


class ReplanEnv(gymnasium.Env):
    """The reward of a move is the waste that it saves over the frames that really follow."""

    def __init__(self, material: Material | None = None) -> None:
        self.view = VIEW
        self.observation_space = gymnasium.spaces.Box(-50.0, 50.0, (VIEW.size,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(VIEW.actions)
        self._courses = courses_of(material or Material())
        self._turns: list[Turn] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        """Go on to the next plan of the run. A seed starts a new run."""
        super().reset(seed=seed)
        self._before, start = self._new_run() if seed is not None or not self._turns else self._on()
        turn, world = self._turns.pop(), self._course.setup.world
        self._turn = turn
        self._replan = Replan(world, self._capacities, turn.prospect, self._before, start)
        self._waste = self._hindsight()
        self._scale = turn.prospect.unit * max(self._replan.peak / _USUAL_PEAK, 1) ** 4
        return self._replan.observation, {}

    def step(self, action: int) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        waste = self._waste
        if self._replan.act(int(action)):
            self._waste = self._hindsight()
        reward = (waste - self._waste) / self._scale
        return self._replan.observation.copy(), reward, self._replan.done, False, {}

    def _hindsight(self) -> float:
        sides = self._course.setup.world.sides
        return self._turn.waste(sides, self._capacities, self._before, self._replan.owners)

    def _new_run(self) -> tuple[Owners, Owners]:
        """The plan in force, and the same made whole."""
        random = self.np_random
        self._course = course = self._courses[random.integers(len(self._courses))]
        first = random.integers(len(course.turns)) if random.random() < 0.5 else 0
        self._turns = course.turns[first:][::-1]
        self._capacities = random.permutation(np.array(course.setup.capacities, float))
        snapshot = course.snapshot(self._turns[-1], self._capacities, None)
        if random.random() < _SHATTERED:
            shattered = Progrega().propose(snapshot, 0)
            return shattered, mended(snapshot, shattered)
        return snapshot.owners, completed(snapshot)

    def _on(self) -> tuple[Owners, Owners]:
        random, owners, capacities = self.np_random, self._replan.owners, self._capacities
        if random.random() >= _FLEET_CHANGE:
            return owners, owners
        if len(capacities) > 2 and random.random() < 0.5:
            self._capacities = capacities[:-1]
            owners = np.where(owners == len(capacities) - 1, NOBODY, owners).astype(np.int32)
        else:
            self._capacities = np.append(capacities, random.choice(capacities))
        return owners, mended(self._course.snapshot(self._turns[-1], self._capacities, owners))
