import socket

import numpy as np
import pytest

from zonemesh.services.gateway.ring import Ring


def test_more_sends_than_the_ring_holds_arrive_in_order_and_failures_take_nothing():
    try:
        ring = Ring()
    except OSError as error:
        pytest.skip(f"no io_uring here: {error}")
    data = np.random.default_rng(0).integers(0, 256, 2500, np.uint8)
    with socket.create_server(("127.0.0.1", 0)) as server:
        near, far = socket.create_connection(server.getsockname()), server.accept()[0]
    with near, far:
        near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        descriptors = np.where(np.arange(len(data)) % 7, near.fileno(), -2).astype(np.int32)
        addresses, good = data.ctypes.data + np.arange(len(data)), descriptors >= 0
        for _ in range(3):
            assert (ring.sent(descriptors, addresses, np.ones(len(data), np.int64)) == good).all()
            assert far.recv(good.sum(), socket.MSG_WAITALL) == data[good].tobytes()
