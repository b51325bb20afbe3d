"""Links between processes that can be cut, with no root: every listener stands behind a relay.

A cut link is silent, as a pulled cable is. Nobody is told, and what was sent meanwhile arrives
late when the link is restored, unless a side has hung up by then.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import psutil

from zonemesh.services.runtime.settings import LOOPBACK
from zonemesh.services.runtime.tasks import cancel_and_wait


@dataclass(frozen=True)
class Cut:
    """The links between a process and another, or with no other, all of its links."""

    one: str
    other: str | None = None

    def separates(self, caller: str | None, listener: str) -> bool:
        ends = {caller, listener}
        return self.one in ends and (self.other is None or self.other in ends)

    def depends_on_caller(self, listener: str) -> bool:
        callers = None, self.one, self.other
        return len({self.separates(caller, listener) for caller in callers}) > 1


@dataclass(eq=False)
class _Connection:
    """One TCP connection through a relay."""

    listener: str
    caller_port: int
    passable: asyncio.Event = field(default_factory=asyncio.Event)


class Network:
    """The relays of one cluster. `pid_of` gives the process that has a name now."""

    def __init__(self, pid_of: Callable[[str], int]) -> None:
        self._pid_of = pid_of
        self._relays: list[asyncio.Server] = []
        self._connections: dict[_Connection, asyncio.Task[None] | None] = {}
        self._ports: dict[str, int] = {}
        self._cut: Cut | None = None
        self._finding = asyncio.Lock()

    async def add_relay(self, name: str, port: int) -> int:
        """Put a relay before the port on which `name` listens, and return the relay's port."""
        self._ports[name] = port
        relay = await asyncio.start_server(partial(self._relay, name), LOOPBACK, 0)
        self._relays.append(relay)
        return int(relay.sockets[0].getsockname()[1])

    def redirect(self, name: str, port: int) -> None:
        """Moves an address, as DNS does: new connections go to `port`, and old ones stay."""
        self._ports[name] = port

    def cut(self, cut: Cut | None) -> None:
        """Cut these links and no others."""
        self._cut = cut
        callers = self._callers()
        for connection in self._connections:
            self._apply(connection, callers)

    async def close(self) -> None:
        for relay in self._relays:
            relay.close()
        await cancel_and_wait(*filter(None, self._connections.values()))

    def _callers(self) -> dict[int, str]:
        """The processes named in the cut, by the ports from which they call."""
        cut, callers = self._cut, {}
        for name in filter(None, (cut.one, cut.other) if cut else ()):
            with suppress(psutil.NoSuchProcess):
                for socket in psutil.Process(self._pid_of(name)).net_connections("tcp"):
                    callers[socket.laddr.port] = name
        return callers

    def _apply(self, connection: _Connection, callers: dict[int, str]) -> None:
        if self._cut and self._cut.separates(
            callers.get(connection.caller_port), connection.listener
        ):
            connection.passable.clear()
        else:
            connection.passable.set()

    async def _admit(self, connection: _Connection) -> None:
        """Finding a caller reads the whole table of sockets, which must not stall other links."""
        callers = {}
        if self._cut and self._cut.depends_on_caller(connection.listener):
            async with self._finding:
                callers = await asyncio.to_thread(self._callers)
        self._apply(connection, callers)

    async def _relay(
        self, name: str, from_caller: asyncio.StreamReader, caller: asyncio.StreamWriter
    ) -> None:
        connection = _Connection(name, (caller.get_extra_info("peername") or ("", 0))[1])
        self._connections[connection] = asyncio.current_task()
        try:
            await self._admit(connection)
            await connection.passable.wait()
            from_listener, listener = await asyncio.open_connection(LOOPBACK, self._ports[name])
            await asyncio.gather(
                _pump(connection, from_caller, listener), _pump(connection, from_listener, caller)
            )
        except (OSError, asyncio.CancelledError):
            pass  # the listener is down, or the network is closing
        finally:
            caller.close()
            del self._connections[connection]


async def _pump(
    connection: _Connection, source: asyncio.StreamReader, sink: asyncio.StreamWriter
) -> None:
    try:
        with suppress(OSError):
            while data := await source.read(1 << 16):
                await connection.passable.wait()
                if sink.is_closing():
                    break
                sink.write(data)
                await sink.drain()
        await connection.passable.wait()  # a hang-up does not cross a cut link either
    finally:
        sink.close()
