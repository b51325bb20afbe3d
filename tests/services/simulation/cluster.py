"""The simulated cluster, with a stand-in for the leader that does as it is told."""

import asyncio
import itertools
import json
import random
from collections import Counter

import numpy as np
from redis.asyncio import Redis

from tests.services.simulation.network import TICK, Network, Store
from tests.services.simulation.nodes import CellNode, Client, GatewayNode
from zonemesh.game.walkers import Walkers
from zonemesh.services.cell.server import Limits
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.plans import FleetLoads, Plan
from zonemesh.services.protocol.records import HEAD, REMOVED, upgraded
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.store import keys
from zonemesh.services.store.avatars import Orphans
from zonemesh.services.store.batches import Batch
from zonemesh.services.store.scripts import AVATARS, OUTBOX
from zonemesh.services.store.sweep import rescue
from zonemesh.world.grid import World

STRIP = World(columns=6, rows=1, cell_size=10, view_radius=15)
"""Avatars walk at up to 5 units a second here, and see past the next cell."""
_LEADERS_KEYS = {key.encode() for key in (keys.GENERATION, keys.LIVE, keys.RECLAIMING)}
_ALL_MAIL = """
local mail = {}
for _, box in ipairs(redis.call('KEYS', ARGV[1])) do
  for _, message in ipairs(redis.call('LRANGE', box, 0, -1)) do mail[#mail + 1] = message end
end
return mail
"""


