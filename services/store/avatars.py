"""Calls that look entities up in Redis, and give an owner to those that have none."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from redis.asyncio import Redis

from zonemesh.arrays import StructArray
from zonemesh.errors import InputError
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.store.schema import SCHEMA, Schema
from zonemesh.services.store.scripts import DONE
from zonemesh.services.store.scripts import Call as Call
from zonemesh.services.store.scripts import send as send


class Claimed(NamedTuple):
    """Redis's answer to `Claims`."""

    first_session: int
    """This and the numbers after it, one for each claim, are above all earlier sessions."""
    heads: StructArray
    """What Redis now holds for each claim, the new ones last; all zero if there is no record."""


@dataclass(frozen=True, eq=False)
class Claims:
    """Lookups, each of which names a wanted owner in case the entity has no live one."""

    script: ClassVar[str] = "claim"
    generation: str
    heads: StructArray
    """Each has an id, the version last seen, and the wanted owner or NO_OWNER."""
    new: StructArray
    """Whole records to create if their id is free, with version 0."""
    schema: str = ""
    """That of the new records. Redis asks to wait if it holds another."""

    def arguments(self) -> list[Any]:
        heads, new = self.heads.tobytes(), self.new.tobytes()
        return [self.generation, HEAD.itemsize, heads, self.new.itemsize, new, self.schema]

    def read(self, answer: list[Any]) -> Claimed | None:
        return Claimed(answer[1], np.frombuffer(answer[2], HEAD)) if answer[0] == DONE else None


@dataclass(frozen=True, eq=False)
class Orphans:
    """Asks for the heads of entities whose owner is not live."""

    script: ClassVar[str] = "orphans"
    generation: str
    limit: int

    def arguments(self) -> list[Any]:
        return [self.generation, self.limit]

    def read(self, answer: list[Any]) -> StructArray:
        return np.frombuffer(answer[1] if answer[0] == DONE else b"", HEAD)


async def check_game(redis: Redis, layout: str) -> None:
    """Refuses a game that would misread the stored avatars."""
    schema = Schema.parse(layout)
    await redis.set(SCHEMA, schema.text(), nx=True)
    stored: Any = await redis.get(SCHEMA)
    if Schema.parse(stored.decode()) != schema:
        raise InputError(
            f"the stored avatars are of another game, with {stored.decode()}; "
            "use that --game, or start afresh with another --data folder or an empty Redis"
        )
    await redis.set(SCHEMA, schema.text())
