"""One seeded schedule: players walk and give while faults strike; then all must come right."""

import math
from collections import Counter

from tests.services.simulation.cluster import Cluster
from tests.services.simulation.network import Weather
from tests.services.simulation.nodes import Client
from tests.whole_views import WholeViewWalker
from zonemesh.game import walkers_codec as codec
from zonemesh.services.protocol.player import Refusal

PLAYERS = 6
STORMY_TICKS = 25


class _Onlooker(WholeViewWalker):
    """Sends nothing more, and holds frames to no promise about inputs."""

    def due(self, now):
        return []

    def on_violation(self, complaint):
        pass


class Schedule:
    """`run` raises AssertionError or Violation if a guarantee breaks."""

    def __init__(self, connection, seed, **details):
        self.cluster = cluster = Cluster(connection, seed, grace=1.5, **details)
        self._rng = rng = cluster.network.rng
        self.happened = Counter()
        self._stored, self._emptied = {}, False
        self._may_empty = rng.random() < 0.1
        # Most start close to a border, so that they cross it soon.
        spawns = [(rng.choice([20, 40]) + rng.uniform(-3, 3), 5) for _ in range(PLAYERS)]
        self._players = cluster.join(*spawns)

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
            if Refusal.UNKNOWN_TOKEN in player.refusals and self._emptied:
                self._players.remove(player)
            elif not (player.wire and player.wire.node.alive) and self._rng.random() < chance:
                player.connect()

    def _strike(self):
        faults = [self._replan] * 4 + [self._stop_redis, self._kill_gateway, self._log_in_again]
        faults += [self._kill, self._freeze, self._fence, self._disconnect, self._freeze_gateway]
        fault = self._rng.choice(faults + [self._empty_redis] * 4 * self._may_empty)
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
            other = Client(self.cluster, (0, 0), player.session.token, session=_Onlooker)
            other.connect()
            self.cluster.network.after(self._rng.randint(1, 900), other.disconnect)

    def _stop_redis(self):
        self.cluster.store.up = False
        restart = setattr, self.cluster.store, "up", True
        self.cluster.network.after(self._rng.randint(100, 1200), *restart)

    def _empty_redis(self):
        """What only Redis knew is gone, so from now on players merely look on."""
        self._emptied, self._stored = True, {}
        for player in self._players:
            player.session.__class__ = _Onlooker
        self.cluster.empty_redis()

    def _check_redis(self):
        """After every write: nothing stored goes back in time, and no coin is made or lost."""
        records, before = self.cluster.records(), self._stored
        self._stored = records
        if self._emptied:
            return
        for avatar, old in before.items():
            for field in ("version", "applied", "session", "cursor"):
                assert records[avatar][field] >= old[field], f"a stored {field} fell"
        coins = self._coins(records)
        assert coins == PLAYERS * codec.STARTING_COINS, f"Redis holds {coins} coins"

    def _coins(self, records):
        mail = self.cluster.mail()[["stamp", "receiver"]].tolist()
        unread = sum(to in records and stamp > records[to]["cursor"] for stamp, to in mail)
        return unread + sum(int(record["state"]["coins"]) for record in records.values())

    def _what_is_wrong(self):
        cluster, players = self.cluster, self._players
        if not all(player.playing and player.session.frame for player in players):
            return "a player cannot get back in"
        sessions = [player.session for player in players]
        if not self._emptied and any(s.durable != s.submitted for s in sessions):
            return "an input never became durable"
        if any(s.frame.tick < cluster.network.now // 100 - 1 for s in sessions):
            return "a player gets no frames"
        records = cluster.records()
        for session in sessions:
            record, own = records.get(session.avatar), session.own
            if record is None or cluster.holders(session.avatar) != [record["owner"]]:
                return "an avatar is lost or doubled"
            places = {s.avatar: s.own[:2] for s in sessions if s is not session}
            radius = cluster.game.world.view_radius
            near = {(a, *xy) for a, xy in places.items() if math.dist(xy, own[:2]) <= radius}
            if set(codec.others(session.frame)) != near:
                return "a view differs from a single server's"
        missing = PLAYERS * codec.STARTING_COINS - sum(session.own.coins for session in sessions)
        return f"{missing} coins are missing" if missing and not self._emptied else None
