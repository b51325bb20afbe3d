"""Avatars in Redis: their records, and the calls to the scripts that alone change them.

A call is a value that gives a script's arguments and reads its answer. It does no I/O, so that a
seeded test can delay, repeat or lose it.
"""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from redis.asyncio import Redis
from redis.exceptions import NoScriptError

from balancer.errors import InputError
from services.mesh_rows import Rows
from services.store import keys

NO_OWNER = 0
"""The owner of an avatar that is out of the world."""
FIRST_PLAYER_ID = 1 << 24
"""Lower ids are the characters'."""

_HEAD = [
    ("owner", "<u4"),  # an incarnation
    ("version", "<u4"),  # rises with each change of owner
    ("id", "<u4"),
    ("cell", "<u4"),
    ("key", "<u8"),  # a hash of the token
    ("cursor", "<u8"),  # the stamp of the last gift taken in
    ("session", "<u8"),
    ("gateway", "<u4"),  # 0 once the session has ended
    ("slot", "<u4"),
    ("applied", "<u4"),
]
HEAD = np.dtype(_HEAD)
_DONE, _WAIT, _FENCED = range(3)
_GAME = keys.PREFIX + "game"


def record_row(state: np.dtype) -> np.dtype:
    """A head, then the game's state, filled up to a multiple of 8 bytes."""
    spare = -(HEAD.itemsize + state.itemsize) % 8
    return np.dtype([*_HEAD, ("state", state), ("spare", f"V{spare}")])


def gift_row(gift: np.dtype) -> np.dtype:
    """Redis sets the stamp, which rises from gift to gift."""
    return np.dtype([("stamp", "<u8"), ("sender", "<u4"), ("receiver", "<u4"), ("gift", gift)])


class Written(NamedTuple):
    fenced: bool
    landed: int
    """The counter of the last earlier batch that wrote anything."""
    lost: Rows
    """The ids of the records that were not the server's to write."""
    moved: Rows
    """The ids of those that it gave up. A move to a server that is not live is a checkpoint."""
    pending: Rows
    """The records that it owns and that are new, have mail, or were asked about."""
    mail: Rows


@dataclass(frozen=True, eq=False)
class Batch:
    """A cell server's writes."""

    script: ClassVar[str] = "write"
    generation: str
    server: int
    counter: int
    kind: Literal["write", "settle", "reclaim"]
    records: Rows
    targets: Rows
    """The next owners of the last so many records."""
    gifts: Rows

    def arguments(self) -> list[Any]:
        records = self.records.itemsize, self.records.tobytes(), self.targets.tobytes()
        gifts = self.gifts.itemsize, self.gifts.tobytes()
        return [self.generation, self.server, self.counter, self.kind, *records, *gifts]

    def read(self, answer: list[Any]) -> Written | None:
        """None if the batch did nothing this time."""
        if answer[0] == _WAIT:
            return None
        landed, *blobs = answer[1:] or (0, b"", b"", b"", b"")
        types: Any = "<u4", "<u4", self.records.dtype, self.gifts.dtype
        return Written(answer[0] == _FENCED, landed, *map(np.frombuffer, blobs, types))


class Claimed(NamedTuple):
    first_session: int
    """This and the numbers after it, one for each claim, are above all earlier sessions."""
    heads: Rows
    """What Redis now holds for each claim, the new ones last; all zero if there is no record."""


@dataclass(frozen=True, eq=False)
class Claims:
    """Lookups, each of which names a wanted owner in case the avatar has no live one."""

    script: ClassVar[str] = "claim"
    generation: str
    heads: Rows
    """Each has an id, the version last seen, and the wanted owner or NO_OWNER."""
    new: Rows
    """Whole records to create if their id is free, with version 0."""

    def arguments(self) -> list[Any]:
        heads = HEAD.itemsize, self.heads.tobytes()
        return [self.generation, *heads, self.new.itemsize, self.new.tobytes()]

    def read(self, answer: list[Any]) -> Claimed | None:
        return Claimed(answer[1], np.frombuffer(answer[2], HEAD)) if answer[0] == _DONE else None


@dataclass(frozen=True, eq=False)
class Orphans:
    """Asks for the heads of avatars whose owner is not live."""

    script: ClassVar[str] = "orphans"
    generation: str
    limit: int

    def arguments(self) -> list[Any]:
        return [self.generation, HEAD.itemsize, self.limit]

    def read(self, answer: list[Any]) -> Rows:
        return np.frombuffer(answer[1] if answer[0] == _DONE else b"", HEAD)


Call = Batch | Claims | Orphans


@functools.cache
def script_of(name: str) -> tuple[str, str]:
    """A script's text and its SHA-1."""
    shared = ("PREFIX", "GENERATION", "LIVE", "RECLAIMING")
    text = "".join(f"local {key} = '{getattr(keys, key)}'\n" for key in shared)
    fields: Any = HEAD.fields
    text += f"local CURSOR_AT = {fields['cursor'][1] + 1}\n"
    for part in ("shared", name):
        text += (Path(__file__).parent / "lua" / f"{part}.lua").read_text()
    return text, hashlib.sha1(text.encode()).hexdigest()


async def send(redis: Redis, call: Call) -> Any:
    """What the call reads from Redis's answer."""
    text, digest = script_of(call.script)
    try:
        answer = await redis.execute_command("EVALSHA", digest, 0, *call.arguments())
    except NoScriptError:
        answer = await redis.execute_command("EVAL", text, 0, *call.arguments())
    return call.read(answer)


async def check_game(redis: Redis, layout: str) -> None:
    """Refuses a game that would misread the stored avatars."""
    await redis.set(_GAME, layout, nx=True)
    stored = await redis.get(_GAME)
    if isinstance(stored, bytes) and stored.decode() != layout:
        raise InputError(
            f"the stored avatars are of another game, with {stored.decode()}; "
            "use that --game, or start afresh with another --data folder or an empty Redis"
        )
