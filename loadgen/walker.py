"""A session of the built-in game, whose digest proves that inputs count once and in order."""

from typing import NamedTuple

from zonemesh.client.session import ANYWHERE, Frame, Point
from zonemesh.errors import InputError
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.session import CheckedSession


class Own(NamedTuple):
    """What a player sees of its own avatar."""

    x: float
    y: float
    coins: int
    digest: int
    """All the inputs applied so far, folded by `digest_after` from 0."""


class WalkerSession(CheckedSession):
    """Takes the inputs that `walkers_codec` packs."""

    def __init__(self, spawn: Point = ANYWHERE, token: bytes = b"") -> None:
        super().__init__(spawn, token)
        self._digests = {0: 0}
        """By input, the digest after it. Another session's inputs leave a hole."""
        self.on("welcome", self._check_game)

    @property
    def own(self) -> Own:
        """The player's avatar in the latest frame."""
        assert self.me is not None, "no frame has come yet"
        return Own(self.me.x, self.me.y, self.me.coins, self.me.digest)

    def submit(self, body: bytes) -> int:
        number = super().submit(body)
        if (before := self._digests.get(number - 1)) is not None:
            self._digests[number] = codec.digest_after(before, body)
        return number

    def check_frame(self, frame: Frame, last: Frame) -> str | None:
        if complaint := super().check_frame(frame, last):
            return complaint
        for number in range(last.durable, frame.durable):
            self._digests.pop(number, None)
        digest = self.own.digest
        if self._digests.setdefault(frame.applied, digest) != digest:
            return f"inputs up to {frame.applied} did not take effect once and in order"
        return None

    def _check_game(self) -> None:
        own = {field["name"] for field in self.game["own"]["fields"]}
        if not {"coins", "digest"} <= own or self.game["input"]["size"] != len(codec.steer(0, 0)):
            raise InputError("this cluster runs a game of its own; give --bot module:function")
