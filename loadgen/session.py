"""A player's side of the protocol, with no socket and no clock.

Every input is kept until it is durable, and sent again on each new connection. What the gateway
says is held against the protocol's promises.
"""

import math
from collections import deque

from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.player import Frame, Welcome

Point = tuple[float, float]
ANYWHERE = math.nan, math.nan

# Well inside the gateway's limits, as a network may bunch up what was sent evenly.
_RATE, _BURST = 54, 150


class Violation(Exception):
    """The cluster broke one of its guarantees."""


class Session:
    """Plays one avatar over any number of connections, one after another."""

    def __init__(self, spawn: Point = ANYWHERE, token: bytes = b"") -> None:
        self._spawn, self.token = spawn, token
        self.avatar: int | None = None
        self.frame: Frame | None = None
        """The latest."""
        self.welcomed = False
        """Whether the present connection has had its WELCOME."""
        self.durable = 0
        self._kept: deque[bytes] = deque()
        """The inputs after `durable`, in order."""
        self._sent = 0
        self._allowance, self._allowance_at = float(_BURST), -math.inf

    @property
    def submitted(self) -> int:
        """The number of the latest input."""
        return self.durable + len(self._kept)

    def join(self) -> bytes:
        """The first message on a new connection."""
        self.welcomed = False
        return protocol.encode_join(self.token, *self._spawn)

    def submit(self, body: bytes) -> int:
        """Take an input, connected or not, and return its number. `due` gives it out."""
        assert self.avatar is not None, "numbers start from the first WELCOME"
        self._kept.append(body)
        return self.submitted

    def due(self, now: float) -> list[bytes]:
        """The messages to send now. Ask after each input submitted and each message received."""
        if not self.welcomed or self._sent == self.submitted:
            return []
        self._allowance = min(_BURST, self._allowance + (now - self._allowance_at) * _RATE)
        count = min(int(self._allowance), self.submitted - self._sent)
        numbers = range(self._sent + 1, self._sent + count + 1)
        self._allowance, self._allowance_at = self._allowance - count, now
        self._sent += count
        return [protocol.encode_input(n, self._kept[n - self.durable - 1]) for n in numbers]

    def receive(self, message: bytes) -> Frame | None:
        """Take a message from the gateway. Frames may be skipped, as each is whole."""
        decoded = protocol.decode(message)
        if isinstance(decoded, Welcome):
            self._on_welcome(decoded)
            return None
        self._on_frame(decoded)
        return decoded

    def _on_welcome(self, welcome: Welcome) -> None:
        if self.avatar not in (None, welcome.avatar):
            raise Violation(f"the token of avatar {self.avatar} resumed avatar {welcome.avatar}")
        if welcome.applied < self.durable:
            raise Violation(f"input {self.durable} was durable, yet resumed at {welcome.applied}")
        self.avatar, self.token, self.welcomed = welcome.avatar, welcome.token, True
        self._forget_until(welcome.applied)
        self._sent = welcome.applied

    def _on_frame(self, frame: Frame) -> None:
        last = self.frame or frame
        if not self.welcomed:
            raise Violation("a frame came before the WELCOME")
        if frame.version < last.version:
            raise Violation(f"a frame of version {frame.version} came after {last.version}")
        if frame.durable < last.durable:
            raise Violation(f"durable fell from {last.durable} to {frame.durable}")
        if frame.applied < last.applied and frame.version == last.version:
            raise Violation(f"applied fell from {last.applied} to {frame.applied} under one owner")
        if frame.applied > self.submitted:
            raise Violation(f"input {frame.applied} was applied before it was sent")
        self.frame = frame
        self._forget_until(frame.durable)

    def _forget_until(self, durable: int) -> None:
        for _ in range(min(durable - self.durable, len(self._kept))):
            self._kept.popleft()
        self.durable = max(self.durable, durable)
        self._sent = max(self._sent, self.durable)
