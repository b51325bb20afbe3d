"""Stand-ins for the processes. Each holds the real logic, and only carries its messages."""

from tests.services.simulation.network import TICK
from tests.whole_views import WholeViewWalker
from zonemesh.services.cell.server import CellServer
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.protocol.player import Refusal


class Node:
    """A process that can die, or stand still while what is sent to it piles up."""

    def __init__(self, cluster):
        self.cluster, self.network = cluster, cluster.network
        self.alive, self._frozen_until = True, 0

    @property
    def awake(self):
        return self.alive and self.network.now >= self._frozen_until

    def freeze(self, duration):
        self._frozen_until = self.network.now + duration

    def do(self, action, *arguments):
        if self.awake:
            action(*arguments)
        elif self.alive:
            self.network.after(self._frozen_until - self.network.now, self.do, action, *arguments)


class CellNode(Node):
    def __init__(self, cluster, incarnation, plan):
        super().__init__(cluster)
        self.incarnation, self._epoch = incarnation, plan.epoch
        self.server = CellServer(cluster.game, cluster.limits, incarnation, plan, cluster.probation)

    def follow(self, plan):
        if plan.epoch > self._epoch:
            self._epoch = plan.epoch
            self.server.follow(plan)
            self._write()

    def tick(self):
        gateways = {node.number: node for node in self.cluster.gateways if node.alive}
        output = self.server.tick(self.network.now // TICK, gateways)
        for number, batches in output.frames.items():
            for batch in batches:
                self.network.send(gateways[number].do, gateways[number].on_frame_batch, batch)
        self._share(output.ghosts)
        self._write()

    def on_gateway_batch(self, gateway, batch):
        self.server.on_gateway_batch(gateway, batch)
        if batch.attached:
            self._write()

    def on_peer_batch(self, batch):
        self._share(self.server.on_peer_batch(batch))
        if batch.wake or batch.handed_over:
            self._write()

    def _share(self, batches):
        for incarnation, batch in batches.items():
            self.cluster.shared[self.incarnation, incarnation] += sum(
                map(len, batch.ghosts.values())
            )
            if peer := self.cluster.cells.get(incarnation):
                self.network.send(peer.do, peer.on_peer_batch, batch)

    def _write(self):
        if self.alive and (batch := self.server.next_batch()):
            self.cluster.store.call(
                batch, lambda answer: self.do(self._on_store_reply, batch, answer)
            )
            self.cluster.note_handoffs("sent", batch)

    def _on_store_reply(self, batch, written):
        self._share(self.server.on_store_reply(written))
        self.cluster.note_handoffs("answered", batch)
        self._write()


class GatewayNode(Node):
    def __init__(self, cluster, number):
        super().__init__(cluster)
        self.number = number
        self.gateway = Gateway(cluster.game, cluster.max_players, cluster.network.rng.randbytes)
        self.gateway.plan = cluster.plan

    def follow(self, plan):
        if plan.epoch > self.gateway.plan.epoch:
            self.gateway.plan = plan

    def tick(self):
        self._send(self.gateway.tick())
        self._flush()

    def receive(self, player, message):
        self.gateway.receive(player, message)
        if not player.welcomed:
            self._claim()

    def on_frame_batch(self, batch):
        self._send(self.gateway.on_frame_batch(batch))

    def _send(self, frames):
        for outgoing in frames:
            for slot, payload in outgoing.messages():
                self.gateway.players[slot].connection.send(payload)

    def _flush(self):
        for incarnation, batch in self.gateway.batches().items():
            if cell := self.cluster.cells.get(incarnation):
                self.network.send(cell.do, cell.on_gateway_batch, self.number, batch)
        self._claim()

    def _claim(self):
        if claims := self.gateway.next_claims():
            self.cluster.store.call(claims, lambda answer: self.do(self._on_store_reply, answer))

    def _on_store_reply(self, claimed):
        self.gateway.on_store_reply(claimed)
        self._flush()


class Wire:
    """One connection. Like TCP it keeps order, and a break loses what is on its way."""

    def __init__(self, client, node):
        self._client, self.node, self._network = client, node, node.network
        self.open, self._player = True, node.gateway.open(self)

    def to_gateway(self, message):
        self._carry(self.node.do, self.node.receive, self._player, message)

    def send(self, message):
        self._carry(self._client.receive, message)

    def refuse(self, code, reason):
        self._carry(self._client.refused, code)

    def cut(self, goodbye=False):
        self.open = False
        if self._player:
            close = self.node.gateway.close
            self.node.do(lambda: close(self._player, goodbye=goodbye))

    def _carry(self, action, *arguments):
        self._network.after(2, lambda: self.open and action(*arguments))


class Client:
    """A player. Its session raises Violation as soon as a frame breaks a guarantee."""

    def __init__(self, cluster, spawn, token=b"", session=WholeViewWalker):
        self._cluster, self.session = cluster, session(spawn, token)
        self.wire, self.refusals, self.frames, self.last_heard = None, [], {}, 0

    @property
    def playing(self):
        return bool(self.wire and self.wire.node.alive and self.session.welcomed)

    def connect(self, node=None):
        self.disconnect()
        living = [node for node in self._cluster.gateways if node.alive]
        self.wire = Wire(self, node or self._cluster.network.rng.choice(living))
        self.wire.to_gateway(self.session.join())

    def disconnect(self, goodbye=False):
        if self.wire:
            self.wire.cut(goodbye)
            self.wire = None

    def send(self, body):
        self.session.submit(body)
        self._flush()

    def receive(self, message):
        self.last_heard = self._cluster.network.now
        if frame := self.session.receive(message):
            self.frames[frame.tick] = frame
        self._flush()

    def refused(self, code):
        self.refusals.append(Refusal(code))
        self.disconnect()

    def _flush(self):
        for message in self.session.due(self._cluster.network.now / 1000) if self.wire else ():
            self.wire.to_gateway(message)
