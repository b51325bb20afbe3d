"""Real cell servers and a real gateway, whose messages are carried at once and in order."""

import itertools
import random
from collections import deque

import numpy as np

from zonemesh.arrays import Int32Array
from zonemesh.game.contract import Game
from zonemesh.services.cell.server import CellServer, Limits
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.gateway.outgoing import Outgoing
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import GhostBatch
from zonemesh.services.store import keys
from zonemesh.services.store.scripts import send
from zonemesh.services.store.sweep import sweep
from zonemesh.testing.private_redis import PrivateRedis

_GATEWAY, _GENERATION = 1, "test"
_MOST_PLAYERS = 10_000


class Mesh:
    """The processes of one start of a cluster. It also does the balancer's part."""

    def __init__(
        self, game: Game, redis: PrivateRedis, owners: Int32Array, limits: Limits, seed: str
    ) -> None:
        self.owners, self._redis, self._limits = owners, redis, limits
        """For each cell, an index into `servers`."""
        self.gateway = Gateway(game, _MOST_PLAYERS, random.Random(seed).randbytes)
        self._epochs = itertools.count(1)
        self.servers: list[CellServer] = []
        self._to_peers: deque[tuple[int, GhostBatch]] = deque()
        redis.command("SET", keys.GENERATION, _GENERATION)
        self.start_servers(game, range(owners.max() + 1))

    def start_servers(self, game: Game, indexes: range | list[int]) -> None:
        """Starts servers at these indexes. Any that were there die, and are fenced."""
        live = {index: server.incarnation for index, server in enumerate(self.servers)}
        live |= {index: self._redis.command("INCR", "last-incarnation") for index in indexes}
        self._redis.command("DEL", keys.LIVE)
        self._redis.command("SADD", keys.LIVE, *live.values())
        plan = self._plan(list(live.values()))
        for index in indexes:
            self.servers[index : index + 1] = [CellServer(game, self._limits, live[index], plan)]
        self._redis.run(sweep(self._redis.client, plan))
        self.publish_plan()

    def publish_plan(self) -> None:
        self.gateway.plan = plan = self._plan([server.incarnation for server in self.servers])
        for server in self.servers:
            server.follow(plan)
        self.settle()

    def tick(self, clock: int) -> None:
        self._to_players(self.gateway.tick())
        self.settle()
        # As on a real network, no server hears of another's tick before it has run its own.
        for output in [server.tick(clock, [_GATEWAY]) for server in self.servers]:
            for batch in output.frames.get(_GATEWAY, ()):
                self._to_players(self.gateway.on_frame_batch(batch))
            self._to_peers.extend(output.ghosts.items())
        self.settle()

    def settle(self) -> None:
        """Carries messages and Redis calls until there are none."""
        servers, busy = {server.incarnation: server for server in self.servers}, True
        redis, gateway = self._redis, self.gateway
        while busy:
            while claims := gateway.next_claims():
                gateway.on_store_reply(redis.run(send(redis.client, claims)))
            for incarnation, batch in gateway.batches().items():
                if incarnation in servers:
                    servers[incarnation].on_gateway_batch(_GATEWAY, batch)
            while self._to_peers:
                incarnation, message = self._to_peers.popleft()
                if incarnation in servers:
                    self._to_peers.extend(servers[incarnation].on_peer_batch(message).items())
            busy = False
            for server in self.servers:
                if writes := server.next_batch():
                    written, busy = redis.run(send(redis.client, writes)), True
                    self._to_peers.extend(server.on_store_reply(written).items())

    def _plan(self, incarnations: list[int]) -> Plan:
        servers = tuple(pb.Server(incarnation=incarnation) for incarnation in incarnations)
        return Plan(next(self._epochs), servers, np.array(self.owners, np.int32), _GENERATION)

    def _to_players(self, frames: list[Outgoing]) -> None:
        for outgoing in frames:
            for slot, payload in outgoing.messages():
                self.gateway.players[slot].connection.send(payload)
