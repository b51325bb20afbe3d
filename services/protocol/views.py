"""The rows in a FrameBatch: what players see, as a cell server sends it to a gateway."""

from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from zonemesh.arrays import Int32Array, Int64Array, StructArray
from zonemesh.services.protocol.mesh_rows import SESSION

if TYPE_CHECKING:
    from zonemesh.game.catalog import Catalog
    from zonemesh.services.protocol.stubs.mesh_pb2 import EventBlock, FrameBatch

VIEW = np.dtype(
    [*SESSION.descr, *((name, "<u4") for name in ("version", "applied", "durable", "count"))]
)
"""One player's view. `count` is how many others it holds."""

EVENT = np.dtype([("topic", "<i8"), ("source", "<u4"), ("type", "<u2"), ("size", "<u2")])
"""The head of an event. Its body has `size` bytes, and all who follow its topic get it."""

_ENTITY_HEAD = [("id", "<u4"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")]
HEAD_WORDS = 3
"""The 64-bit words of an entity's row that come before its fields."""


class Audience(IntEnum):
    """Who gets an event: those who see its source, one player, or a channel's members."""

    VIEW = 0
    PLAYER = 1
    CHANNEL = 2


class Views(NamedTuple):
    """The rows of one FrameBatch."""

    heads: StructArray
    own: StructArray
    channels: StructArray
    """For each view, a row of its channels' topics."""
    entities: StructArray
    members: Int32Array
    """For each view in turn, its indexes into `entities`."""
    firsts: Int64Array
    """Where each view begins in `members`."""


class ViewLayout:
    """The rows of one game. An entity's row has a head, then its fields, in whole words."""

    def __init__(self, catalog: "Catalog") -> None:
        self.own_fields = _fields_of(catalog.game.state, catalog.game.own)
        self.kind_fields = [_fields_of(kind.state, kind.visible) for kind in catalog.kinds]
        self.own = _entity_row(self.own_fields, self.own_fields.itemsize)
        widest = max(fields.itemsize for fields in self.kind_fields)
        self.kinds = [_entity_row(fields, widest) for fields in self.kind_fields]
        self._event_types = len(catalog.events)

    def read(self, batch: "FrameBatch") -> Views:
        """Raises ValueError unless the rows fit together, as kernels do not check indexes."""
        heads, own = np.frombuffer(batch.views, VIEW), np.frombuffer(batch.own, self.own)
        entities = np.frombuffer(batch.entities, self.kinds[0])
        members, channels = (
            np.frombuffer(batch.members, "<u4"),
            np.frombuffer(batch.channels, "<i8"),
        )
        firsts = np.zeros(len(heads) + 1, np.int64)
        np.cumsum(heads["count"], out=firsts[1:])
        if len(own) != len(heads) or firsts[-1] != len(members):
            raise ValueError("a batch's views and members differ in number")
        if len(members) and members.max() >= len(entities):
            raise ValueError("a view names an entity that the batch lacks")
        if len(entities) and entities["kind"].max() >= len(self.kinds):
            raise ValueError("a batch holds an unknown kind of entity")
        channels = channels.reshape(len(heads), len(channels) // max(1, len(heads)))
        return Views(heads, own, channels, entities, members, firsts)

    def read_events(self, block: "EventBlock") -> tuple[StructArray, StructArray]:
        """(heads, bodies). Raises ValueError unless they fit together."""
        heads, bodies = np.frombuffer(block.heads, EVENT), np.frombuffer(block.bodies, np.uint8)
        if (heads["type"] >= self._event_types).any() or heads["size"].sum() != len(bodies):
            raise ValueError("a batch holds events that this game lacks")
        return heads, bodies


def topics(audience: Audience, keys: StructArray) -> StructArray:
    """One number for each audience and key: a source's id, a player's id or a channel's key."""
    return (keys.astype(np.uint64) << 2 | int(audience)).view(np.int64)


def _fields_of(state: np.dtype, names: Sequence[str]) -> np.dtype:
    return np.dtype([(name, state[name]) for name in names])


def _entity_row(fields: np.dtype, room: int) -> np.dtype:
    spare = room - fields.itemsize + -room % 8
    return np.dtype([*_ENTITY_HEAD, ("fields", fields), ("spare", f"V{spare}")])
