"""Sending to many sockets with one system call, where Linux's io_uring is allowed.

Every send is made without waiting, so all have ended when the call returns and nothing is ever in
flight. The layouts and numbers are those of <linux/io_uring.h>.
"""

import ctypes
import mmap
import os
import socket
import sys

import numpy as np

from zonemesh.arrays import Int32Array, Int64Array

_SETUP, _ENTER = 425, 426
_SUBMIT_ALL = 1 << 7
"""From Linux 5.18, so older kernels refuse the ring."""
_GET_EVENTS, _SEND, _REQUESTS_OFFSET = 1, 26, 0x10000000
_ENTRIES = 1024

# Places in struct io_uring_params, in 32-bit words. The last four hold offsets into the rings.
_FLAGS, _SQ_TAIL, _SQ_ARRAY, _CQ_HEAD, _CQ_RESULTS = 2, 11, 16, 20, 25
_REQUEST = np.dtype(
    {
        "names": ["opcode", "descriptor", "address", "size", "flags", "index"],
        "formats": ["u1", "i4", "u8", "u4", "u4", "u8"],
        "offsets": [0, 4, 16, 24, 28, 32],
        "itemsize": 64,
    }
)
_RESULT = np.dtype([("index", "u8"), ("sent", "i4"), ("flags", "u4")])


class Ring:
    def __init__(self) -> None:
        """Raises OSError where there is no io_uring; most containers forbid it."""
        if sys.platform != "linux":
            raise OSError("io_uring is Linux's")
        self._syscall = ctypes.CDLL(None, use_errno=True).syscall
        self._syscall.argtypes = [ctypes.c_long] * 7
        params = np.zeros(30, np.uint32)
        params[_FLAGS] = _SUBMIT_ALL
        self._ring = self._call(_SETUP, _ENTRIES, params.ctypes.data)
        rings = mmap.mmap(self._ring, int(params[_SQ_ARRAY]) + 4 * _ENTRIES)
        self._tail = np.frombuffer(rings, np.uint32, 1, params[_SQ_TAIL])
        self._head = np.frombuffer(rings, np.uint32, 1, params[_CQ_HEAD])
        self._order = np.frombuffer(rings, np.uint32, _ENTRIES, params[_SQ_ARRAY])
        self._results = np.frombuffer(rings, _RESULT, 2 * _ENTRIES, params[_CQ_RESULTS])
        requests = mmap.mmap(self._ring, _ENTRIES * _REQUEST.itemsize, offset=_REQUESTS_OFFSET)
        self._requests = np.frombuffer(requests, _REQUEST)
        self._requests["opcode"], self._requests["flags"] = _SEND, socket.MSG_DONTWAIT
        self._requests["index"] = np.arange(_ENTRIES)

    def sent(self, descriptors: Int32Array, addresses: Int64Array, sizes: Int64Array) -> Int64Array:
        """How many bytes each socket took. A negative descriptor takes none."""
        sent = np.zeros(len(sizes), np.int64)
        for first in range(0, len(sizes), _ENTRIES):
            part = slice(first, first + _ENTRIES)
            steps = np.arange(len(sizes[part]), dtype=np.uint32)
            requests = self._requests[: len(steps)]
            requests["descriptor"] = descriptors[part]
            requests["address"], requests["size"] = addresses[part], sizes[part]
            self._order[(self._tail + steps) % _ENTRIES] = steps
            self._tail += len(steps)
            waiting = len(steps)
            while waiting:
                waiting -= self._call(_ENTER, self._ring, waiting, waiting, _GET_EVENTS)
            results = self._results.take((self._head + steps) % (2 * _ENTRIES))
            self._head += len(steps)
            sent[part][results["index"]] = results["sent"]
        return sent.clip(0)

    def _call(self, *arguments: int) -> int:
        result = self._syscall(*arguments, *[0] * (7 - len(arguments)))
        if result < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return int(result)
