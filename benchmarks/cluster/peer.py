"""Colyseus as a process, and light clients that speak to it."""

import asyncio
import json
import os
import re
import socket
import ssl
import struct
import subprocess
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from light_clients import Area, Connect, Crowd, LightClient
from picows import WSMsgType, ws_connect

from zonemesh.services.runtime.settings import Tls

FOLDER = Path(__file__).with_name("colyseus")
JOIN_ROOM, ROOM_DATA, ROOM_STATE_PATCH, ROOM_DATA_BYTES = 10, 13, 15, 17
STEER = 0
OLDEST_NODE = 22


class _Client(LightClient):
    def greet(self, message: bytes) -> None:
        if message[0] == JOIN_ROOM:
            self.transport.send(WSMsgType.BINARY, bytes([JOIN_ROOM]))
            self.playing.set()


class SchemaClient(_Client):
    # In a patch, a player who moved is: a switch to its id, then its x and its y.
    MOVED = re.compile(rb"\xff([\x00-\x7f]|\xcc.|\xcd..)[\x00\x80]....[\x01\x81]....", re.DOTALL)

    def input(self, number: int, x: float, y: float) -> bytes:
        """The pair as a MessagePack array of two floats."""
        return struct.pack(">BBBBfBf", ROOM_DATA, STEER, 0x92, 0xCA, x, 0xCA, y)

    def read(self, message: bytes) -> int | None:
        if message[0] == ROOM_STATE_PATCH:
            return 0  # this room is spared confirming inputs
        self.greet(message)
        return None

    def view_size(self, frame: bytes) -> int:
        return len(set(self.MOVED.findall(frame))) - 1


class TunedClient(_Client):
    def input(self, number: int, x: float, y: float) -> bytes:
        return struct.pack("<BBIff", ROOM_DATA_BYTES, STEER, number, x, y)

    def read(self, message: bytes) -> int | None:
        if message[0] == ROOM_DATA_BYTES:
            return int.from_bytes(message[2:6], "little")
        self.greet(message)
        return None

    def view_size(self, frame: bytes) -> int:
        return (len(frame) - 14) // 12


CLIENTS = {"schema": SchemaClient, "tuned": TunedClient}


@contextmanager
def colyseus(
    variant: str, side: float, players: int, tls: Tls | None
) -> Iterator[tuple[int, Connect]]:
    """A running server's pid, and how to connect to it."""
    version = subprocess.check_output(["node", "--version"], text=True).strip()
    if int(version[1:].partition(".")[0]) < OLDEST_NODE:
        raise SystemExit(f"Colyseus needs Node {OLDEST_NODE} or later on PATH, not {version}")
    trust, secure = tls and ssl.create_default_context(cafile=tls.ca), "s" if tls else ""
    if not (FOLDER / "node_modules").exists():
        install = ["npm", "install", "--ignore-scripts", "--no-package-lock"]
        subprocess.run(install, cwd=FOLDER, check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def reserve_seat(x: float, y: float) -> dict[str, str]:
        request = urllib.request.Request(
            f"http{secure}://127.0.0.1:{port}/matchmake/joinOrCreate/world",
            json.dumps({"x": x, "y": y}).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request, timeout=60, context=trust) as answer:
            return json.load(answer)

    async def connect(crowd: Crowd, number: int, area: Area) -> LightClient:
        client = CLIENTS[variant](crowd, number, area)
        seat = await asyncio.to_thread(reserve_seat, *client.spawn)
        path = "{processId}/{roomId}?sessionId={sessionId}".format(**seat)
        url = f"ws{secure}://127.0.0.1:{port}/{path}"
        await ws_connect(lambda: client, url, ssl_context=trust, websocket_handshake_timeout=60)
        return client

    command = ["node", "server.js", variant, str(port), str(side), str(players)]
    command += [str(tls.cert), str(tls.key)] if tls else []
    environment = os.environ | {"NODE_ENV": "production"}
    with subprocess.Popen(command, cwd=FOLDER, env=environment, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline() == b"ready\n", "Colyseus failed"
            yield server.pid, connect
        finally:
            server.kill()
