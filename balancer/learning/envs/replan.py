"""The environment of `anneal`'s tuner. A step is one plan, and an episode a run of them."""

from typing import Any

import gymnasium
import numpy as np

from zonemesh.arrays import NOBODY, Float32Array, Owners
from zonemesh.balancer.learning.config import Material
from zonemesh.balancer.learning.episode_data import EpisodeData, episodes_of
from zonemesh.balancer.search.forecast import LASTING_FLOWS, LASTING_LINKS, SOON_FLOWS, SOON_LINKS
from zonemesh.balancer.strategies.learned.tuner_actions import VIEW, parameters_of
from zonemesh.balancer.strategies.learned.tuner_features import LIMIT, border_sums, features_of

_MOST_PLANS = 24
# A first plan shapes all that follows, so it is drawn this many times as often as another start.
_FIRST_ODDS = 8


class ReplanEnv(gymnasium.Env):
    """A plan's reward is the waste that it saves, up to the next plan, against `anneal`'s run.

    Most of a plan's waste is caused by the crowd, and the comparison removes that part. The unit
    is the case's own noise, so that a few erratic cases do not outweigh all the others.

    Args:
        material: The movement to train on. The default is the built-in mix.
        data: Prepared cases, in place of `material`.
    """

    def __init__(
        self, material: Material | None = None, data: list[EpisodeData] | None = None
    ) -> None:
        self.view = VIEW
        self.observation_space = gymnasium.spaces.Box(-LIMIT, LIMIT, (VIEW.size,), np.float32)
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (VIEW.actions,), np.float32)
        self.data = data or episodes_of(material or Material())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Float32Array, dict[str, Any]]:
        """Take over from `anneal` at some interval of some case, or before the first plan."""
        super().reset(seed=seed)
        random = self.np_random
        self._episode = episode = self.data[random.integers(len(self.data))]
        self._at = max(0, int(random.integers(1 - _FIRST_ODDS, len(episode.intervals) - 1)))
        self._end = min(self._at + _MOST_PLANS, len(episode.intervals) - 1)
        return self._observe(episode.plans[self._at]), {}

    def step(self, action: Float32Array) -> tuple[Float32Array, float, bool, bool, dict[str, Any]]:
        interval, seed = self._episode.intervals[self._at], int(self.np_random.integers(2**31))
        owners = interval.plan(self._before, self._start, parameters_of(action), seed)
        waste = interval.waste(self._before, owners)
        reward = (self._episode.wastes[self._at] - waste) / self._episode.noise
        self._at += 1
        return self._observe(owners), reward, False, self._at == self._end, {"waste": waste}

    def _observe(self, last: Owners) -> Float32Array:
        interval, first = self._episode.intervals[self._at], bool((last == NOBODY).all())
        self._before, self._start = interval.starting_plans(last)
        features = features_of(interval.forecast, interval.capacities, self._start, first)
        # Borders outlast many plans. Told how they compare with `anneal`'s, the critic can credit
        # a plan with gains that come long after it.
        lead = border_sums(interval.forecast, self._episode.plans[self._at]) - border_sums(
            interval.forecast, last
        )
        links, flows = lead[[SOON_LINKS, LASTING_LINKS]], lead[[SOON_FLOWS, LASTING_FLOWS]]
        hints = (links + flows * interval.forecast.handoff) / self._episode.noise
        return np.append(features, hints.clip(-LIMIT, LIMIT).astype(np.float32))
