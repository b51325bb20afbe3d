"""A player on asyncio that stays in the world: it resumes at the next gateway when one fails."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from contextlib import suppress

import picows
from picows import WSCloseCode, WSFrame, WSMsgType, WSTransport

from zonemesh.loadgen.session import Violation
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol.player import Frame, ProtocolError, Refusal

RETRY_SECONDS = 0.1
HANDSHAKE_SECONDS = 30.0
_FINAL = Refusal.MALFORMED, Refusal.UNKNOWN_TOKEN, Refusal.REPLACED


class Player(picows.WSListener):
    def __init__(self, session: WalkerSession, gateways: Sequence[str]) -> None:
        self.session, self._gateways = session, gateways
        self.gateway = gateways[0]
        """The one in use."""
        self.violations: list[str] = []
        self.endings: list[int | None] = []
        """The close code of each connection that ended, or None where it just broke."""
        self._transport: WSTransport | None = None
        self._close_code: int | None = None

    async def play(self) -> None:
        """Until cancelled, which leaves the world, or refused for good."""
        for gateway in itertools.cycle(self._gateways):
            self.gateway = gateway
            with suppress(OSError, picows.WSError):
                await self._play_at(gateway)
            if self.endings and self.endings[-1] in _FINAL:
                return
            await asyncio.sleep(RETRY_SECONDS)

    def send(self, body: bytes) -> int:
        """Submit an input, and return its number."""
        number = self.session.submit(body)
        self._flush()
        return number

    def hang_up(self, leaving: bool = False) -> None:
        """Break the connection as a network would, or log out. `play` then resumes."""
        if transport := self._transport:
            if leaving:
                transport.send_close(WSCloseCode.OK)
            transport.disconnect(graceful=leaving)

    def on_frame(self, frame: Frame) -> None:
        """For subclasses: a frame that passed the session's checks."""

    def on_ws_connected(self, transport: WSTransport) -> None:
        self._transport, self._close_code = transport, None
        transport.send(WSMsgType.BINARY, self.session.join())

    def on_ws_frame(self, transport: WSTransport, frame: WSFrame) -> None:
        if frame.msg_type is WSMsgType.CLOSE:
            self._close_code = int.from_bytes(frame.get_payload_as_bytes()[:2])
            transport.disconnect()
        elif frame.msg_type is WSMsgType.BINARY:
            try:
                if checked := self.session.receive(frame.get_payload_as_bytes()):
                    self.on_frame(checked)
            except (Violation, ProtocolError) as error:
                self.violations.append(f"avatar {self.session.avatar}: {error}")
            self._flush()

    async def _play_at(self, gateway: str) -> None:
        transport, _ = await picows.ws_connect(
            lambda: self, gateway, websocket_handshake_timeout=HANDSHAKE_SECONDS
        )
        try:
            await transport.wait_disconnected()
        except asyncio.CancelledError:
            self.hang_up(leaving=True)
            raise
        finally:
            self._transport = None
            self.endings.append(self._close_code)

    def _flush(self) -> None:
        if self._transport:
            for message in self.session.due(time.monotonic()):
                self._transport.send(WSMsgType.BINARY, message)