class Cluster:
    handoff_cost = 0.1

    def __init__(
        self,
        connection,
        seed=0,
        *,
        world=STRIP,
        owners=(1, 1, 2, 2, 3, 3),
        game=Walkers,
        view_limit=100,
        grace=30.0,
        max_players=64,
        probation=False,
        margin=0.0,
        edit=lambda script: script,
    ):
        """`owners` gives each cell's incarnation. `edit` may change the scripts' text."""
        self.network = Network(random.Random(seed))
        self.store = Store(self.network, connection, edit)
        self.store.after_script = self._after_script
        self.game, self.limits = game(world), Limits(view_limit, grace)
        self.layout, self.max_players = Layout(game), max_players
        self.cells, self.gateways, self.clients, self.probation = {}, [], [], probation
        self.margin, self.hard_bordered = margin, set()
        """The servers that register as knowing nothing of margins."""
        self.shared = Counter()
        """Bytes of ghosts, by sender and receiver."""
        self.on_handoff = lambda step, source, target, avatar: None
        self.on_write = lambda: None
        self._epochs, self._generation = itertools.count(1), 0
        self._gateway_numbers = itertools.count(1)
        self.owners, self.live = list(owners), sorted(set(owners))
        self._begin_generation()
        self.cells = {number: CellNode(self, number, self.plan) for number in self.live}
        for _ in range(2):
            self.add_gateway()
        self.network.after(TICK, self._tick)

    def run(self, ticks):
        self.network.run(ticks * TICK)

    def run_until(self, condition, ticks=100):
        for _ in range(ticks):
            if condition():
                return
            self.run(1)
        assert condition(), f"still not so after {ticks} ticks"

    def join(self, *spawns, **details):
        """New players, once they are all in."""
        clients = [Client(self, spawn, **details) for spawn in spawns]
        self.clients += clients
        for client in clients:
            client.connect()
        self.run_until(lambda: all(client.frames for client in clients))
        return clients

    def add_gateway(self):
        self.gateways.append(GatewayNode(self, next(self._gateway_numbers)))

    def add_cell(self):
        number = max(self.cells) + 1
        self.live.append(number)
        self.store.command("SADD", keys.LIVE, number)
        self.replan()
        self.cells[number] = CellNode(self, number, self.plan)
        return number

    def fence(self, number):
        """Declares a server dead, whether it is or not, and gives its cells to a new one."""
        if number in self.live:
            self.live.remove(number)
            self.store.command("SREM", keys.LIVE, number)
            heir = max(self.cells) + 1
            self.owners = [heir if owner == number else owner for owner in self.owners]
            self.add_cell()
            self._sweep()

    def replan(self, owners=None):
        self.owners = list(owners or self.owners)
        servers = tuple(
            pb.Server(incarnation=n, soft_borders=n not in self.hard_bordered) for n in self.live
        )
        indexes = np.array([self.live.index(owner) for owner in self.owners], np.int32)
        self.plan = Plan(next(self._epochs), servers, indexes, str(self._generation), self.margin)
        for node in (*self.cells.values(), *self.gateways):
            self._announce(node)

    def empty_redis(self):
        self.store.command("FLUSHALL")
        self.store.command("SET", keys.RECLAIMING, 1)
        self._begin_generation()

    def replica(self):
        """A copy of what the cell servers and gateways have stored."""
        names = set(self.store.command("KEYS", "*")) - _LEADERS_KEYS
        return {name: self.store.command("DUMP", name) for name in names}

    def restore(self, replica):
        """Takes Redis back to an earlier copy."""
        for name in self.replica():
            self.store.command("DEL", name)
        for name, value in replica.items():
            self.store.command("RESTORE", name, 0, value)

    def operate(self, operation, *arguments):
        """Runs one of the operators' async functions on the Redis, at once."""

        async def run():
            async with Redis(unix_socket_path=self.store.path, protocol=2) as redis:
                return await operation(redis, *arguments)

        return asyncio.run(run())

    def outbox(self):
        return [
            json.loads(fields[1]) for _, fields in self.store.command("XRANGE", OUTBOX, "-", "+")
        ]

    def records(self):
        """The stored records of all kinds, by id."""
        stored = map(upgraded, self.store.command("HVALS", AVATARS))
        kinds = self.layout.kinds
        records = (
            np.frombuffer(row, kinds[np.frombuffer(row, HEAD, 1)["kind"][0]].record)[0]
            for row in stored
        )
        return {int(record["id"]): record for record in records}

    def mail(self):
        """All the messages in mailboxes."""
        entries = self.store.command("EVAL", _ALL_MAIL, 0, keys.PREFIX + "mail:*")
        return self.layout.mail.from_stored(entries)

    def holders(self, entity):
        """The living servers that have this entity in a table."""
        living = (node for node in self.cells.values() if node.alive)
        return [node.incarnation for node in living if node.server.describe(entity)]

    def note_handoffs(self, step, batch):
        for write in batch.writes:
            for entity, target in zip(write.moves["id"], write.targets.tolist(), strict=True):
                self.on_handoff(step, batch.server, target if target < REMOVED else 0, int(entity))

    def _after_script(self, call):
        if isinstance(call, Batch) and (call.writes or call.effects):
            self.on_write()
            self.note_handoffs("stored", call)

    def _begin_generation(self):
        self._generation += 1
        self.store.command("SET", keys.GENERATION, self._generation)
        self.store.command("SADD", keys.LIVE, *self.live)
        self._reclaiming = self._generation > 1
        self.replan()

    def _announce(self, node):
        """Plans can be late, but unlike other messages they always arrive."""
        rng = self.network.rng
        wait = rng.randint(20, 500) if rng.random() < self.network.weather.delay else 1
        self.network.after(wait, node.do, node.follow, self.plan)

    def _sweep(self):
        def rescue_them(orphans):
            if orphans is not None and len(orphans):
                self.store.call(rescue(self.plan, orphans), lambda claimed: None)

        self.store.call(Orphans(self.plan.generation, 1000), rescue_them)

    def _report_loads(self):
        nodes = [self.cells[number] for number in self.live if self.cells[number].awake]
        loads = [node.server.load() for node in nodes]
        fleet = FleetLoads(
            np.array([node.incarnation for node in nodes], np.int32),
            np.array([load.weights.sum() for load in loads]),
            np.ones(len(nodes)),
            sum(load.pairs for load in loads),
            sum(load.heads.sum() for load in loads),
            self.handoff_cost,
            by_cost=False,
        )
        for node in nodes:
            self.network.send(node.do, node.server.on_fleet_loads, fleet)

    def _tick(self):
        self.network.after(TICK, self._tick)
        for cell in list(self.cells.values()):
            cell.alive &= not cell.server.fenced
            if cell.awake:
                cell.tick()
        for gateway in self.gateways:
            self.network.after(TICK - 25, lambda node=gateway: node.awake and node.tick())
        if len(self.cells) > len(self.live) and self.network.now % (5 * TICK) == 0:
            self._sweep()
        if self.margin and self.network.now % (10 * TICK) == 0:
            self.network.after(60, self._report_loads)
        reclaimed = {self.cells[number].server.ownership.reclaimed for number in self.live}
        if self._reclaiming and reclaimed == {self.plan.generation}:
            self._reclaiming = False
            self.store.command("DEL", keys.RECLAIMING)
