"""The stored schema: the types with which the records and messages in Redis were written."""

import ast
import json
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from redis.asyncio import Redis

from zonemesh.game.catalog import AVATAR, GIFT, Catalog
from zonemesh.services.store import keys

SCHEMA = keys.PREFIX + "game"
"""The schema, as `Schema.text` writes it."""


class StoredType(NamedTuple):
    """A saved kind's state, or a message's body."""

    name: str
    dtype: np.dtype


class Schema(NamedTuple):
    """The saved kinds and the messages, each at the index that records and mail store."""

    kinds: tuple[StoredType, ...]
    messages: tuple[StoredType, ...]

    @classmethod
    def of(cls, catalog: Catalog) -> "Schema":
        return cls(
            tuple(StoredType(kind.name, kind.state) for kind in catalog.kinds if kind.saved),
            tuple(StoredType(message.name, message.dtype) for message in catalog.messages),
        )

    @classmethod
    def parse(cls, text: str) -> "Schema":
        """Reads what `text` wrote, or the "state …, gift …" of format 1."""
        if text.startswith("state "):
            state, gift = map(_parse_printed, text.removeprefix("state ").rsplit(", gift ", 1))
            return cls((StoredType(AVATAR, state),), (StoredType(GIFT, gift),))
        parts = json.loads(text)
        return cls(*(tuple(map(_parse_type, parts[part].items())) for part in cls._fields))

    def text(self) -> str:
        """JSON that gives, for each name, the NumPy `descr` of a row that holds one value."""
        return json.dumps(
            {
                part: {name: repr(dtype_to_descr(np.dtype([("value", t)]))) for name, t in types}
                for part, types in self._asdict().items()
            }
        )


def schema_text(catalog: Catalog) -> str:
    """What Redis holds under SCHEMA while this game runs."""
    return Schema.of(catalog).text()


async def stored_schema(redis: Redis) -> Schema | None:
    """The schema of what is stored; None before any game has run."""
    text: Any = await redis.get(SCHEMA)
    return None if text is None else Schema.parse(text.decode())


def _parse_type(item: tuple[str, str]) -> StoredType:
    name, descr = item
    return StoredType(name, descr_to_dtype(ast.literal_eval(descr))["value"])


def _parse_printed(text: str) -> np.dtype:
    """The inverse of `str(dtype)`."""
    return np.dtype(ast.literal_eval(text) if text[0] in "[({" else text)
