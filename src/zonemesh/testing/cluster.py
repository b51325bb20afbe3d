"""The test cluster."""

import inspect
import json
import logging
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.client import Entity
from zonemesh.client.session import ANYWHERE, Point
from zonemesh.errors import InputError
from zonemesh.game.contract import Game, LoginRefused
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.cell.server import Limits
from zonemesh.services.gateway.login_hook import checked_account
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.store.migration import IN_USE, open_game
from zonemesh.services.store.scripts import OUTBOX
from zonemesh.services.store.snapshot import read_snapshot
from zonemesh.testing.mesh import Mesh
from zonemesh.testing.player import Player
from zonemesh.testing.private_redis import PrivateRedis
from zonemesh.world.grid import World

Someone = Player | Entity | int
"""A player's avatar, an entity in a view, or an id."""

_START = 1_800_000_000
"""The Unix time of the first tick."""
_VIEW_LIMIT = 100


class Cluster:
    """Runs a game on the real servers' logic and a private Redis. Use it in a `with` block.

    Time passes only in its methods. Servers are numbered from 0, and begin with equal strips of
    the world, from west to east.

    Args:
        game: The game's class.
        servers: How many cell servers.
        world: By default that of `zonemesh up`: 750 × 750 units, with a view radius of 30.
        grace: Seconds for which an avatar without its player stays in the world.
        raise_errors: Raise what the game raises. Otherwise it is handled as on real servers.
    """

    def __init__(
        self,
        game: type[Game],
        servers: int = 2,
        *,
        world: World | None = None,
        grace: float = 30.0,
        raise_errors: bool = True,
    ) -> None:
        self.world = world = world or World()
        if not 1 <= servers <= world.columns:
            raise InputError(f"this world has room for 1 to {world.columns} servers, not {servers}")
        strips = np.arange(world.columns, dtype=np.int32) * servers // world.columns
        self.border = world.origin[0] + world.cell_size * int((strips == 0).sum())
        """The x at which server 0's strip ends."""
        self.now = float(_START)
        """The simulated Unix time."""
        self._owners, self._limits = np.tile(strips, world.rows), Limits(_VIEW_LIMIT, grace)
        self._errors, self._raise_errors = _ErrorLog(), raise_errors
        self._redis = PrivateRedis()
        try:
            self._start(game)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the private Redis."""
        self._redis.close()

    def join(self, at: Point = ANYWHERE, *, login: str | bytes = b"", token: bytes = b"") -> Player:
        """Connects a player, and ticks until it has a view.

        Args:
            at: Where a new avatar wishes to start.
            login: What `Game.login` is given.
            token: The `session.token` of an earlier player, to resume its avatar.

        Raises:
            zonemesh.client.Refused: The gateway refused the player.
        """
        gateway = self._mesh.gateway
        player = Player(gateway, at, login, token)
        for waiting, given in gateway.take_logins():
            gateway.finish_login(waiting, self._log_in(given))
        self._players.append(player)
        self.tick_until(lambda: player.session.me or player.refusal)
        if player.refusal:
            raise player.refusal
        self.tick()  # The neighbours' ghosts are one tick behind.
        return player

    def tick(self, count: int = 1) -> None:
        """Runs so many ticks on every server."""
        log = logging.getLogger("zonemesh.services")
        log.addHandler(self._errors)
        try:
            for _ in range(count):
                clock = round(self.now * self._game.tick_rate) + 1
                self.now = clock / self._game.tick_rate
                for player in self._players:
                    player.flush(self.now)
                self._mesh.tick(clock)
                errors, self._errors.caught = self._errors.caught, []
                if errors and self._raise_errors:
                    raise errors[0]
        finally:
            log.removeHandler(self._errors)

    def wait(self, seconds: float) -> None:
        """Runs the ticks of so many seconds."""
        self.tick(math.ceil(seconds * self._game.tick_rate - 1e-6))

    def tick_until(self, condition: Callable[[], Any], seconds: float = 10.0) -> Any:
        """Ticks until `condition` gives a true value, and returns it. Fails after `seconds`."""
        __tracebackhide__, deadline = True, self.now + seconds
        while not (value := condition()):
            if self.now >= deadline:
                raise AssertionError(f"still not so after {seconds:g} seconds of ticks")
            self.tick()
        return value

    def server_of(self, entity: Someone) -> int | None:
        """Returns the server that owns an entity, or None if it is not in the world."""
        found = (server.describe(_id_of(entity)) for server in self._mesh.servers)
        return next((index for index, described in enumerate(found) if described), None)

    def state_of(self, entity: Someone) -> np.void:
        """Returns a copy of an entity's whole state, as its server has it now."""
        described = self._mesh.servers[self._owner(entity)].describe(_id_of(entity))
        assert described is not None
        return described[1]

    def hand_off(self, entity: Someone, to: int | None = None) -> None:
        """Gives an entity's cell to a server, by default the next, and ticks until it has moved."""
        to = (self._owner(entity) + 1) % len(self._mesh.servers) if to is None else to
        # One who is only just outside its server's cells stays, so cells that close go too.
        slack = min(self.world.cell_size, self.world.view_radius) / 10
        corners = slack * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])

        def has_moved() -> bool:
            state = self.state_of(entity)
            cells = self.world.cell_of(np.add(corners, (state["x"], state["y"])))
            if (self._owners[cells] != to).any():
                self._owners[cells] = to
                self._mesh.publish_plan()
            return self.server_of(entity) == to

        self.tick_until(has_moved)

    def kill(self, server: int, replacement: type[Game] | None = None) -> None:
        """Kills a server without warning, and ticks until all players have caught up.

        A new server takes its number and its cells, and its entities as they were last saved.

        Args:
            server: Its number.
            replacement: A patched game for the new server, as in a rolling update.
        """
        game = replacement or self._game
        if self._mesh.servers[server].layout.sent != Layout(game).sent:
            raise InputError("this patch changes types, so it cannot roll; use restart()")
        dead = self._mesh.servers[server]
        stranded = [
            (player, player.session.frame)
            for player in self._players
            if player.connected and dead.describe(player.me.id)
        ]
        self._mesh.start_servers(game(self.world), [server])

        def has_caught_up(player: Player, before: Any) -> bool:
            frame: Any = player.session.frame
            return frame.version > before.version and frame.applied >= before.applied

        self.tick(2)
        self.tick_until(lambda: all(not p.connected or has_caught_up(p, f) for p, f in stranded))

    def restart(self, game: type[Game] | None = None) -> None:
        """Saves and stops everything, and starts again, by default with the same game.

        A patched game converts the saves, or raises InputError. Players must join again.
        """
        for server in self._mesh.servers:
            server.flush()
        self._mesh.settle()
        self._redis.command("DEL", IN_USE)
        self._start(game or self._game)

    def saved(self) -> dict[str, StructArray]:
        """Returns what Redis holds now, which can be a second behind the servers.

        By the name of each saved kind ("avatar" for the game's own) it has the states, with `id`.
        By the name of each message it has the unread ones, with `sender` and `receiver`.
        """
        return self._redis.run(read_snapshot(self._redis.client))

    def outbox(self) -> list[dict[str, Any]]:
        """Returns the records in the outbox, oldest first."""
        entries = self._redis.command("XRANGE", OUTBOX, "-", "+")
        return [json.loads(fields[b"record"]) for _, fields in entries]

    def _start(self, game: type[Game]) -> None:
        self._rules = game(self.world)
        self._redis.run(open_game(self._redis.client, Rulebook(self._rules)))
        self._mesh = Mesh(self._rules, self._redis, self._owners, self._limits, str(self.now))
        self._game = game
        self._players: list[Player] = []
        self.tick(2)

    def _log_in(self, credentials: bytes) -> str | LoginRefused:
        try:
            account: Any = self._rules.login(credentials)
            account = self._redis.run(account) if inspect.iscoroutine(account) else account
            return checked_account(account)
        except LoginRefused as refusal:
            return refusal

    def _owner(self, entity: Someone) -> int:
        if (server := self.server_of(entity)) is None:
            raise InputError(f"the entity {_id_of(entity)} is not in the world")
        return server


class _ErrorLog(logging.Handler):
    """Catches the exceptions that the servers log in place of raising them."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.caught: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        self.caught.append(error or RuntimeError(record.getMessage()))


def _id_of(entity: Someone) -> int:
    if isinstance(entity, Player):
        return entity.me.id
    return entity.id if isinstance(entity, Entity) else int(entity)
