"""A session of the built-in game, whose digest proves that inputs count once and in order."""

from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.session import ANYWHERE, Point, Session, Violation
from zonemesh.services.protocol.player import Frame


class WalkerSession(Session):
    def __init__(self, spawn: Point = ANYWHERE, token: bytes = b"") -> None:
        super().__init__(spawn, token)
        self._digests = {0: 0}
        """By input, the digest after it. Another session's inputs leave a hole."""

    @property
    def own(self) -> codec.Own:
        assert self.frame is not None, "no frame has come yet"
        return codec.own(self.frame)

    def submit(self, body: bytes) -> int:
        number = super().submit(body)
        if (before := self._digests.get(number - 1)) is not None:
            self._digests[number] = codec.digest_after(before, body)
        return number

    def _on_frame(self, frame: Frame) -> None:
        forgotten = range(self.frame.durable if self.frame else frame.durable, frame.durable)
        super()._on_frame(frame)
        digest = self.own.digest
        if self._digests.setdefault(frame.applied, digest) != digest:
            raise Violation(f"inputs up to {frame.applied} did not take effect once and in order")
        for number in forgotten:
            self._digests.pop(number, None)
