"""A player of a test cluster."""

from typing import Any

from zonemesh.client import Entity, Event, Refusal, Refused, Session
from zonemesh.client.session import Point
from zonemesh.services.gateway.gateway import Gateway


class Player:
    """A real client's session, joined straight to a gateway. `Cluster.join` makes it."""

    def __init__(self, gateway: Gateway, at: Point, login: str | bytes, token: bytes) -> None:
        self.session = Session(at, token)
        self.events: list[Event] = []
        """Every event so far, in order: `name`, `source` and `fields`. You may clear it."""
        self.refusal: Refused | None = None
        """Why the gateway ended the connection, if it did."""
        self.received = bytearray()
        """Every byte that the gateway has sent."""
        self._now = 0.0
        self.session.on("event", self.events.append)
        self._gateway, self._slot = gateway, gateway.open(_Connection(self))
        if self._slot:
            credentials = login.encode() if isinstance(login, str) else login
            gateway.receive(self._slot, self.session.join(credentials))

    @property
    def me(self) -> Entity:
        """The player's own avatar: `id`, `x`, `y` and the game's `own` fields, as attributes."""
        assert self.session.me is not None
        return self.session.me

    @property
    def entities(self) -> dict[int, Entity]:
        """The others in view, by id. Each has `kind`, `x`, `y` and its visible fields."""
        return self.session.entities

    @property
    def connected(self) -> bool:
        return bool(self._slot and self._slot.present)

    def sees(self, kind: str) -> list[Entity]:
        """Returns those in view of one kind, given by its name in `Game.kinds` or as "avatar"."""
        return [entity for entity in self.entities.values() if entity.kind == kind]

    def heard(self, event: str) -> list[dict[str, Any]]:
        """Returns the fields of each event so far that has this name."""
        return [heard.fields for heard in self.events if heard.name == event]

    def send(self, /, **fields: Any) -> None:
        """Sends an input, which the next tick applies. Fields that are left out are zero."""
        self.session.submit(self.session.encode(**fields))

    def leave(self) -> None:
        """Logs out. The avatar leaves the world at the next tick."""
        self.disconnect(goodbye=True)

    def disconnect(self, *, goodbye: bool = False) -> None:
        """Breaks the connection. The avatar stays in the world for its grace period."""
        if self._slot:
            self.flush(self._now)
            self._gateway.close(self._slot, goodbye=goodbye)

    def flush(self, now: float) -> None:
        """Gives the gateway the inputs that the rate limit lets out at `now`."""
        self._now = now
        if self._slot:
            for message in self.session.due(now):
                self._gateway.receive(self._slot, message)


class _Connection:
    """The gateway's end."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def send(self, message: bytes) -> None:
        self._player.received += message
        self._player.session.receive(message)

    def refuse(self, code: Refusal, reason: str) -> None:
        self._player.refusal = Refused(code, reason)
