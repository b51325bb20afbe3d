"""What a game provides, and what it is given. Every call covers many avatars at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from zonemesh.arrays import EntityIds, Mask, Positions, StructArray
from zonemesh.rows import positions_of
from zonemesh.world.grid import World


@dataclass(eq=False)
class Scene:
    """The setting of one call. Its arrays and methods go row by row with the call's `states`."""

    ids: EntityIds
    driven: Mask
    """Whether a player is connected. Never so for a character."""
    _radius: float
    _look: Callable[[], StructArray]
    _post: Callable[[StructArray, StructArray, Any], None]
    seconds: float

    @cached_property
    def seen(self) -> StructArray:
        """All that the avatars here might see, on any server: `id`, `x`, `y` and visible fields.

        It holds these avatars too, as they were before this call.
        """
        return self._look()

    def in_view(self, states: StructArray, others: EntityIds) -> Mask:
        """Whether each avatar can see the one with the matching id in `others`."""
        order = np.argsort(self.seen["id"])
        at = np.searchsorted(self.seen["id"], others, sorter=order)
        found = self.seen[order[np.minimum(at, len(order) - 1)]]
        near = ((positions_of(found) - positions_of(states)) ** 2).sum(axis=1) <= self._radius**2
        return near & (found["id"] == others) & (others != self.ids)

    def give(self, who: Any, receivers: EntityIds, gifts: Any) -> None:
        """The avatars that mask or index `who` picks each send a gift, which arrives exactly once.

        It commits together with the change that this call makes to the sender's state.
        """
        self._post(self.ids[who], receivers, gifts)


class Game(ABC):
    """The rules. All that lasts must be in an avatar's state, which moves between servers."""

    state: ClassVar[np.dtype]
    """An avatar's fields, with floats `x` and `y` among them."""
    input: ClassVar[np.dtype]
    """The fields of one input, as a player sends them."""
    visible: ClassVar[tuple[str, ...]] = ()
    """The fields that others see, after x and y."""
    own: ClassVar[tuple[str, ...]] = ()
    """The fields that the avatar's own player sees, after x and y."""
    gift: ClassVar[np.dtype] = np.dtype("<u4")
    """What one avatar can send another."""

    def __init__(self, world: World) -> None:
        self.world = world

    @property
    def speed_limit(self) -> float:
        """Units a second that no avatar exceeds. Ghosts are sent early enough for this speed."""
        return self.world.view_radius / 3

    @abstractmethod
    def spawn(self, wishes: Positions) -> StructArray:
        """The states of new avatars. A wish is a place in the world to start at, or NaN."""

    def characters(self) -> StructArray:
        """The first states of the avatars that no player drives. Their ids are 1, 2, 3, …"""
        return np.zeros(0, self.state)

    @abstractmethod
    def apply(self, states: StructArray, inputs: StructArray, scene: Scene) -> None:
        """Change each state by one input. Its floats are finite; trust nothing else in it."""

    @abstractmethod
    def step(self, states: StructArray, scene: Scene) -> None:
        """Move the states on by `scene.seconds`."""

    def receive(self, states: StructArray, gifts: StructArray) -> None:
        """Change each state by one gift."""
        raise NotImplementedError(f"{type(self).__name__} gives gifts, so it needs receive()")
