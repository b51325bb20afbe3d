"""The kernels that find events' recipients and write EVENTS messages.

A row of `followed` holds the number of topics that a player follows, then those topics. The first
is always that of events addressed to the player.
"""

import numpy as np

from zonemesh.arrays import Int32Array, Int64Array, StructArray
from zonemesh.kernels import kernel
from zonemesh.services.gateway.lookup import find_key, make_lookup
from zonemesh.services.gateway.outgoing import (
    HEADER_ROOM,
    VARINT_ROOM,
    ByteArray,
    write_bytes,
    write_header,
    write_integer,
    write_varint,
)
from zonemesh.services.protocol.player import EVENTS
from zonemesh.services.protocol.views import Audience


@kernel(nogil=True)
def follow_views(
    followed: Int64Array,
    chosen: Int64Array,
    heads: StructArray,
    firsts: Int64Array,
    members: Int32Array,
    channels: Int64Array,
    own: Int64Array,
    others: Int64Array,
) -> None:
    for view in chosen:
        slot, count = heads[view].slot, 2
        followed[slot, 2] = own[view]
        for k in range(channels.shape[1]):
            if channels[view, k] != Audience.CHANNEL.value:  # the topic of no channel
                followed[slot, count + 1], count = channels[view, k], count + 1
        for k in range(firsts[view], firsts[view + 1]):
            followed[slot, count + 1], count = others[members[k]], count + 1
        followed[slot, 0] = count


@kernel(nogil=True)
def find_deliveries(event_topics: Int64Array, followed: Int64Array) -> Int64Array:
    """slot << 32 | index, for each event and each player who follows its topic."""
    lookup = make_lookup(event_topics)
    next_alike, last_alike = np.full(len(event_topics), -1), np.arange(len(event_topics))
    for index, topic in enumerate(event_topics):
        first = find_key(lookup, event_topics, topic)
        if first != index:
            next_alike[last_alike[first]], last_alike[first] = index, index
    deliveries = []
    for slot in range(len(followed)):
        for k in range(followed[slot, 0]):
            event = np.int64(find_key(lookup, event_topics, followed[slot, k + 1]))
            while event >= 0:
                deliveries.append(slot << 32 | event)
                event = next_alike[event]
    return np.array(deliveries, np.int64)


@kernel(nogil=True)
def write_events(
    deliveries: Int64Array, heads: StructArray, bodies: ByteArray
) -> tuple[Int64Array, Int64Array, Int64Array, ByteArray]:
    """(slots, starts, stops, data): one message for each slot in the sorted deliveries."""
    firsts, room = np.zeros(len(heads) + 1, np.int64), 0
    for event in range(len(heads)):
        firsts[event + 1] = firsts[event] + heads[event]["size"]
    for delivery in deliveries:
        room += HEADER_ROOM + 3 * VARINT_ROOM + heads[delivery & 0xFFFFFFFF]["size"]
    out, sent = np.empty(room, np.uint8), np.empty((3, len(deliveries)), np.int64)
    at = payload = count = 0
    for i, delivery in enumerate(deliveries):
        slot, event = delivery >> 32, delivery & 0xFFFFFFFF
        if i == 0 or deliveries[i - 1] >> 32 != slot:
            payload = at + HEADER_ROOM
            out[payload], at = EVENTS, payload + 1
        at = write_varint(out, at, np.int64(heads[event]["type"]))
        at = write_integer(out, at, np.int64(heads[event].source), 4)
        at = write_varint(out, at, firsts[event + 1] - firsts[event])
        at = write_bytes(out, at, bodies, firsts[event], firsts[event + 1])
        if i == len(deliveries) - 1 or deliveries[i + 1] >> 32 != slot:
            sent[0, count], sent[1, count], sent[2, count] = (
                slot,
                write_header(out, payload, at),
                at,
            )
            count += 1
    return sent[0, :count].copy(), sent[1, :count].copy(), sent[2, :count].copy(), out
