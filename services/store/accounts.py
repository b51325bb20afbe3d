"""Accounts, resume tokens, bans and kicks in Redis.

A token is an avatar's id and a secret. An avatar's record holds a hash of its first token. An
entry in TOKENS overrides that: a hash of the present secret, and when it was issued.
"""

import hashlib
import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, NamedTuple

from redis.asyncio import Redis

from zonemesh.services.protocol.player import Refusal
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.store import keys

ACCOUNTS = keys.PREFIX + "accounts"
"""A hash of avatars' ids, of four bytes, by account."""
AVATAR_ACCOUNTS = keys.PREFIX + "avatar-accounts"
"""The same the other way round. An avatar that is not in it is a guest's."""
TOKENS = keys.PREFIX + "tokens"
BANNED = keys.PREFIX + "banned"
"""A set of avatars' ids."""
KICKS = keys.PREFIX + "kicks"
"""The latest kicks, scored by their number."""

_ID = struct.Struct("<I")
_KICK = struct.Struct("<IH")
_REVOKED = b"revoked"
_ADD_KICK = """
local last = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')
redis.call('ZADD', KEYS[1], tonumber(last[2] or 0) + 1, ARGV[1])
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -10001)
"""


class Proof(IntEnum):
    """Why a request should be granted."""

    TOKEN = 0
    LOGIN = 1
    """The login hook has admitted the account, or a guest."""
    RESTORE = 2
    """The player is playing, and Redis has lost its data."""


class Outcome(IntEnum):
    """The answer to a request. admit.lua has the same numbers."""

    EXISTS = 0
    CREATE = 1
    """The player has an id, and its avatar is still to be created."""
    NO_AVATAR = 2
    """Ask again with `may_create`."""
    UNKNOWN = 3
    EXPIRED = 4
    BANNED = 5


class Request(NamedTuple):
    """One player's request for an avatar."""

    proof: Proof
    account: str = ""
    token: bytes = b""
    new_token: bytes = b""
    """Its secret serves if a token is issued, and its id if an avatar is to be created."""
    may_create: bool = False


class Answer(NamedTuple):
    """With EXISTS or CREATE, the player's token and account from now on."""

    outcome: Outcome
    token: bytes
    account: str


class Admitted(NamedTuple):
    """An answer for each request, and the number of the last kick before them."""

    last_kick: int
    answers: list[Answer]


class Kick(NamedTuple):
    """An operator's order to end an avatar's connection."""

    number: int
    avatar: int
    code: Refusal
    reason: str


@dataclass(frozen=True, eq=False)
class Admissions:
    """A call that checks tokens, and finds or links accounts' avatars. It is safe to repeat."""

    script: ClassVar[str] = "admit"
    generation: str
    now: float
    token_lifetime: float
    """In seconds; 0 if tokens never expire."""
    requests: list[Request]

    def arguments(self) -> list[Any]:
        fields: Any = HEAD.fields
        arguments = [self.generation, self.now, self.token_lifetime, fields["key"][1] + 1]
        for proof, account, token, new_token, may_create in self.requests:
            arguments += [int(proof), account, token[:4], key_of(token).to_bytes(8, "little")]
            arguments += [_digest(token), new_token[:4] * may_create, _digest(new_token)]
        return arguments

    def read(self, reply: list[Any]) -> Admitted | None:
        """None if Redis asks to wait."""
        if len(reply) == 1:
            return None
        answers = [
            Answer(
                Outcome(outcome),
                avatar + (request.new_token if is_issued else request.token)[4:],
                account.decode(),
            )
            for request, (outcome, avatar, account, is_issued) in zip(
                self.requests, reply[2], strict=True
            )
        ]
        return Admitted(reply[1], answers)


@dataclass(frozen=True)
class KicksAfter:
    """A call that reads the kicks above a number, oldest first."""

    script: ClassVar[str] = "kicks"
    generation: str
    number: int

    def arguments(self) -> list[Any]:
        return [self.generation, self.number]

    def read(self, reply: list[Any]) -> list[Kick]:
        entries = reply[1] if len(reply) > 1 else []
        return list(map(_read_kick, map(int, entries[1::2]), entries[::2]))


def key_of(token: bytes) -> int:
    """What an avatar's record holds in place of its first token."""
    return int.from_bytes(hashlib.sha256(token).digest()[:8], "little")


async def avatar_of(redis: Redis, account: str) -> int | None:
    found: Any = await redis.hget(ACCOUNTS, account)
    return _ID.unpack(found)[0] if found else None


async def account_of(redis: Redis, avatar: int) -> str | None:
    found: Any = await redis.hget(AVATAR_ACCOUNTS, _ID.pack(avatar))
    return found.decode() if found else None


async def is_banned(redis: Redis, avatar: int) -> bool:
    member: Any = _ID.pack(avatar)
    return bool(await redis.sismember(BANNED, member))


async def kick(redis: Redis, avatar: int, reason: str = "") -> None:
    """Has whichever gateway holds the avatar's player end its connection. It may join again."""
    await _add_kick(redis, avatar, Refusal.KICKED, reason or "kicked by an operator")


async def ban(redis: Redis, avatar: int, reason: str = "") -> None:
    """Kicks the avatar's player, revokes its token, and refuses its account until `unban`."""
    async with redis.pipeline() as together:
        together.sadd(BANNED, _ID.pack(avatar))
        together.hset(TOKENS, _ID.pack(avatar), _REVOKED)
        await _add_kick(together, avatar, Refusal.BANNED, reason or "this player is banned")
        await together.execute()


async def unban(redis: Redis, avatar: int) -> None:
    """Its account may log in again. Its old token stays revoked."""
    await redis.srem(BANNED, _ID.pack(avatar))


async def forget(redis: Redis, avatar: int) -> None:
    """For an avatar that is being deleted: kicks its player, and removes all that is kept here."""
    account, field = await account_of(redis, avatar), _ID.pack(avatar)
    async with redis.pipeline() as together:
        if account is not None:
            together.hdel(ACCOUNTS, account)
        together.hdel(AVATAR_ACCOUNTS, field)
        together.hdel(TOKENS, field)
        together.srem(BANNED, field)
        await _add_kick(together, avatar, Refusal.KICKED, "this avatar was deleted")
        await together.execute()


async def _add_kick(redis: Redis, avatar: int, code: Refusal, reason: str) -> None:
    await redis.eval(_ADD_KICK, 1, KICKS, _KICK.pack(avatar, code) + reason.encode()[:123])


def _read_kick(number: int, entry: bytes) -> Kick:
    avatar, code = _KICK.unpack_from(entry)
    return Kick(number, avatar, Refusal(code), entry[_KICK.size :].decode(errors="ignore"))


def _digest(token: bytes) -> bytes:
    return hashlib.sha256(token[4:]).digest()[:16]
