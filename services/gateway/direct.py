"""Reading and writing many plain sockets from compiled loops, with no Python for each.

Only the usual case is handled here: whole INPUT frames in, and frames out that fit the socket's
buffer. All else is handed back, for the event loop to deal with.
"""

import select
from typing import Any

import numpy as np
from numba import types

from zonemesh.arrays import Int32Array, Int64Array, StructArray
from zonemesh.kernels import kernel
from zonemesh.services.gateway.outgoing import FINAL_BINARY, ByteArray
from zonemesh.services.gateway.websocket import MASKED, SHORT_HEADER

_SIGNATURE = types.intp(types.intc, types.uintp, types.uintp, types.intc)
_send: Any = types.ExternalFunction("send", _SIGNATURE)
_recv: Any = types.ExternalFunction("recv", _SIGNATURE)

_FRAMES_A_READ = 8


class Reader:
    """Sockets that the event loop has stopped watching, to be read all together once a tick."""

    def __init__(self, message: np.dtype) -> None:
        self.works = hasattr(select, "epoll") and message.itemsize < 126
        self._message, self._slots = message, dict[int, int]()
        if self.works:
            self._epoll = select.epoll()

    def add(self, descriptor: int, slot: int) -> None:
        self._epoll.register(descriptor, select.EPOLLIN)
        self._slots[descriptor] = slot

    def discard(self, descriptor: int) -> None:
        if self._slots.pop(descriptor, None) is not None:
            self._epoll.unregister(descriptor)

    def read(self) -> tuple[Int64Array, StructArray, dict[int, bytes]]:
        """(slots, messages), and by slot the bytes left over on each socket that is unusual."""
        ready = [found for found, _ in self._epoll.poll(0, len(self._slots))] if self._slots else []
        slots = np.fromiter(map(self._slots.__getitem__, ready), np.int64, len(ready))
        size = self._message.itemsize
        senders, messages, received, left = _read(np.array(ready, np.int32), size)
        unusual = {int(slots[i]): received[i, start:stop].tobytes() for i, start, stop in left}
        return slots[senders], messages.view(self._message)[:, 0], unusual


@kernel(nogil=True)
def write_frames(
    descriptors: Int32Array, data: ByteArray, starts: Int64Array, stops: Int64Array
) -> Int64Array:
    """Writes what each socket takes without waiting, and returns where in `data` it stopped.

    A negative descriptor takes nothing.
    """
    reached = starts.copy()
    for i, descriptor in enumerate(descriptors):
        if descriptor >= 0:
            address, size = np.uintp(data.ctypes.data) + np.uintp(starts[i]), stops[i] - starts[i]
            reached[i] += max(0, _send(descriptor, address, np.uintp(size), 0))
    return reached


@kernel(nogil=True)
def _read(
    descriptors: Int32Array, size: int
) -> tuple[Int64Array, StructArray, StructArray, Int64Array]:
    """(senders, messages, received, left): each message of `size` bytes, and whose it is.

    A row (i, start, stop) of `left` says that socket i ended, has more to give, or gave
    received[i, start:stop], which is no such message.
    """
    room = _FRAMES_A_READ * (SHORT_HEADER + size)
    received = np.empty((len(descriptors), room), np.uint8)
    senders = np.empty(len(descriptors) * _FRAMES_A_READ, np.int64)
    messages = np.empty((len(senders), size), np.uint8)
    left = np.empty((len(descriptors), 3), np.int64)
    count = unusual = 0
    for i, descriptor in enumerate(descriptors):
        data, at = received[i], 0
        stop = max(0, _recv(descriptor, np.uintp(data.ctypes.data), np.uintp(room), 0))
        while at + SHORT_HEADER + size <= stop:
            if data[at] != FINAL_BINARY or data[at + 1] != MASKED | size:
                break
            for k in range(size):
                messages[count, k] = data[at + SHORT_HEADER + k] ^ data[at + 2 + k % 4]
            senders[count], count, at = i, count + 1, at + SHORT_HEADER + size
        if at < stop or stop == 0 or stop == room:
            left[unusual, 0], left[unusual, 1], left[unusual, 2] = i, at, stop
            unusual += 1
    return senders[:count], messages[:count], received, left[:unusual]
