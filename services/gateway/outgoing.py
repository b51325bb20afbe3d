"""Finished WebSocket frames for many players, and the kernels that write their parts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import Int64Array, Mask, StructArray
from zonemesh.kernels import kernel

ByteArray = NDArray[np.uint8]

HEADER_ROOM = 10
"""The bytes to leave free before a payload, for `write_header`."""
VARINT_ROOM = 10
FINAL_BINARY = 0x82
"""The first byte of a WebSocket frame that holds a whole binary message."""


class Outgoing(NamedTuple):
    """The player in slots[i] is to be sent the frame data[starts[i]:stops[i]]."""

    slots: Int64Array
    starts: Int64Array
    stops: Int64Array
    data: ByteArray

    def messages(self) -> Iterator[tuple[int, bytes]]:
        """Each slot and payload, for a caller that has no sockets."""
        for slot, start, stop in zip(self.slots.tolist(), self.starts, self.stops, strict=True):
            header_size = {126: 4, 127: 10}.get(int(self.data[start + 1]), 2)
            yield slot, self.data[start + header_size : stop].tobytes()

    def select(self, which: Mask) -> "Outgoing":
        return Outgoing(self.slots[which], self.starts[which], self.stops[which], self.data)


@kernel(nogil=True, _nrt=False)
def write_header(out: ByteArray, start: int, stop: int) -> int:
    """Writes the header before the payload out[start:stop], and returns where it begins."""
    size = stop - start
    length_bytes, marker = (0, size) if size < 126 else (2, 126) if size < 1 << 16 else (8, 127)
    for k in range(length_bytes):
        out[start - 1 - k] = size >> 8 * k & 0xFF
    first = start - length_bytes - 2
    out[first], out[first + 1] = FINAL_BINARY, marker
    return first


@kernel(nogil=True, _nrt=False)
def write_varint(out: ByteArray, at: int, value: int) -> int:
    """Like the other writers, returns the position after what it wrote."""
    while value > 0x7F:
        out[at], at, value = value & 0x7F | 0x80, at + 1, value >> 7
    out[at] = value
    return at + 1


@kernel(nogil=True, _nrt=False)
def write_signed_varint(out: ByteArray, at: int, value: int) -> int:
    return write_varint(out, at, value << 1 ^ value >> 63)


@kernel(nogil=True, _nrt=False)
def write_integer(out: ByteArray, at: int, value: int, size: int) -> int:
    for k in range(size):
        out[at + k] = value >> 8 * k & 0xFF
    return at + size


@kernel(nogil=True, _nrt=False)
def write_bytes(out: ByteArray, at: int, source: ByteArray, start: int, stop: int) -> int:
    for k in range(stop - start):
        out[np.uint64(at + k)] = source[np.uint64(start + k)]
    return at + stop - start


def as_bytes(rows: StructArray) -> ByteArray:
    """Contiguous rows as one array of bytes."""
    return rows.reshape(-1).view(np.uint8)
