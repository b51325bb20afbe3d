"""The FRAMEs of protocol version 1, each of which holds a player's whole view."""

from typing import TYPE_CHECKING

import numpy as np

from zonemesh.arrays import Int32Array, Int64Array, Mask, StructArray
from zonemesh.kernels import kernel
from zonemesh.services.gateway.outgoing import (
    HEADER_ROOM,
    ByteArray,
    Outgoing,
    as_bytes,
    write_bytes,
    write_header,
    write_integer,
)
from zonemesh.services.protocol.player import FRAME
from zonemesh.services.protocol.views import Views

if TYPE_CHECKING:
    from zonemesh.services.protocol.layout import Layout


def encode_whole_views(layout: "Layout", views: Views, chosen: Int64Array, clock: int) -> Outgoing:
    """A FRAME for each of the `chosen` views. It shows avatars only."""
    heads = np.zeros(len(views.heads), layout.frame_head)
    heads["kind"], heads["tick"] = FRAME, clock & 0xFFFFFFFF
    for field in ("version", "applied", "durable"):
        heads[field] = views.heads[field]
    _copy_parts(heads["own"], views.own)
    others = np.zeros(len(views.entities), layout.seen)
    _copy_parts(others, views.entities)
    is_avatar = views.entities["kind"] == 0
    rows = as_bytes(heads), heads.itemsize, as_bytes(others), others.itemsize
    frames = _write_frames(chosen, views.firsts, views.members, is_avatar, *rows)
    return Outgoing(views.heads["slot"][chosen].astype(np.int64), *frames)


def _copy_parts(parts: StructArray, entities: StructArray) -> None:
    for name in parts.dtype.names or ():
        parts[name] = entities[name] if name in ("id", "x", "y") else entities["fields"][name]


@kernel(nogil=True)
def _write_frames(
    chosen: Int64Array,
    firsts: Int64Array,
    members: Int32Array,
    is_avatar: Mask,
    heads: ByteArray,
    head_size: int,
    others: ByteArray,
    other_size: int,
) -> tuple[Int64Array, Int64Array, ByteArray]:
    out = np.empty(len(chosen) * (HEADER_ROOM + head_size) + len(members) * other_size, np.uint8)
    starts, stops, at = np.empty_like(chosen), np.empty_like(chosen), 0
    for i, view in enumerate(chosen):
        payload, count = at + HEADER_ROOM, 0
        at = write_bytes(out, payload, heads, view * head_size, (view + 1) * head_size)
        for k in range(firsts[view], firsts[view + 1]):
            if is_avatar[members[k]]:
                first = members[k] * other_size
                at, count = write_bytes(out, at, others, first, first + other_size), count + 1
        write_integer(out, payload + 2, count, 2)
        starts[i], stops[i] = write_header(out, payload, at), at
    return starts, stops, out
