"""Crowds that grow and shrink, for sizing a fleet. A stage's `avatars` is their peak."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np

from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.scenarios.contract import Scenario, Stage
from zonemesh.balancer.offline.scenarios.crowds import TOWNS
from zonemesh.balancer.offline.scenarios.keyed_random import KeyedRandom


class Logins(Scenario):
    """`towns`, with a changing share of the avatars logged in."""

    @abstractmethod
    def share_online(self, time: float) -> float:
        """From 0 to 1, at this many seconds from the start."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        login_order = KeyedRandom(stage.seed, "logins").uniform(stage.ids)[:, 0].argsort()
        for frame in TOWNS.frames(stage, times):
            online = login_order < round(self.share_online(frame.time) * stage.avatars)
            yield Frame(frame.time, frame.ids[online], frame.xy[online])


class Evening(Logins):
    """Over two hours the crowd swells sevenfold and ebbs. It is above half its peak for 40%."""

    seconds: ClassVar[float] = 7200.0

    def share_online(self, time: float) -> float:
        return float(1 + 6 * abs(np.sin(np.pi * time / self.seconds)) ** 4.13) / 7


class Rush(Logins):
    """After five minutes the crowd triples within two, stays for eight, and leaves within five."""

    seconds = 1800.0

    def share_online(self, time: float) -> float:
        return float(np.interp(time, (300, 420, 900, 1200), (1 / 3, 1, 1, 1 / 3)))


EVENING, RUSH = Evening(), Rush()
