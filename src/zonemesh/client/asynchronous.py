"""The client on asyncio: a session joined to a WebSocket, which resumes when a gateway fails."""

import asyncio
import itertools
import logging
import random
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from zonemesh.addresses import is_loopback
from zonemesh.client.session import ANYWHERE, Point, Session
from zonemesh.client.view import Entity
from zonemesh.errors import InputError
from zonemesh.services.protocol.player import ProtocolError, Refusal

log = logging.getLogger(__name__)

Login = str | bytes | Callable[[], str | bytes]

_RETRIED = {Refusal.FULL, Refusal.TOO_FAST, Refusal.TOO_SLOW, Refusal.OUT_OF_ORDER, Refusal.RESUME}
_BAD_WEBSOCKET = {1002, 1007}
_FIRST_PAUSE = 0.1
_FIRST_JOIN_SECONDS = 30.0
"""Each abandoned first join can leave an avatar behind, so its answer is given longer."""


class Refused(ConnectionError):
    """The gateway ended the connection for good. `code` is its WebSocket close code."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(f"{reason} (close code {code})")
        self.code, self.reason = code, reason


class Client:
    """One player. `async with Client(url) as player:` joins, and leaves at the end.

    Args:
        gateways: A gateway's URL, or several, which are tried in turn.
        login: What the game's login hook gets, such as a JWT, or a function that gives a fresh one.
        token: The `token` of an earlier client, to play the same avatar. With `login` too, a
            guest's avatar is linked to the account.
        spawn: Where a new avatar wishes to start.
        silence: Seconds with no message after which the gateway counts as dead.
        session: A subclass of `Session` to use, in place of `token` and `spawn`.
        options: Passed to `websockets.connect`, such as `ssl`.
    """

    final_codes: frozenset[int] = frozenset({*Refusal, *_BAD_WEBSOCKET} - _RETRIED)
    """The close codes after which it does not resume."""
    longest_pause = 5.0
    """Seconds between attempts to resume, which start short and double."""

    def __init__(
        self,
        gateways: str | Sequence[str],
        *,
        login: Login = b"",
        token: bytes = b"",
        spawn: Point = ANYWHERE,
        silence: float = 5.0,
        session: Session | None = None,
        **options: Any,
    ) -> None:
        self.gateways = [gateways] if isinstance(gateways, str) else list(gateways)
        if not self.gateways or any(
            urlsplit(url).scheme not in ("ws", "wss") for url in self.gateways
        ):
            raise InputError(
                f"write a gateway as ws://host:port or wss://host:port, not {gateways}"
            )
        self.gateway = self.gateways[0]
        """The one in use."""
        self.session = session or Session(spawn, token)
        self._login, self._silence, self._options = login, silence, options
        self._socket: ClientConnection | None = None
        self._task: asyncio.Task[None] | None = None
        self._inputs_due, self._news = asyncio.Event(), asyncio.Event()
        self._last_failure = "no answer"
        self._must_log_in = bool(login)
        """Whether the next JOIN carries the login. Otherwise the token alone resumes."""
        self.session.on("welcome", self._on_welcome)

    @property
    def me(self) -> Entity:
        """The player's own avatar."""
        if self.session.me is None:
            raise InputError("join first")
        return self.session.me

    @property
    def entities(self) -> dict[int, Entity]:
        """The others in view now, by id."""
        return self.session.entities.copy()

    @property
    def token(self) -> bytes:
        """Whoever has it can play this avatar."""
        return self.session.token

    def on(self, signal: str, callback: Callable[..., Any]) -> None:
        """Adds a callback; see `Session.on`. If it raises, that is logged and play goes on."""

        def guarded(*arguments: Any) -> None:
            try:
                callback(*arguments)
            except Exception:
                log.exception("the callback for %r failed", signal)

        self.session.on(signal, guarded)

    def position(self, entity: Entity) -> Point:
        """Where to draw an entity now, interpolated between ticks."""
        return self.session.position(entity, time.monotonic())

    def send(self, /, **fields: Any) -> int:
        """Sends an input, now or after a resume, and returns its number."""
        return self.send_bytes(self.session.encode(**fields))

    def send_bytes(self, body: bytes) -> int:
        """The same as `send`, for an input that is already packed."""
        self._raise_if_ended()
        self._inputs_due.set()
        return self.session.submit(body)

    async def join(self, timeout: float = 30.0) -> None:
        """Connects, and waits for the first view. Raises `Refused` or TimeoutError."""
        self._task = asyncio.create_task(self.play())
        self._task.add_done_callback(lambda _: self._announce())
        try:
            await self.until(lambda: self.session.frame, timeout)
        except BaseException as error:
            await self.leave()
            if isinstance(error, TimeoutError):
                raise TimeoutError(f"cannot join at {self.gateway}: {self._last_failure}") from None
            raise

    async def until(self, condition: Callable[[], Any], timeout: float | None = None) -> Any:
        """The first true value of `condition`, which is tried after each message."""
        async with asyncio.timeout(timeout):
            while not (value := condition()):
                self._raise_if_ended()
                await self._news.wait()
        return value

    async def applied(self, timeout: float | None = None) -> None:
        """Waits until the view reflects every input sent so far."""
        session, number = self.session, self.session.submitted
        await self.until(lambda: session.frame and session.frame.applied >= number, timeout)

    async def leave(self) -> None:
        """Takes the avatar out of the world, after the inputs that the rate limit lets out."""
        task, self._task = self._task, None
        if task:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
        self._announce()

    async def __aenter__(self) -> Self:
        await self.join()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.leave()

    async def play(self) -> None:
        """Stays connected until cancelled, which leaves the world, or `Refused`."""
        pause = _FIRST_PAUSE
        for gateway in itertools.cycle(self.gateways):
            self.gateway = gateway
            frame = self.session.frame
            code, self._last_failure = await self._play_once()
            self.session.notify("disconnect", code, self._last_failure)
            if self._login and self.session.token and code == Refusal.UNKNOWN_TOKEN:
                self.session.token, self._must_log_in = b"", True
            elif self._login and not self._must_log_in and code == Refusal.LOGIN:
                self._must_log_in = True  # The expired token goes too, or a guest's avatar is lost.
            elif code in self.final_codes:
                raise Refused(code, self._last_failure)
            pause = _FIRST_PAUSE if self.session.frame is not frame else pause
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(2 * pause, self.longest_pause)

    def drop_connection(self) -> None:
        """Breaks the connection, as a network would. The client then resumes."""
        if self._socket:
            self._socket.transport.abort()

    async def _play_once(self) -> tuple[int | None, str]:
        """One connection to its end. Returns the close code, if one came, and the reason."""
        proxy = None if is_loopback(urlsplit(self.gateway).hostname or "") else True
        # Signs of life come from the gateway, so the library's own pings are not needed.
        options: Any = {"proxy": proxy, "ping_interval": None, "compression": None}
        try:
            self._socket = socket = await connect(
                self.gateway, open_timeout=self._silence, close_timeout=2, **options | self._options
            )
            await self._converse(socket)
        except ConnectionClosed as closed:
            if closed.rcvd:
                return closed.rcvd.code, closed.rcvd.reason
            return None, "the connection broke"
        except TimeoutError:
            return None, "the gateway is silent"
        except (OSError, WebSocketException, ProtocolError) as error:
            return None, str(error)
        finally:
            self.drop_connection()
            self._socket, self.session.welcomed = None, False
        raise AssertionError("a connection ends with an exception")

    async def _converse(self, socket: ClientConnection) -> None:
        session, loop = self.session, asyncio.get_running_loop()
        await socket.send(session.join(self._fresh_login() if self._must_log_in else b""))
        sending = asyncio.create_task(self._send_inputs(socket))
        try:
            resuming = session.token and not self._must_log_in
            async with asyncio.timeout(
                self._silence if resuming else _FIRST_JOIN_SECONDS
            ) as silence:
                while True:
                    session.receive(await socket.recv(decode=False), time.monotonic())
                    silence.reschedule(loop.time() + self._silence)
                    if session.backlog:
                        self._inputs_due.set()
                    self._announce()
        except asyncio.CancelledError:
            sending.cancel()
            await self._say_goodbye(socket)
            raise
        finally:
            sending.cancel()

    async def _say_goodbye(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed, TimeoutError):
            async with asyncio.timeout(self._silence):
                for message in self.session.due(time.monotonic()):
                    await socket.send(message)
                await socket.close()

    async def _send_inputs(self, socket: ClientConnection) -> None:
        with suppress(ConnectionClosed):
            while await self._inputs_due.wait():
                self._inputs_due.clear()
                for message in self.session.due(time.monotonic()):
                    await socket.send(message)
                if self.session.welcomed and self.session.backlog:
                    await asyncio.sleep(_FIRST_PAUSE)
                    self._inputs_due.set()

    def _on_welcome(self) -> None:
        self._must_log_in = False

    def _fresh_login(self) -> bytes:
        login = self._login() if callable(self._login) else self._login
        return login.encode() if isinstance(login, str) else login

    def _announce(self) -> None:
        """Wakes all who wait in `until`."""
        self._news.set()
        self._news.clear()

    def _raise_if_ended(self) -> None:
        if self._task and self._task.done():
            self._task.result()
