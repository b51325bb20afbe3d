"""Reading all that a game has saved, as of one instant. It needs no game, only the schema."""

from collections import defaultdict
from typing import Any

import numpy as np
from redis.asyncio import Redis

from zonemesh.arrays import StructArray
from zonemesh.game.catalog import GIFT
from zonemesh.services.protocol.mail import RETURNED, MailLayout
from zonemesh.services.protocol.records import record_row, upgraded
from zonemesh.services.store import keys
from zonemesh.services.store.migration_rows import KIND_AT
from zonemesh.services.store.schema import SCHEMA, Schema
from zonemesh.services.store.scripts import ASIDE_MAIL, AVATARS

_READ = """
local mail = {}
for _, mailbox in ipairs(redis.call('KEYS', ARGV[1])) do
  for _, message in ipairs(redis.call('LRANGE', mailbox, 0, -1)) do mail[#mail + 1] = message end
end
local records, set_aside = redis.call('HVALS', KEYS[2]), redis.call('HVALS', KEYS[3])
return {redis.call('GET', KEYS[1]), records, mail, set_aside}
"""


async def read_snapshot(redis: Redis) -> dict[str, StructArray]:
    """The saved entities and the unread messages. It holds up Redis, so it is for tests.

    Returns:
        By the name of each saved kind, the states with `id`. By the name of each message, the
        bodies with `sender`, `receiver` and `returned`. Those that are set aside count too.
    """
    answer: Any = await redis.eval(_READ, 3, SCHEMA, AVATARS, ASIDE_MAIL, keys.PREFIX + "mail:*")
    text, stored, waiting, set_aside = answer
    if text is None:
        return {}
    schema, snapshot = Schema.parse(text.decode()), {}
    cursors: dict[int, int] = {}
    by_kind = defaultdict(list)
    for record in map(upgraded, stored):
        by_kind[record[KIND_AT]].append(record)
    for kind, (name, state) in enumerate(schema.kinds):
        records = np.sort(np.frombuffer(b"".join(by_kind[kind]), record_row(state)), order="id")
        snapshot[name] = _with_columns(records["state"], id=records["id"])
        cursors.update(zip(records["id"].tolist(), records["cursor"].tolist(), strict=True))

    layout = MailLayout([body for _, body in schema.messages])
    mail = layout.from_stored([*waiting, *set_aside])
    read_up_to = np.array([cursors.get(entity, 0) for entity in mail["receiver"].tolist()], "u8")
    mail = mail[(mail["stamp"] > read_up_to) | (np.arange(len(mail)) >= len(waiting))]
    for message, (name, _) in enumerate(schema.messages):
        rows = mail[mail["type"] % RETURNED == message]
        columns = {"sender": rows["sender"], "receiver": rows["receiver"]}
        bodies = layout.bodies_of(message, rows)
        snapshot[name] = _with_columns(bodies, **columns, returned=rows["type"] >= RETURNED)
    return snapshot


def _with_columns(rows: StructArray, **columns: StructArray) -> StructArray:
    """A field of the game's own keeps its name, and hides a column of that name."""
    names = rows.dtype.names
    columns |= {GIFT: rows} if names is None else {name: rows[name] for name in names}
    joined = np.zeros(len(rows), [(name, c.dtype, c.shape[1:]) for name, c in columns.items()])
    for name, column in columns.items():
        joined[name] = column
    return joined
