"""One seeded schedule: players walk and give while faults strike; then all must come right."""

import itertools
import math
from collections import Counter
from contextlib import suppress

import numpy as np

from tests import whole_views
from tests.services.simulation import treasure
from tests.services.simulation.cluster import Cluster
from tests.services.simulation.network import Weather
from tests.services.simulation.nodes import Client
from tests.whole_views import WholeViewWalker
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.protocol.records import SET_ASIDE
from zonemesh.services.store.operations import StoreBusyError, release_entity

PLAYERS = 6
STORMY_TICKS = 25
_MARGINS = [0.0, 0.2, 1.0]


def _look_on(session):
    """Makes a session send nothing more, and hold frames to no promise about inputs."""
    session.due, session.on_violation = (lambda now: []), (lambda complaint: None)


class Schedule:
    """`run` raises AssertionError or Violation if a guarantee breaks."""

    _all_coins = PLAYERS * codec.STARTING_COINS
    _sessions = WholeViewWalker, WalkerSession

    def __init__(self, connection, seed, **details):
        self.cluster = cluster = Cluster(connection, seed, grace=1.5, **details)
        self._rng = rng = cluster.network.rng
        self.happened = Counter()
        self._stored, self._has_lost_data = {}, False
        self._may_lose_data = rng.random() < 0.15
        cluster.margin, cluster.handoff_cost = rng.choice(_MARGINS), 0.001
        cluster.replan()
        # Most start close to a border, so that they cross it soon.
        spawns = [(rng.choice([20, 40]) + rng.uniform(-3, 3), 5) for _ in range(PLAYERS)]
        groups = np.array_split(spawns, len(self._sessions))
        self._players = [
            player
            for group, session in zip(groups, self._sessions, strict=True)
            for player in cluster.join(*group.tolist(), session=session)
        ]

    def run(self):
        cluster, rng = self.cluster, self._rng
        cluster.network.weather = Weather(*(rng.choice([0, 0.03, 0.2]) for _ in range(3)))
        cluster.on_handoff, cluster.on_write = self._strike_handoff, self._check_redis
        for _ in range(STORMY_TICKS):
            self._play()
            self._reconnect(chance=0.3)
            if rng.random() < 0.3:
                self._strike()
            cluster.run(1)
        cluster.network.weather, cluster.on_handoff = Weather(), lambda *_: None
        for player in self._players:
            player.send(codec.steer(0, 0))
        for _ in range(150):
            self._reconnect(chance=1)
            cluster.run(2)
            if not (wrong := self._what_is_wrong()):
                return self.happened
        raise AssertionError(wrong)

    def _play(self):
        rng = self._rng
        for player in self._players:
            if rng.random() < 0.15:
                player.send(codec.walk_to(rng.uniform(10, 50), rng.uniform(0, 10), 5))
            if rng.random() < 0.15:
                player.send(codec.give(rng.choice(self._players).session.avatar))

    def _reconnect(self, chance):
        for player in list(self._players):
            if Refusal.UNKNOWN_TOKEN in player.refusals and self._has_lost_data:
                self._players.remove(player)
            elif not (player.wire and player.wire.node.alive) and self._rng.random() < chance:
                player.connect()

    def _strike(self):
        faults = [self._replan] * 4 + [self._stop_redis, self._kill_gateway, self._log_in_again]
        faults += [self._kill, self._freeze, self._fence, self._disconnect, self._freeze_gateway]
        fault = self._rng.choice(
            faults + [self._empty_redis, self._rewind_redis] * 2 * self._may_lose_data
        )
        self.happened[fault.__name__[1:]] += 1
        fault()

    def _strike_handoff(self, step, source, target, avatar):
        self.happened["handoffs"] += step == "stored"
        if self._rng.random() < 0.08:
            fault = self._rng.choice([self._kill, self._freeze, self._fence, self._disconnect])
            self.happened[f"{fault.__name__[1:]} when {step}"] += 1
            whom = self._rng.choice([source, target or source])
            fault(avatar if fault == self._disconnect else whom)

    def _replan(self):
        cluster, rng = self.cluster, self._rng
        cluster.margin = rng.choice([cluster.margin] * 3 + _MARGINS)
        owners = [rng.choice([owner, rng.choice(cluster.live)]) for owner in cluster.owners]
        cluster.replan(owners)

    def _kill(self, number=None):
        number = number or self._rng.choice(self.cluster.live)
        self.cluster.cells[number].alive = False
        self.cluster.network.after(self._rng.randint(1, 600), self.cluster.fence, number)

    def _freeze(self, number=None):
        number = number or self._rng.choice(self.cluster.live)
        self.cluster.cells[number].freeze(self._rng.randint(50, 1200))
        if self._rng.random() < 0.5:
            self._fence(number)

    def _fence(self, number=None):
        """A server that is wrongly taken for dead plays on until it finds out."""
        number = number or self._rng.choice(self.cluster.live)
        self.cluster.network.after(self._rng.randint(0, 300), self.cluster.fence, number)

    def _disconnect(self, avatar=None):
        for player in self._players:
            if player.session.avatar == avatar or self._rng.random() < 0.2:
                player.disconnect(goodbye=self._rng.random() < 0.5)

    def _kill_gateway(self):
        self._rng.choice([node for node in self.cluster.gateways if node.alive]).alive = False
        self.cluster.add_gateway()

    def _freeze_gateway(self):
        self._rng.choice(self.cluster.gateways).freeze(self._rng.randint(50, 1200))

    def _log_in_again(self):
        """A second device, which is then replaced in its turn."""
        if self._players:
            player = self._rng.choice(self._players)
            other = Client(self.cluster, (0, 0), player.session.token, type(player.session))
            _look_on(other.session)
            other.connect()
            self.cluster.network.after(self._rng.randint(1, 900), other.disconnect)

    def _stop_redis(self):
        self.cluster.store.up = False
        restart = setattr, self.cluster.store, "up", True
        self.cluster.network.after(self._rng.randint(100, 1200), *restart)

    def _empty_redis(self):
        self._expect_losses()
        self.cluster.empty_redis()

    def _rewind_redis(self):
        """A failover to a replica that lacks the last writes."""

        def fail_over(replica):
            self._expect_losses()
            self.cluster.restore(replica)

        self.cluster.network.after(self._rng.randint(1, 900), fail_over, self.cluster.replica())

    def _expect_losses(self):
        """What only Redis knew is gone, so from now on players merely look on."""
        self._has_lost_data = True
        for player in self._players:
            _look_on(player.session)

    def _check_redis(self):
        """After every write: nothing stored goes back in time, and no coin is made or lost."""
        records, before = self.cluster.records(), self._stored
        self._stored = records
        if self._has_lost_data:
            return
        for entity, old in before.items():
            if old["kind"] == 0 or entity in records:
                for field in ("version", "applied", "session", "cursor"):
                    assert records[entity][field] >= old[field], f"a stored {field} fell"
        coins = _held_coins(records) + self._unread_coins(records)
        assert coins == self._all_coins, f"Redis holds {coins} coins"

    def _unread_coins(self, records):
        mail, layout = self.cluster.mail(), self.cluster.layout.mail
        unread = [
            stamp > records[to]["cursor"] for stamp, to in mail[["stamp", "receiver"]].tolist()
        ]
        # Gifts and payments begin with their coins, and no other stored message has a body.
        return int(layout.bodies_of(0, mail[np.array(unread, bool)]).sum())

    def _what_is_wrong(self):
        cluster, players = self.cluster, self._players
        if not all(player.playing and player.session.frame for player in players):
            return "a player cannot get back in"
        sessions = [player.session for player in players]
        if not self._has_lost_data and any(s.durable != s.submitted for s in sessions):
            return "an input never became durable"
        # With deltas, a player to whom nothing happens gets one message a second.
        longest = [200 if isinstance(s, WholeViewWalker) else 1200 for s in sessions]
        if np.greater([cluster.network.now - p.last_heard for p in players], longest).any():
            return "a player gets no frames"
        records = cluster.records()
        servers = [node.server for node in cluster.cells.values() if node.alive]
        held = [t.ids.tolist() for server in servers for t in server.tables if t.kind.saved]
        in_world = (entity for entity, record in records.items() if record["owner"])
        for entity in {*in_world, *itertools.chain(*held), *(s.avatar for s in sessions)}:
            if entity not in records or cluster.holders(entity) != [records[entity]["owner"]]:
                return "an entity is lost or doubled"
        if not all(self._sees_the_truth(session, records) for session in sessions):
            return "a view differs from a single server's"
        missing = self._all_coins - _held_coins(records)
        return f"{missing} coins are missing" if missing and not self._has_lost_data else None

    def _sees_the_truth(self, session, records):
        """Whether a player is shown the avatars in view, where they are stored."""
        game = self.cluster.game
        stored = {i: row["state"] for i, row in records.items() if row["owner"] and not row["kind"]}
        avatars = {i: state[["x", "y"]].item() for i, state in stored.items()}
        here = avatars.pop(session.avatar)
        near = {i: xy for i, xy in avatars.items() if math.dist(xy, here) <= game.world.view_radius}
        if isinstance(session, WholeViewWalker):
            return {i: (x, y) for i, x, y in whole_views.others(session.frame)} == near
        shown = {i: (e.x, e.y) for i, e in session.entities.items() if e.kind == "avatar"}
        return shown.keys() == near.keys() and all(
            math.dist(shown[avatar], xy) <= game.precision for avatar, xy in near.items()
        )


