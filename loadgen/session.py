"""A client session that holds all that the gateway says against the protocol's promises."""

from zonemesh.client.session import ANYWHERE, Frame, Point, Session


class Violation(Exception):
    """The cluster broke one of its guarantees."""


class CheckedSession(Session):
    """Plays any game. `receive` raises a Violation, unless `on_violation` is replaced."""

    def __init__(self, spawn: Point = ANYWHERE, token: bytes = b"") -> None:
        super().__init__(spawn, token)
        self._last_frame: Frame | None = None
        self._first_avatar: int | None = None
        self._most_durable = 0
        self.on("welcome", lambda: self._report(self._check_welcome()))
        self.on("frame", self._on_frame)

    def on_violation(self, complaint: str) -> None:
        """Called for each broken promise."""
        raise Violation(complaint)

    def check_frame(self, frame: Frame, last: Frame) -> str | None:
        """What is wrong with a frame that follows `last`, if anything."""
        if frame.version < last.version:
            return f"a frame of version {frame.version} came after {last.version}"
        if frame.durable < last.durable:
            return f"durable fell from {last.durable} to {frame.durable}"
        if frame.applied < last.applied and frame.version == last.version:
            return f"applied fell from {last.applied} to {frame.applied} under one owner"
        if frame.applied > self.submitted:
            return f"input {frame.applied} was applied before it was sent"
        if self.avatar in self.entities:
            return "the player's own avatar is shown twice"
        return None

    def _check_welcome(self) -> str | None:
        if self._first_avatar is None:
            self._first_avatar = self.avatar
        if self.avatar != self._first_avatar:
            return f"the token of avatar {self._first_avatar} resumed avatar {self.avatar}"
        if self.durable < self._most_durable:
            return f"input {self._most_durable} was durable, yet resumed at {self.durable}"
        self._most_durable = self.durable
        return None

    def _on_frame(self, frame: Frame) -> None:
        last, self._last_frame, self._most_durable = self._last_frame or frame, frame, self.durable
        self._report(self.check_frame(frame, last))

    def _report(self, complaint: str | None) -> None:
        if complaint:
            self.on_violation(complaint)
