"""Calls that look entities up in Redis, and give an owner to those that have none."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.store.scripts import DONE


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
