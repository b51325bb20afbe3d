"""What a scenario is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from zonemesh.arrays import Int32Array
from zonemesh.balancer.model.load import Frame, Load, loads_of
from zonemesh.world.grid import World


@dataclass(frozen=True)
class Stage:
    """Where a scenario plays, and with how many."""

    world: World
    servers: int
    avatars: int
    seed: int

    @property
    def ids(self) -> Int32Array:
        return np.arange(self.avatars, dtype=np.int32)


class Scenario(ABC):
    """Movement made from a seed. The same stage always gives the same movement."""

    seconds: ClassVar[float | None] = None
    """How long it lasts by default, if that does not follow from the size."""

    @abstractmethod
    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        """The frame at each of these rising times, in seconds from 0."""

    def loads(
        self, stage: Stage, step: float, count: int, frames_per_plan: int = 1
    ) -> Iterator[Load]:
        """The loads of `count` frames from time 0. Override it for another load model."""
        frames = self.frames(stage, (np.arange(count) * step).tolist())
        return loads_of(stage.world, frames, step, frames_per_plan)
