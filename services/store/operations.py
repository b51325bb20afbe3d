"""What operators can do to stored entities. None of it needs the game's code."""

import hashlib
import struct
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

import numpy as np
from redis import RedisError
from redis.asyncio import Redis

from zonemesh.errors import InputError
from zonemesh.game.fields import build_rows
from zonemesh.game.json_fields import field_from_json
from zonemesh.services.protocol.mail import RETURNED, MailLayout
from zonemesh.services.protocol.records import HEAD, NO_OWNER, SET_ASIDE, record_row, upgraded
from zonemesh.services.store import accounts, keys, scripts
from zonemesh.services.store.schema import Schema, stored_schema

_ID = struct.Struct("<I")
_MESSAGE_HEAD = struct.Struct("<7xBII")
_AT_ONCE = 500
_LOGOUTS_LISTED = keys.PREFIX + "logged-out-listed"
"""Exists once the avatars of format 1 are in LOGGED_OUT too."""


class StoreBusyError(RedisError):
    """Redis cannot take the request just now. Nothing was changed."""


class Entity(NamedTuple):
    """A saved entity, as of its last checkpoint."""

    id: int
    kind: str
    owner: int
    """The incarnation that holds it, or 0 if it is out of the world."""
    has_session: bool
    is_set_aside: bool
    state: np.void


class SetAsideEntity(NamedTuple):
    """An entity that is out of the world, because the game fails on it."""

    id: int
    reason: str


class SetAsideMessage(NamedTuple):
    """A message that was not delivered, because its handler fails on it."""

    key: str
    sender: int
    receiver: int
    reason: str
    message: str
    """The name of its type."""


class Posted(IntEnum):
    """The outcome of `post_message`."""

    NO_SUCH_ENTITY = 0
    SENT = 1
    REPEATED = 2


async def read_entity(redis: Redis, entity: int) -> Entity | None:
    stored: Any = await redis.hget(scripts.AVATARS, _packed(entity))
    if not (stored and (schema := await stored_schema(redis))):
        return None
    stored = upgraded(stored)
    name, state = schema.kinds[np.frombuffer(stored, HEAD, 1)["kind"][0]]
    record = np.frombuffer(stored, record_row(state))[0]
    is_set_aside = bool(record["owner"] == SET_ASIDE)
    owner = NO_OWNER if is_set_aside else int(record["owner"])
    has_session = bool(owner and record["gateway"] and not record["away"])
    return Entity(entity, name, owner, has_session, is_set_aside, record["state"])


async def list_set_aside(redis: Redis) -> tuple[list[SetAsideEntity], list[SetAsideMessage]]:
    async with redis.pipeline() as together:
        for key in (scripts.ASIDE_ENTITIES, scripts.ASIDE_MAIL, scripts.ASIDE_MAIL_REASONS):
            together.hgetall(key)
        entities, mail, reasons = await together.execute()
    schema, messages = await stored_schema(redis) if mail else None, []
    for key in sorted(mail, key=int):
        message_type, sender, receiver = _MESSAGE_HEAD.unpack_from(mail[key])
        name = schema.messages[message_type % RETURNED].name if schema else ""
        reason = reasons.get(key, b"").decode(errors="replace")
        messages.append(SetAsideMessage(key.decode(), sender, receiver, reason, name))
    found = ((_ID.unpack(key)[0], text.decode(errors="replace")) for key, text in entities.items())
    return sorted(map(SetAsideEntity._make, found)), messages


async def count_set_aside(redis: Redis) -> tuple[int, int]:
    """The numbers of entities and of messages."""
    return await redis.hlen(scripts.ASIDE_ENTITIES), await redis.hlen(scripts.ASIDE_MAIL)


async def release_entity(redis: Redis, entity: int) -> bool:
    """Lets an entity back into the world. Returns False if it was not set aside."""
    return bool(await _operate(redis, "release_entity", _packed(entity)))


async def release_message(redis: Redis, key: str) -> bool:
    """Delivers a message again. Returns False if none is set aside under this key."""
    return bool(await _operate(redis, "release_message", key))


async def drop_message(redis: Redis, key: str) -> bool:
    """Deletes a message. Returns False if none is set aside under this key."""
    return bool(await _operate(redis, "drop_message", key))


