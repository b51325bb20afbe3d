"""What a game provides. Every call covers many entities at once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from zonemesh.arrays import Mask, Positions, StructArray
from zonemesh.game.fields import build_rows, state_in
from zonemesh.game.messages import Event
from zonemesh.game.walls import Walls
from zonemesh.world.grid import World

if TYPE_CHECKING:
    from zonemesh.game.scene import Scene

GUEST = ""
"""The account of a player who has none. `Game.login` returns it to admit a guest."""


class LoginRefused(Exception):
    """Raised by `Game.login` to refuse a player. The client is told its text."""


class Kind:
    """A kind of entity, such as a monster or an arrow: its fields and its rules.

    Each process makes one instance. All that lasts must be in the entities' states, because only
    those move between servers. The methods change `states` in place, one row for each entity.
    """

    state: ClassVar[np.dtype]
    """An entity's fields, with floats `x` and `y` among them."""
    visible: ClassVar[tuple[str, ...]] = ()
    """The fields that players see, after x and y."""
    secret: ClassVar[tuple[str, ...]] = ()
    """More fields that queries and `hidden` see on any server, but that players never do."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    """Values in place of zero, for new entities and for fields that old saves lack."""
    saved: ClassVar[bool] = True
    """If false, the entities never touch Redis, and those of a server that dies are lost."""

    def __init__(self, world: World) -> None:
        self.world = world

    @cached_property
    def walls(self) -> Walls:
        """The map's walls and the world's edge."""
        return Walls(self.world)

    def new_states(self, places: Positions, **fields: Any) -> StructArray:
        """Makes states for `spawn` or `characters` to return.

        Args:
            places: An x and y for each. They move to the nearest ground; NaN means anywhere.
            **fields: One value for all, or one for each. Other fields get their defaults.
        """
        x, y = self.walls.on_ground(places).T
        values = {**self.defaults, "x": x, "y": y, **fields}
        return build_rows(type(self).__name__, state_in(self.world, self.state), len(x), values)

    def characters(self) -> StructArray:
        """Returns the states of the entities that the world begins with, for a saved kind.

        Each is created once. The game's own are avatars with no player, with the ids 1, 2, 3, …
        """
        return np.zeros(0, self.state)

    def step(self, states: StructArray, scene: "Scene") -> None:
        """Moves the entities on by one tick, which lasts `scene.seconds`."""

    def cost(self, states: StructArray) -> Any:
        """Says how dear each entity is in `step`, for servers that run with `--capacity auto`.

        Without this, a server finds out by trying `step` on the entities of one cell at a time.

        Returns:
            One number for all, or one for each. Only their ratios count.
        """
        return 1.0

    def hidden(self, entities: StructArray, watchers: StructArray) -> Mask:
        """Decides who is hidden from whom. Nothing of a hidden entity reaches that player.

        Args:
            entities: Entities of this kind, as `id`, `x`, `y` and the visible and secret fields.
            watchers: Row by row, a player's avatar that has the entity in view, in the same form.

        Returns:
            For each pair, whether the entity is hidden.
        """
        return np.zeros(len(entities), bool)


class Game(Kind, ABC):
    """The kind of the players' avatars, and all that concerns the whole world."""

    input: ClassVar[np.dtype]
    """The fields of one input, as a player sends them."""
    own: ClassVar[tuple[str, ...]] = ()
    """The fields that the avatar's own player sees, after x and y."""
    kinds: ClassVar[Mapping[str, type[Kind]]] = {}
    """The other kinds, by the names that stored data and clients know them by."""
    events: ClassVar[Sequence[Event]] = ()
    """The events that `Scene.emit` may send."""
    gift: ClassVar[np.dtype] = np.dtype("<u4")
    """The type of the simple message that `Scene.give` sends and `receive` handles."""
    tick_rate: ClassVar[int] = 10
    """Ticks a second, from 5 to 60."""
    random_seed: ClassVar[int] = 0
    """Seeds `Scene.random`. Players who know it can foresee their luck."""
    precision: float | None = None
    """The step to which positions are rounded for clients, to save bytes. None is exact."""

    @property
    def speed_limit(self) -> float:
        """Units a second that no avatar exceeds. Ghosts are sent early enough for this speed."""
        return self.world.view_radius / 3

    @abstractmethod
    def spawn(self, wishes: Positions) -> StructArray:
        """Makes new players' avatars. It runs in the gateway.

        Args:
            wishes: For each, the x and y that its client asked to start at, or NaN.
            accounts: Only if you declare it: a list of their accounts, with GUEST for none.

        Returns:
            A state for each.
        """

    @abstractmethod
    def apply(self, states: StructArray, inputs: StructArray, scene: "Scene") -> None:
        """Changes each avatar by one input.

        Args:
            states: The avatars. One that sent several inputs gets them in separate calls.
            inputs: Row by row, what its player sent. Floats are finite; trust nothing else.
            scene: Queries and actions for these avatars.
        """

    def receive(self, states: StructArray, gifts: StructArray) -> None:
        """Changes each avatar by the gift in the same row of `gifts`."""
        raise NotImplementedError(f"{type(self).__name__} gives gifts, so it needs receive()")

    def receive_returned(self, states: StructArray, gifts: StructArray) -> None:
        """Changes each avatar by a gift of its own that came back, as the receiver was gone."""

    def login(self, credentials: bytes) -> str | None:
        """Override this, as a plain or an async method, to check every new connection.

        It runs in the gateway, apart from the ticks, and may take up to 10 seconds.

        Args:
            credentials: What the client sent as its login, up to 8 KB. It may be empty.

        Returns:
            The player's account, or GUEST, or None to refuse. LoginRefused also gives a reason.
        """
        return GUEST

    def on_login(self, states: StructArray, scene: "Scene") -> None:
        """Called for players' avatars that have just entered the world."""

    def on_logout(self, states: StructArray, scene: "Scene") -> None:
        """Called for players' avatars that are about to leave the world."""

    def channels(self, states: StructArray) -> Sequence[Any]:
        """Says which channels the players listen to. It is called every tick.

        Returns:
            A list of up to 8 items. Each is one name for all, or an array with a name for each
            avatar, or a result of `zonemesh.channel`. An empty name means none.
        """
        return []