class TreasureSchedule(Schedule):
    """Players also drop, grab, pay and shoot at purses, some of which break the game for a time."""

    _all_coins = Schedule._all_coins + treasure.FIRST_COINS
    _sessions = (WalkerSession,)

    def __init__(self, connection, seed, **details):
        super().__init__(connection, seed, game=treasure.make_game(), **details)
        self._purses = [0]

    def run(self):
        happened, hits = super().run(), self.cluster.game.hits
        assert len(hits) == len(set(hits)), "a spark hit twice"
        if not self._has_lost_data:
            grabbed = [record["entity"] for record in self.cluster.outbox()]
            assert len(grabbed) == len(set(grabbed)), "a purse was grabbed twice"
            assert set(self._purses[1:]) - set(grabbed) <= self._stored.keys(), (
                "a record is missing"
            )
            assert self._stored.keys().isdisjoint(grabbed), "a grabbed purse is still there"
            happened["purses grabbed"] += len(grabbed)
        happened["hits by sparks"] += len(hits)
        return happened

    def _play(self):
        super()._play()
        rng, stored = self._rng, self._stored.items()
        self._purses += sorted(i for i, row in stored if row["kind"] and i not in self._purses)
        for player in self._players:
            if rng.random() < 0.3:
                action = rng.choice([treasure.DROP, treasure.GRAB, treasure.PAY, treasure.SHOOT])
                player.send(treasure.act(action, rng.choice(self._purses), rng.uniform(-5, 5)))
        if rng.random() < 0.05:
            self.cluster.game.poisoned.add(rng.choice(self._purses))

    def _what_is_wrong(self):
        self.cluster.game.poisoned.clear()
        for entity, record in self.cluster.records().items():
            if record["owner"] == SET_ASIDE:
                with suppress(StoreBusyError):
                    self.happened["purses released"] += self.cluster.operate(release_entity, entity)
        return super()._what_is_wrong()


def _held_coins(records):
    return sum(int(record["state"]["coins"]) for record in records.values())
