"""What a scenario is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from zonemesh.arrays import Int32Array
from zonemesh.balancer.model.load import Frame, Load, loads_of
from zonemesh.errors import InputError
from zonemesh.world.grid import World


@dataclass(frozen=True)
class Stage:
    """Where a scenario plays, and with how many."""

    world: World
    """The grid. `world.box` is the least x and y, then the greatest."""
    servers: int
    avatars: int
    """How many avatars the user asked for."""
    seed: int
    """The seed for everything random in the movement."""

    @property
    def ids(self) -> Int32Array:
        """An id for each avatar, from 0."""
        return np.arange(self.avatars, dtype=np.int32)


class Scenario(ABC):
    """Movement made from a seed. The same stage must always give the same movement.

    If a subclass is a dataclass, its fields (bool, int, float or str, each with a default) are
    settings, as in `my_module:Flock:speed=8`.
    """

    seconds: ClassVar[float | None] = None
    """How long it lasts by default, if that does not follow from the size."""

    @abstractmethod
    def frames(self, stage: Stage, times: Iterable[float]) -> Iterator[Frame]:
        """Yield `Frame(time, ids, xy)` for each of these rising times, in seconds from 0.

        `ids` are whole numbers that follow avatars from frame to frame, and `xy` has a row of x
        and y for each. An avatar that is left out of a frame is logged out.
        """

    def loads(
        self, stage: Stage, step: float, count: int, frames_per_plan: int = 1
    ) -> Iterator[Load]:
        """The loads of `count` frames from time 0. Override it for another load model."""
        frames = self.frames(stage, (np.arange(count) * step).tolist())
        return loads_of(stage.world, frames, step, frames_per_plan)


def checked_frames(scenario: Scenario, stage: Stage, times: Sequence[float]) -> Iterator[Frame]:
    """A scenario's frames. Raises InputError for one that breaks the contract."""
    frames, name, known = (
        iter(scenario.frames(stage, times)),
        type(scenario).__name__,
        np.empty(0, np.int32),
    )
    for time in times:
        if not isinstance(frame := next(frames, None), Frame):
            raise InputError(
                f"{name} must yield a Frame for each time, but gave none at {time:g} s"
            )
        # Copied, as a scenario may move its avatars in place.
        ids, xy = np.array(frame.ids), np.array(frame.xy, np.float64)
        if not ids.size and not xy.size:
            ids, xy = np.empty(0, np.int32), np.empty((0, 2))
        if ids.ndim != 1 or ids.dtype.kind not in "iu" or xy.shape != (len(ids), 2):
            raise InputError(
                f"{name} at {time:g} s: a Frame needs n whole ids and xy of shape (n, 2), not "
                f"{ids.dtype} ids of shape {ids.shape} and xy of shape {xy.shape}"
            )
        if not np.isfinite(xy).all():
            raise InputError(f"{name} at {time:g} s: a position is not a finite number")
        if not np.array_equal(ids, known) and (np.diff(np.sort(ids)) == 0).any():
            raise InputError(f"{name} at {time:g} s: an id is in the frame twice")
        known = ids
        yield replace(frame, ids=ids, xy=xy)
