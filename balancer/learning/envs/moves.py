"""`ppo`'s environment. A step picks from one list of moves, and an episode is one plan."""

from typing import Any

import gymnasium
import numpy as np

from zonemesh.arrays import Float32Array, FloatArray
from zonemesh.balancer.learning.config import Material
from zonemesh.balancer.learning.episode_data import EpisodeData, episodes_of
from zonemesh.balancer.learning.hindsight import Hindsight
from zonemesh.balancer.learning.teacher import Teacher
from zonemesh.balancer.strategies.learned.moves.network import VIEW
from zonemesh.balancer.strategies.learned.moves.observation import LIMIT, SCALE_AT
from zonemesh.balancer.strategies.learned.moves.planning import Planning

# Declined lists teach little, so a plan ends much sooner here than when it is served.
_PATIENCE = 2
_MARGINS = (0.0, 0.0, 0.5, 1.0, 1.0)
_FIRST_PLAN_ODDS = 0.05
# Some episodes start from a plan that is several intervals old, and so needs larger changes.
_OLD_PLAN_ODDS, _OLDEST_PLAN = 0.15, 6
LARGEST_REWARD = 400.0


class MovesEnv(gymnasium.Env):
    """An action is a move on the list. Action 0 declines the list, and so does a masked action.

    A move's reward is the waste that it saves, in the unit of the policy's scores. One part is
    measured on the frames that really follow, and the rest is estimated by `anneal`'s cost.

    Args:
        material: The movement to train on. The default is the built-in mix.
        hindsight: The measured part of the reward, from 0 to 1.
        data: Prepared cases, in place of `material`.
    """

    def __init__(
        self,
        material: Material | None = None,
        hindsight: float = 0.7,
        data: list[EpisodeData] | None = None,
    ) -> None:
        self.view, self._hindsight_share = VIEW, hindsight
        self.observation_space = gymnasium.spaces.Box(-LIMIT, LIMIT, (VIEW.size,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(VIEW.actions)
        self.data = data or episodes_of(material or Material())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Float32Array, dict[str, Any]]:
        """Take over from `anneal` at some interval of some case, or before the first plan."""
        super().reset(seed=seed)
        random = self.np_random
        episode = self.data[random.integers(len(self.data))]
        at = planned_at = int(random.integers(1, len(episode.intervals)))
        if random.random() < _FIRST_PLAN_ODDS:
            at = planned_at = 0
        elif random.random() < _OLD_PLAN_ODDS:
            planned_at = max(1, at - int(random.integers(1, _OLDEST_PLAN)))
        interval = episode.intervals[at]
        homes, start = interval.starting_plans(episode.plans[planned_at])
        capacities, margin = interval.capacities, float(random.choice(_MARGINS))
        self._planning = Planning(interval.forecast, capacities, margin, homes, start, _PATIENCE)
        self._teacher = Teacher(self._planning, capacities, margin)
        self._hindsight = Hindsight(episode.intervals[at:], self._teacher.costs, margin)
        self._waste = self._hindsight.waste(start) if self._hindsight_share else 0.0
        self._scale = float(np.exp(self._planning.observation[SCALE_AT]))
        self._offer_list()
        return self._planning.observation.copy(), {}

    def step(self, action: int) -> tuple[Float32Array, float, bool, bool, dict[str, Any]]:
        planning, share, reward = self._planning, self._hindsight_share, 0.0
        move = int(action) if planning.observation[action] else 0
        if move:
            reward = (1 - share) * self.estimated_rewards()[move]
        self._teacher.choose(move)
        if move and share:
            before, self._waste = self._waste, self._hindsight.waste(planning.draft.owners)
            reward += share * (before - self._waste) * self._scale
        finished = not self._offer_list()
        reward = min(max(float(reward), -LARGEST_REWARD), LARGEST_REWARD)
        return planning.observation.copy(), reward, finished, False, {}

    def estimated_rewards(self) -> FloatArray:
        """What `anneal`'s cost says that each move on the list saves. Imitation learns these."""
        return self._teacher.savings() * self._scale

    def _offer_list(self) -> bool:
        return self._planning.offer_list(int(self.np_random.integers(2**31)))
