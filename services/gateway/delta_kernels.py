"""The kernels that write DELTAs. An entity is a row of words: id and kind, x, y, its fields."""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Int64Array, StructArray, wide
from zonemesh.kernels import kernel
from zonemesh.services.gateway.lookup import find_key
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
def room_for_deltas(
    chosen: Int64Array, heads: StructArray, counters: Int64Array, own_words: int, words: int
) -> int:
    """The most bytes that these views' frames can take."""
    room = 0
    for view in chosen:
        # A field's bit in a mask takes less than the field, so twice a row is room for both.
        room += HEADER_ROOM + 2 * _OPERATIONS_ROOM + 16 * own_words
        room += heads[view]["count"] * (_OPERATIONS_ROOM + 16 * words)
        room += counters[heads[view].slot, _HANDLES] * VARINT_ROOM
    return room


# Without Numba's runtime, passing an array costs no reference count. That is most of the time here.
@kernel(nogil=True, _nrt=False)
def write_deltas(
    out: ByteArray,
    sent: Int64Array,
    chosen: Int64Array,
    clock: int,
    heads: StructArray,
    firsts: Int64Array,
    members: Int32Array,
    own: Int64Array,
    entities: Int64Array,
    keys: Int64Array,
    lookup: Int32Array,
    unsent_to: Int64Array,
    counters: Int64Array,
    held_own: Int64Array,
    held: Int64Array,
    bounds: Int64Array,
    position_size: int,
) -> int:
    """Writes a frame for each changed view, and brings its baseline up to date.

    Returns the number of frames. The rows of `sent` get their slots, starts and stops.
    `keys` is the first column of `entities`, and `unsent_to` is scratch space, filled with -1.
    """
    at, count = wide(0), 0
    for view in chosen:
        slot, payload = wide(heads[view].slot), at + HEADER_ROOM
        at, has_flags = _write_head(out, payload, clock, heads, view, counters)
        operations = at
        at = _write_entity(out, at, wide(0), held_own[slot], own[view], bounds[-1], position_size)

        for k in range(firsts[view], firsts[view + 1]):
            unsent_to[members[k]] = view
        last_handle = wide(0)
        for handle in range(1, counters[slot, _HANDLES] + 1):
            old = held[slot, handle - 1]
            if old[0] == 0:
                continue
            index = find_key(lookup, keys, old[0])
            if index >= 0 and unsent_to[index] == view:
                unsent_to[index], last_handle, fields = -1, handle, bounds[old[0] >> 32]
                at = _write_entity(out, at, handle, old, entities[index], fields, position_size)
            else:
                old[0], at = 0, write_varint(out, at, 4 * handle + LEAVE)
        free = wide(1)
        for k in range(firsts[view], firsts[view + 1]):
            index = members[k]
            if unsent_to[index] == view and keys[index] != 0:
                while held[slot, free - 1, 0] != 0:
                    free += 1
                unsent_to[index], last_handle = -1, max(last_handle, free)
                old, fields = held[slot, free - 1], bounds[keys[index] >> 32]
                at = _write_entity(out, at, free, old, entities[index], fields, position_size)
        counters[slot, _HANDLES] = last_handle

        if at > operations or has_flags:
            counters[slot, _TICK] = clock
            sent[0, count], sent[1, count] = slot, write_header(out, payload, at)
            sent[2, count], count = at, count + 1
        else:
            at = payload - HEADER_ROOM
    return count


@kernel(nogil=True, _nrt=False)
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
            at = write_varint(out, at, wide(value))
    return at, out[flags_at] != 0


@kernel(nogil=True, _nrt=False, forceinline=True)
def _write_entity(
    out: ByteArray,
    at: int,
    handle: int,
    old: Int64Array,
    new: Int64Array,
    bounds: Int64Array,
    position_size: int,
) -> int:
    """Writes the operations that turn the row `old` into `new`, and does so."""
    is_new = old[0] == 0
    if is_new:
        at = write_varint(out, at, 4 * handle + ENTER)
        at = write_integer(out, at, (new[0] & 0xFFFFFFFF) << 8 | new[0] >> 32, wide(5))
        old[0], old[1], old[2] = new[0], 0, 0
    if is_new or old[1] != new[1] or old[2] != new[2]:
        if not is_new:
            at = write_varint(out, at, 4 * handle + MOVE)
        for axis in range(1, HEAD_WORDS):
            if position_size:
                at = write_integer(out, at, new[axis], position_size)
            else:
                at = write_signed_varint(out, at, new[axis] - old[axis])
            old[axis] = new[axis]
    differs = is_new
    for word in range(HEAD_WORDS, len(new)):
        differs |= old[word] != new[word]
    return _write_fields(out, at, handle, old, new, bounds, is_new) if differs else at


@kernel(nogil=True, _nrt=False)
def _write_fields(
    out: ByteArray,
    at: int,
    handle: int,
    old_row: Int64Array,
    new_row: Int64Array,
    bounds: Int64Array,
    is_new: bool,
) -> int:
    """Writes all the fields of an entity that is new, or else a CHANGE."""
    old, new, mask_at = old_row.view(np.uint8), new_row.view(np.uint8), at
    if not is_new:
        mask_at = write_varint(out, at, 4 * handle + CHANGE)
        at = mask_at + (bounds[0] + 7) // 8
        for byte in range(mask_at, at):
            out[byte] = 0
    for field in range(bounds[0]):
        start, stop, differs = bounds[field + 1], bounds[field + 2], False
        for byte in range(start, stop):
            differs |= old[byte] != new[byte]
        if differs and not is_new:
            out[mask_at + field // 8] |= 1 << field % 8
        if differs or is_new:
            at = write_bytes(out, at, new, start, stop)
    for word in range(HEAD_WORDS, len(new_row)):
        old_row[word] = new_row[word]
    return at
