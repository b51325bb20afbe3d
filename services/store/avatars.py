"""Avatars in Redis: the calls to the Lua scripts, which alone change their records.

A call is a value that gives a script's arguments and reads its answer. It does no I/O, so that a
seeded test can delay, repeat or lose it.
"""

import functools
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from redis.asyncio import Redis
from redis.exceptions import NoScriptError

from zonemesh.arrays import EntityIds, StructArray
from zonemesh.errors import InputError
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.store import keys

_DONE, _WAIT, _FENCED = range(3)
_GAME = keys.PREFIX + "game"


class Written(NamedTuple):
    fenced: bool
    landed: int
    """The counter of the last earlier batch that wrote anything."""
    lost: EntityIds
    """The ids of the records that were not the server's to write."""
    moved: EntityIds
    """The ids of those that it gave up. A move to a server that is not live is a checkpoint."""
    pending: StructArray
    """The records that it owns and that are new, have mail, or were asked about."""
    mail: StructArray


@dataclass(frozen=True, eq=False)
class Batch:
    """A cell server's writes."""

    script: ClassVar[str] = "write"
    generation: str
    server: int
    counter: int
    kind: Literal["write", "settle", "reclaim"]
    records: StructArray
    targets: StructArray
    """The next owners of the last so many records."""
    gifts: StructArray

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
    heads: StructArray
    """What Redis now holds for each claim, the new ones last; all zero if there is no record."""


@dataclass(frozen=True, eq=False)
class Claims:
    """Lookups, each of which names a wanted owner in case the avatar has no live one."""

    script: ClassVar[str] = "claim"
    generation: str
    heads: StructArray
    """Each has an id, the version last seen, and the wanted owner or NO_OWNER."""
    new: StructArray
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

    def read(self, answer: list[Any]) -> StructArray:
        return np.frombuffer(answer[1] if answer[0] == _DONE else b"", HEAD)


class Call(Protocol):
    """A script in lua/, its arguments, and how to read its answer."""

    script: ClassVar[str]

    def arguments(self) -> list[Any]: ...

    def read(self, answer: list[Any], /) -> Any: ...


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
