"""All the sockets on the players' port: reading them, writing to them, and their deadlines.

Deadlines run on ticks, not on the wall clock, so that a stall of the gateway counts against nobody.
"""

import socket
import time
from collections.abc import Callable, Iterable
from ssl import SSLContext

import numpy as np

from zonemesh.services.gateway.connection import JOIN_SECONDS, LINGER_SECONDS, PlayerConnection
from zonemesh.services.gateway.direct import Reader, write_frames
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.gateway.limits import JoinLimits
from zonemesh.services.gateway.listener import Listener
from zonemesh.services.gateway.outgoing import Outgoing
from zonemesh.services.gateway.players import Player

_THROUGH_TRANSPORT = -1
"""In place of a file descriptor: frames need encrypting, or must queue behind others."""
_PROGRESS_SECONDS = 5
"""How often each socket's progress is checked."""


class Sockets:
    """Joins a gateway's logic to its players' sockets."""

    def __init__(
        self,
        gateway: Gateway,
        max_players: int,
        on_join: Callable[[], None],
        on_welcome: Callable[[float], None],
        limits: JoinLimits | None = None,
    ) -> None:
        self.gateway, self.on_join, self.on_welcome = gateway, on_join, on_welcome
        self.limits = limits or JoinLimits()
        self._connections: dict[int, PlayerConnection] = {}
        self._writers: dict[int, Callable[[bytes], None]] = {}
        """For frames that are not written directly. Over TLS that is all, so each call counts."""
        self._descriptors = np.full(max_players, _THROUGH_TRANSPORT, np.int32)
        self._deadlines: dict[PlayerConnection, float] = {}
        self._reader, self._is_plain = Reader(gateway.message), True
        self._period, self._ticks, self._awake_at = 1 / gateway.tick_rate, 0, time.monotonic()

    def warm_up(self) -> None:
        """Runs every kernel of the gateway once."""
        none = np.zeros(0, np.int64)
        self.send([Outgoing(none, none, none, np.zeros(0, np.uint8))])
        self._reader.read()
        self.gateway.warm_up()

    def serve(self, listening: socket.socket, tls: SSLContext | None) -> Listener:
        """Starts accepting. Close the result to stop."""
        self._is_plain = tls is None
        self._listener = Listener(listening, tls, self.limits, self._new_connection, self.forget)
        return self._listener

    def tick(self) -> None:
        """Gives the gateway what has come on the sockets that are read directly."""
        self.notice_stall()
        self._awake_at = time.monotonic()
        slots, messages, unusual = self._reader.read()
        if len(slots):
            self.gateway.receive_many(slots, messages)
        for slot, data in unusual.items():
            if connection := self._connections.get(slot):
                self._reader.discard(connection.descriptor)
                connection.transport.resume_reading()
                if data:
                    connection.data_received(data)

    def enforce_deadlines(self) -> None:
        """Once a tick."""
        self._ticks += 1
        now = self._ticks * self._period
        self._listener.tick(now)
        for connection in [c for c, deadline in self._deadlines.items() if deadline <= now]:
            self.clear_deadline(connection)
            connection.expire()
        turns = round(_PROGRESS_SECONDS / self._period)
        for slot in range(self._ticks % turns, self.gateway.slots_used, turns):
            if playing := self._connections.get(slot):
                playing.check_progress(now)

    def send(self, batches: Iterable[Outgoing]) -> int:
        """Sends each frame to its player, and returns how many bytes that was."""
        total = 0
        for slots, starts, stops, data in batches:
            total += int((stops - starts).sum())
            reached = write_frames(self._descriptors[slots], data, starts, stops)
            if len(unsent := np.flatnonzero(reached < stops)):
                frames, writers = data[: stops.max()].tobytes(), self._writers
                rests = slots[unsent].tolist(), reached[unsent].tolist(), stops[unsent].tolist()
                for slot, start, stop in zip(*rests, strict=True):
                    if slot in writers:
                        writers[slot](frames[start:stop])
        return total

    def notice_stall(self) -> None:
        """Call it before any input is counted, as inputs can be read before the late tick."""
        now = time.monotonic()
        if now - self._awake_at > 1.5 * self._period:
            self.gateway.allow_for_stall(now - self._awake_at - self._period)
            self._awake_at = now - self._period

    def add(self, connection: PlayerConnection, slot: int) -> None:
        """The connection has become a player's."""
        self.forget(connection)
        self._connections[slot] = connection
        self._route(slot, is_blocked=False)

    def remove(self, connection: PlayerConnection, slot: int) -> None:
        self._descriptors[slot] = _THROUGH_TRANSPORT
        self._reader.discard(connection.descriptor)
        del self._connections[slot], self._writers[slot]

    def read_directly(self, connection: PlayerConnection, slot: int) -> None:
        """Takes a socket from the event loop until it gives something other than whole inputs."""
        if self._is_plain and self._reader.works:
            connection.transport.pause_reading()
            self._reader.add(connection.descriptor, slot)

    def set_blocked(self, player: Player, blocked: bool) -> None:
        self.gateway.set_blocked(player, blocked)
        self._route(player.slot, blocked)

    def linger(self, connection: PlayerConnection) -> None:
        """The connection is ending, and waits for its client to close it."""
        self._listener.track(connection)
        self.set_deadline(connection, LINGER_SECONDS)

    def set_deadline(self, connection: PlayerConnection, seconds: float) -> None:
        self._deadlines[connection] = self._ticks * self._period + seconds

    def clear_deadline(self, connection: PlayerConnection) -> None:
        self._deadlines.pop(connection, None)

    def forget(self, connection: PlayerConnection) -> None:
        """The connection no longer waits to join or to close."""
        self._listener.untrack(connection)
        self.clear_deadline(connection)

    def _route(self, slot: int, is_blocked: bool) -> None:
        connection, is_direct = self._connections[slot], self._is_plain and not is_blocked
        self._descriptors[slot] = connection.descriptor if is_direct else _THROUGH_TRANSPORT
        # Only a blocked socket's buffer can grow, so only its writes check the limit.
        self._writers[slot] = connection.write if is_blocked else connection.transport.write

    def _new_connection(self, raw: socket.socket, peer: str) -> PlayerConnection:
        connection = PlayerConnection(self, raw, peer)
        self.set_deadline(connection, JOIN_SECONDS)
        return connection
