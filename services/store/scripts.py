"""The Lua scripts, which alone change entities' records, and the keys that they use.

A call to a script is a value that gives its arguments and reads its answer. It does no I/O, so
that a seeded test can delay, repeat or lose it.
"""

import functools
import hashlib
from pathlib import Path
from typing import Any, ClassVar, Protocol

from redis.asyncio import Redis
from redis.exceptions import NoScriptError

from zonemesh.services.protocol import records
from zonemesh.services.protocol.mail import RETURNED
from zonemesh.services.store import keys
from zonemesh.services.store.schema import SCHEMA

AVATARS = keys.PREFIX + "avatars"
"""A hash of the records of all saved entities, by id as four bytes."""
OUTBOX = keys.PREFIX + "outbox"
"""A stream. Each entry has the field `record`, which holds JSON."""
LOGGED_OUT = keys.PREFIX + "logged-out"
"""The avatars that are out of the world, scored by the Unix time at which they left."""
ASIDE_ENTITIES = keys.PREFIX + "aside:entities"
"""A hash of reasons, by id."""
ASIDE_MAIL = keys.PREFIX + "aside:mail"
"""A hash of the messages that are set aside, by a key."""
ASIDE_MAIL_REASONS = keys.PREFIX + "aside:reasons"
"""A hash of reasons, by the same key."""

OUTBOX_LENGTH = 1_000_000
"""The outbox keeps at least this many of its newest records."""
PROBATION_SECONDS = 3
"""Long enough for a rescued entity to repeat all that it did after its last checkpoint."""
REASON_SIZE = 256
ANY_GENERATION = "*"

DONE, WAIT, FENCED, REWOUND = range(4)
"""The first item of every script's answer."""


class Call(Protocol):
    """A script in lua/, its arguments, and how to read its answer."""

    script: ClassVar[str]

    def arguments(self) -> list[Any]: ...

    def read(self, answer: list[Any], /) -> Any: ...


@functools.cache
def script_of(name: str) -> tuple[str, str]:
    """A script's text and its SHA-1."""
    text = "".join(f"local {key} = {value!r}\n" for key, value in _constants().items())
    for part in ("shared", name):
        text += (Path(__file__).parent / "lua" / f"{part}.lua").read_text()
    return text, hashlib.sha1(text.encode()).hexdigest()


async def send(redis: Redis, call: Call) -> Any:
    """Runs the call's script, and returns what the call reads from the answer."""
    text, digest = script_of(call.script)
    arguments = call.arguments()
    try:
        answer = await redis.execute_command("EVALSHA", digest, 0, *arguments)
    except NoScriptError:
        answer = await redis.execute_command("EVAL", text, 0, *arguments)
    return call.read(answer)


def _constants() -> dict[str, str | int]:
    fields: Any = records.HEAD.fields
    places = "cursor", "kind", "probation", "away"
    from_records = "NO_OWNER SET_ASIDE REMOVED FIRST_UNSAVED_ID FIRST_PLAYER_ID OLD_HEAD_SIZE"
    return {
        **{name: getattr(keys, name) for name in ("PREFIX", "GENERATION", "LIVE", "RECLAIMING")},
        **{name: getattr(records, name) for name in from_records.split()},
        **{f"{name.upper()}_AT": fields[name][1] + 1 for name in places},
        "HEAD_SIZE": records.HEAD.itemsize,
        "AVATARS": AVATARS,
        "OWNERS": keys.PREFIX + "owners",
        "LAST_STAMP": keys.PREFIX + "clock",
        "MIGRATING": keys.PREFIX + "migrating",
        "REMOVED_CHARACTERS": keys.PREFIX + "removed-characters",
        "SCHEMA": SCHEMA,
        "OUTBOX": OUTBOX,
        "OUTBOX_LENGTH": OUTBOX_LENGTH,
        "LOGGED_OUT": LOGGED_OUT,
        "ASIDE_ENTITIES": ASIDE_ENTITIES,
        "ASIDE_MAIL": ASIDE_MAIL,
        "ASIDE_MAIL_REASONS": ASIDE_MAIL_REASONS,
        "REASON_SIZE": REASON_SIZE,
        "RETURNED": RETURNED,
        "PROBATION_MS": 1000 * PROBATION_SECONDS,
        "ANY_GENERATION": ANY_GENERATION,
    }
