"""A scenario of one's own. From this folder: zonemesh simulate ring:Ring:lap=60"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from zonemesh import Frame, Scenario, Stage


@dataclass(frozen=True)
class Ring(Scenario):
    """A loose pack runs laps around the middle of the world."""

    lap: float = 240.0
    """Seconds for one lap."""

    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        random = np.random.default_rng(stage.seed)
        starts = random.normal(0, 1, stage.avatars)
        radii = random.uniform(0.2, 0.45, (stage.avatars, 1)) * stage.world.size
        middle = np.add(stage.world.origin, np.divide(stage.world.size, 2))
        for time in times:
            angles = starts + 2 * np.pi * time / self.lap
            yield Frame(
                time, stage.ids, middle + radii * np.column_stack([np.cos(angles), np.sin(angles)])
            )
