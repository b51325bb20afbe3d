"""The kernels that write DELTAs. An entity is a row of words: id and kind, x, y, its fields."""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Int64Array, StructArray, wide
from zonemesh.kernels import kernel
from zonemesh.services.gateway.lookup import find_key, make_lookup
from zonemesh.services.gateway.outgoing import (
    HEADER_ROOM,
    VARINT_ROOM,
    ByteArray,
    write_bytes,
    write_header,
    write_integer,
    write_signed_varint,
    write_varint,
)
from zonemesh.services.protocol.player import CHANGE, DELTA, ENTER, LEAVE, MOVE
from zonemesh.services.protocol.views import HEAD_WORDS

_TICK, _VERSION, _APPLIED, _DURABLE, _HANDLES = range(5)
"""The columns of a baseline's counters. Handles above _HANDLES are free."""
COUNTERS = 5
_MOST_STEPS = 2.0**50
_OPERATIONS_ROOM = 8 * VARINT_ROOM
"""Enough for one entity's operations, without its fields."""


@kernel(nogil=True)
def round_to_steps(words: Int64Array, floats: FloatArray, precision: float) -> None:
    for i in range(len(words)):
        for axis in (1, 2):
            steps = np.rint(floats[i, axis] / precision)
            words[i, axis] = np.int64(steps) if abs(steps) < _MOST_STEPS else 0


@kernel(nogil=True)
def write_deltas(
    chosen: Int64Array,
    clock: int,
    heads: StructArray,
    firsts: Int64Array,
    members: Int32Array,
    own: Int64Array,
    entities: Int64Array,
    counters: Int64Array,
    held_own: Int64Array,
    held: Int64Array,
    bounds: Int64Array,
    position_size: int,
) -> tuple[Int64Array, Int64Array, Int64Array, ByteArray]:
    """(slots, starts, stops, data). Brings the baselines up to date."""
    # A field's bit in a mask takes less than the field, so twice a row is room for both.
    room = len(chosen) * (HEADER_ROOM + 2 * _OPERATIONS_ROOM + 16 * own.shape[1])
    room += len(members) * (_OPERATIONS_ROOM + 16 * entities.shape[1])
    for view in chosen:
        room += counters[heads[view].slot, _HANDLES] * VARINT_ROOM
    out, sent = np.empty(room, np.uint8), np.empty((3, len(chosen)), np.int64)
    keys = entities[:, 0].copy()
    lookup, unsent_to = make_lookup(keys), np.full(len(keys), -1, np.int64)
    own_kind, at, count = len(bounds) - 1, wide(0), 0

    def write_changes(at: int, handle: int, old: Int64Array, new: Int64Array, kind: int) -> int:
        """Writes a MOVE and a CHANGE where they are needed, and makes `old` equal to `new`."""
        if old[1] != new[1] or old[2] != new[2]:
            at = write_varint(out, at, 4 * handle + MOVE)
            at = _write_position(out, at, new[1], new[2], old[1], old[2], position_size)
            old[1], old[2] = new[1], new[2]
        differs = False
        for word in range(HEAD_WORDS, len(new)):
            differs |= old[word] != new[word]
        return _write_change(out, at, handle, old, new, bounds[kind]) if differs else at

    for view in chosen:
        slot, payload = np.int64(heads[view].slot), at + HEADER_ROOM
        at, has_flags = _write_head(out, payload, clock, heads, view, counters)
        operations = at
        if held_own[slot, 0]:
            at = write_changes(at, 0, held_own[slot], own[view], own_kind)
        else:
            at = _write_entry(
                out, at, wide(0), held_own[slot], own[view], bounds[own_kind], position_size
            )

        for k in range(firsts[view], firsts[view + 1]):
            unsent_to[members[k]] = view
        last_handle = 0
        for handle in range(1, counters[slot, _HANDLES] + 1):
            key = held[slot, handle - 1, 0]
            if key != 0:
                index = find_key(lookup, keys, key)
                if index >= 0 and unsent_to[index] == view:
                    unsent_to[index], last_handle = -1, handle
                    at = write_changes(
                        at, handle, held[slot, handle - 1], entities[index], key >> 32
                    )
                else:
                    held[slot, handle - 1, 0] = 0
                    at = write_varint(out, at, 4 * handle + LEAVE)
        free = wide(1)
        for k in range(firsts[view], firsts[view + 1]):
            index = members[k]
            if unsent_to[index] == view and keys[index]:
                while held[slot, free - 1, 0]:
                    free += 1
                unsent_to[index], last_handle = -1, max(last_handle, free)
                old, fields = held[slot, free - 1], bounds[keys[index] >> 32]
                at = _write_entry(out, at, free, old, entities[index], fields, position_size)
        counters[slot, _HANDLES] = last_handle

        if at > operations or has_flags:
            counters[slot, _TICK] = clock
            sent[0, count], sent[2, count] = slot, at
            sent[1, count], count = write_header(out, payload, at), count + 1
        else:
            at = payload - HEADER_ROOM
    return sent[0, :count].copy(), sent[1, :count].copy(), sent[2, :count].copy(), out


