"""A gateway's logic between real client sessions and real batches, with no sockets or Redis."""

import itertools
import subprocess
from types import SimpleNamespace

import numpy as np

from tests.programs import require
from zonemesh.client import Session
from zonemesh.game.catalog import catalog_of
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.cell.frames import Frames
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.protocol.mesh_rows import SESSION_BYTES
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.records import HEAD
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.runtime.settings import Tls
from zonemesh.services.store.avatars import Claimed

GATEWAY = 1


class Client(Session):
    """A session that is its own connection."""

    def __init__(self, spawn=(1.0, 1.0), token=b""):
        super().__init__(spawn, token)
        self.refusal, self.player, self.events, self.messages = None, None, [], []
        self.on("event", self.events.append)

    def send(self, message):
        self.messages.append(message)
        self.receive(message)

    def refuse(self, code, reason):
        self.refusal = code, reason


def make_gateway(game, max_players=50, **options):
    gateway = Gateway(game, max_players, **options)
    owners = np.zeros(game.world.cells, np.int32)
    gateway.plan = Plan(1, (pb.Server(incarnation=1),), owners, "generation")
    return gateway


def connect(gateway, client, login=b"", address=None):
    client.player = gateway.open(client, address)
    gateway.receive(client.player, client.join(login))
    return client


class World:
    """The entities of a game, which any number of made-up cell servers show to one gateway."""

    def __init__(self, game, view_limit=100, max_players=50):
        self.game, self.gateway = game, make_gateway(game, max_players)
        self.clock, self._view_limit, self._sessions = (
            17_000_000_000,
            view_limit,
            itertools.count(1),
        )
        kinds = catalog_of(type(game)).kinds
        self.seen = [np.zeros(0, [("id", "u4"), *kind.state.descr]) for kind in kinds]
        """For each kind, its entities."""
        self.records = {}
        """By avatar: its session, slot, version, applied input and server."""
        self.servers = {}

    def join(self, client=None):
        client = connect(self.gateway, client or Client())
        self.create_avatars()
        return client

    def create_avatars(self):
        """Answers the gateway's claims as Redis would. Returns whether there were any."""
        if not (claims := self.gateway.next_claims()):
            return False
        known = claims.heads.copy()
        for head in known:
            record = self.records[int(head["id"])]
            head["owner"], head["version"], head["key"] = record.server, record.version, record.key
        new = claims.new[list(HEAD.names)].astype(HEAD)
        new["version"] = 1
        first = next(self._sessions) * 1000
        self.gateway.on_store_reply(Claimed(first, np.concatenate([known, new])))
        for player in self.gateway.players.values():
            if player.session and player.avatar in new["id"]:
                index = new["id"].tolist().index(player.avatar)
                self.add(0, player.avatar, *claims.new["state"][index].item())
                session, slot, _ = SESSION_BYTES.unpack(player.session)
                self.records[player.avatar] = SimpleNamespace(
                    session=session,
                    slot=slot,
                    version=1,
                    applied=0,
                    server=1,
                    key=new["key"][index],
                )
        return True

    def add(self, kind, *fields):
        self.seen[kind] = np.append(self.seen[kind], np.array(fields, self.seen[kind].dtype))

    def row(self, entity):
        [found] = [row for rows in self.seen for row in rows if row["id"] == entity]
        return found

    def remove(self, entity):
        self.seen = [rows[rows["id"] != entity] for rows in self.seen]

    def hand_over(self, avatar, server):
        self.records[avatar].server = server
        self.records[avatar].version += 1

    def server(self, number):
        if number not in self.servers:
            self.servers[number] = Frames(Rulebook(self.game), number, self._view_limit)
        return self.servers[number]

    def batches(self):
        """One tick: each server's batch."""
        self.clock += 1
        names = "session", "slot", "version", "applied"
        fields = [(name, "u8") for name in ("id", "server", *names)]
        records = np.zeros(len(self.seen[0]), [*fields, ("state", self.game.state)])
        records["id"], records["state"] = (
            self.seen[0]["id"],
            self.seen[0][list(self.game.state.names)],
        )
        for record in records:
            for name in ("server", *names):
                record[name] = getattr(self.records.get(int(record["id"])), name, 0)
        table, sequence = SimpleNamespace(records=records, saved=records), self.clock % 10**6
        built = (
            self.server(number).build(
                table, {GATEWAY: records["server"] == number}, self.seen, self.clock, sequence
            )
            for number in sorted({*self.servers, *records["server"].tolist()} - {0})
        )
        return [batches[GATEWAY] for batches in built if batches]

    def deliver(self, batch):
        self._send(self.gateway.on_frame_batch(batch))

    def tick_gateway(self, acknowledge=True):
        self._send(self.gateway.tick())
        for server, batch in self.gateway.batches().items() if acknowledge else ():
            self.server(server).acknowledge(GATEWAY, batch.events_heard)

    def tick(self, count=1):
        for _ in range(count):
            self.tick_gateway()
            for batch in self.batches():
                self.deliver(batch)

    def _send(self, frames):
        for outgoing in frames:
            for slot, payload in outgoing.messages():
                self.gateway.players[slot].connection.send(payload)


def make_certificate(folder):
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require("openssl"), *request.split(), "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    return Tls(cert, key, cert)
