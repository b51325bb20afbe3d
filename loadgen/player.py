"""A client for tests and chaos: it keeps a record of what goes wrong, and plays on."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from websockets.asyncio.client import ClientConnection

from zonemesh.client import Client, ProtocolError, Refusal, Refused
from zonemesh.client.session import Frame
from zonemesh.loadgen.session import CheckedSession

SessionType = TypeVar("SessionType", bound=CheckedSession)

_SILENCE = 120.0
"""Long, so that a frozen or starved gateway shows as a wait and not as a lost connection."""


class Player(Client, Generic[SessionType]):
    """Run `play` as a task. It resumes at once at the next gateway, also after being set aside."""

    session: SessionType
    final_codes = Client.final_codes - {Refusal.SET_ASIDE}
    longest_pause = 0.2

    def __init__(self, session: SessionType, gateways: Sequence[str], **options: Any) -> None:
        super().__init__(gateways, session=session, **{"silence": _SILENCE, **options})
        self.violations: list[str] = []
        self.endings: list[int | None] = []
        """The close code of each connection that ended, or None where it just broke."""
        self._closing: asyncio.Task[None] | None = None
        session.on_violation = self._note_violation  # type: ignore[method-assign]
        session.on("frame", self.on_frame)

    async def play(self) -> None:
        """Until cancelled, which leaves the world, or refused for good."""
        with suppress(Refused):
            await super().play()

    def hang_up(self, leaving: bool = False) -> None:
        """Breaks the connection as a network would, or logs out. `play` then resumes."""
        if leaving and self._socket:
            self._closing = asyncio.create_task(self._say_goodbye(self._socket))
        else:
            self.drop_connection()

    def on_frame(self, frame: Frame) -> None:
        """For subclasses: called after each frame."""

    def _note_violation(self, complaint: str) -> None:
        self.violations.append(f"avatar {self.session.avatar}: {complaint}")

    async def _converse(self, socket: ClientConnection) -> None:
        try:
            await super()._converse(socket)
        except ProtocolError as error:
            self._note_violation(str(error))
            raise
        finally:
            closing = socket.protocol.close_rcvd
            self.endings.append(closing.code if closing else None)