async def post_message(
    redis: Redis, entity: int, name: str, fields: Mapping[str, Any], key: str = ""
) -> Posted:
    """Sends a saved entity a message from sender 0.

    Args:
        name: The type of message.
        fields: Its JSON values; the rest are zero. A gift of a plain type has the field "value".
        key: If given, a later call for this entity with the same key sends nothing.

    Raises:
        InputError: The name or a field is wrong, or the key was used for another message.
    """
    if not (schema := await stored_schema(redis)):
        return Posted.NO_SUCH_ENTITY
    message = _build_message(schema, entity, name, fields)
    # Only the fields that were given, so that a patch to the message's type changes no digest.
    digest = hashlib.sha256(repr((name, sorted(fields.items()))).encode()).digest()[:16]
    outcome = await _operate(redis, "post", message, schema.text(), key, digest)
    if outcome > Posted.REPEATED:
        raise InputError(f"the key {key!r} was used for another message")
    return Posted(outcome)


async def delete_entity(redis: Redis, entity: int) -> bool:
    """Deletes an entity with its account's link and tokens. Its unread mail goes back.

    Returns:
        False if there was no such entity.
    """
    deleted = bool(await _operate(redis, "delete", _packed(entity)))
    if deleted or await accounts.account_of(redis, entity % 2**32):
        await accounts.forget(redis, entity)
    return deleted


async def expire_guests(redis: Redis, before: float) -> int:
    """Deletes the avatars with no account that logged out before a Unix time. Returns how many."""
    await _list_old_logouts(redis)
    seen, total = _AT_ONCE, 0
    while seen == _AT_ONCE:
        arguments = before, _AT_ONCE, accounts.AVATAR_ACCOUNTS, accounts.TOKENS
        seen, deleted = await _operate(redis, "expire", *arguments)
        total += deleted
    return total


@dataclass(frozen=True)
class _Operation:
    """A call of one of the functions in operate.lua."""

    script: ClassVar[str] = "operate"
    words: tuple[Any, ...]

    def arguments(self) -> list[Any]:
        return [scripts.ANY_GENERATION, *self.words]

    def read(self, answer: list[Any]) -> Any:
        if answer[0] != scripts.DONE:
            raise StoreBusyError("the stored world is being restored or migrated, or has no server")
        return answer[1]


async def _operate(redis: Redis, *words: Any) -> Any:
    return await scripts.send(redis, _Operation(words))


async def _list_old_logouts(redis: Redis) -> None:
    """Format 1 has no times of logout, so those avatars count as having left just now."""
    if await redis.exists(_LOGOUTS_LISTED):
        return
    cursor, now = None, time.time()
    while cursor != 0:
        page: Any
        cursor, page = await redis.hscan(scripts.AVATARS, cursor or 0, count=_AT_ONCE)
        if absent := {key: now for key, row in page.items() if _ID.unpack_from(row) == (NO_OWNER,)}:
            await redis.zadd(scripts.LOGGED_OUT, absent, nx=True)
    await redis.set(_LOGOUTS_LISTED, 1)


def _build_message(schema: Schema, receiver: int, name: str, fields: Mapping[str, Any]) -> bytes:
    names = [message.name for message in schema.messages]
    if name not in names:
        raise InputError(f"the game has no message {name!r}; it has {', '.join(names)}")
    index = names.index(name)
    dtype = schema.messages[index].dtype
    named = dtype if dtype.names is not None else np.dtype([("value", dtype)])
    # `build_rows` refuses an unknown field, and lists the right ones.
    values = {
        field: field_from_json(field, named[field], value)
        if field in (named.names or ())
        else value
        for field, value in fields.items()
    }
    bodies = build_rows(name, named, 1, values)
    layout = MailLayout([message.dtype for message in schema.messages])
    receivers = np.frombuffer(_packed(receiver), "<u4")
    return layout.to_stored(layout.build(index, 0, receivers, bodies)).tobytes()


def _packed(entity: int) -> bytes:
    """An id as Redis holds it. One out of range becomes 0, which no entity has."""
    return _ID.pack(entity if 0 <= entity < 2**32 else 0)