@kernel(nogil=True)
def _write_head(
    out: ByteArray, at: int, clock: int, heads: StructArray, view: int, counters: Int64Array
) -> tuple[int, bool]:
    """Also returns whether any counter has changed."""
    head = heads[view]
    out[at] = DELTA
    flags_at = write_signed_varint(out, at + 1, clock - counters[head.slot, _TICK])
    out[flags_at], at = 0, flags_at + 1
    for bit, value in enumerate((head.version, head.applied, head.durable)):
        if counters[head.slot, _VERSION + bit] != value:
            counters[head.slot, _VERSION + bit] = value
            out[flags_at] |= 1 << bit
            at = write_varint(out, at, np.int64(value))
    return at, out[flags_at] != 0


@kernel(nogil=True)
def _write_entry(
    out: ByteArray,
    at: int,
    handle: int,
    old: Int64Array,
    new: Int64Array,
    bounds: Int64Array,
    position_size: int,
) -> int:
    """Writes an ENTER, and makes `old` equal to `new`."""
    at = write_varint(out, at, 4 * handle + ENTER)
    at = write_integer(out, at, new[0] >> 32, 1)
    at = write_integer(out, at, new[0], 4)
    at = _write_position(out, at, new[1], new[2], wide(0), wide(0), position_size)
    for word in range(len(new)):
        old[word] = new[word]
    return write_bytes(out, at, new.view(np.uint8), bounds[1], bounds[bounds[0] + 1])


@kernel(nogil=True)
def _write_position(
    out: ByteArray, at: int, x: int, y: int, old_x: int, old_y: int, size: int
) -> int:
    if size:
        return write_integer(out, write_integer(out, at, x, size), y, size)
    return write_signed_varint(out, write_signed_varint(out, at, x - old_x), y - old_y)


@kernel(nogil=True)
def _write_change(
    out: ByteArray,
    at: int,
    handle: int,
    old_row: Int64Array,
    new_row: Int64Array,
    bounds: Int64Array,
) -> int:
    old, new = old_row.view(np.uint8), new_row.view(np.uint8)
    mask_at = write_varint(out, at, 4 * handle + CHANGE)
    at = mask_at + (bounds[0] + 7) // 8
    for byte in range(mask_at, at):
        out[byte] = 0
    for field in range(bounds[0]):
        start, stop, differs = bounds[field + 1], bounds[field + 2], False
        for byte in range(start, stop):
            differs |= old[byte] != new[byte]
            old[byte] = new[byte]
        if differs:
            out[mask_at + field // 8] |= 1 << field % 8
            at = write_bytes(out, at, new, start, stop)
    return at
