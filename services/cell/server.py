"""One incarnation of a cell server, with no sockets or clocks: messages in, messages out."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, Mask, Positions, StructArray
from zonemesh.balancer.model.load import Load
from zonemesh.game.contract import Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import take_rows
from zonemesh.services.cell.actions import Actions
from zonemesh.services.cell.borders import SoftBorders
from zonemesh.services.cell.calls import Calls
from zonemesh.services.cell.census import take_census
from zonemesh.services.cell.frames import Frames
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.leavers import Leavers
from zonemesh.services.cell.metering import Metering
from zonemesh.services.cell.ownership import Ownership, Unsaved
from zonemesh.services.cell.peers import Peers
from zonemesh.services.cell.routing import Router
from zonemesh.services.cell.rules import Rules
from zonemesh.services.cell.sessions import Sessions
from zonemesh.services.cell.table import ALL, Table
from zonemesh.services.cell.territory import Territory
from zonemesh.services.cell.unsaved import UnsavedEntities
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.load_reports import OwnerCounts
from zonemesh.services.protocol.mesh_rows import SESSION
from zonemesh.services.protocol.plans import FleetLoads, Plan
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, GhostBatch, PlayerBatch
from zonemesh.services.store.batches import Batch, Written
from zonemesh.services.store.schema import schema_text

_SWEEP_SECONDS = 1.0
"""For so long after a server has gone, every tick looks in Redis for the entities that it left."""


@dataclass(frozen=True)
class Limits:
    """The settings that bound a server's work for each player."""

    view: int
    """The most others in a frame."""
    grace: float
    """Seconds for which an avatar without its player stays in the world."""


@dataclass
class Output:
    """What a tick sends, by gateway and by incarnation."""

    frames: dict[int, list[FrameBatch]] = field(default_factory=dict)
    ghosts: dict[int, GhostBatch] = field(default_factory=dict)
    sizes: Counter[str] = field(default_factory=Counter)
    """The bytes for "gateways" and for "servers"."""


class CellServer:
    """Runs the game for the entities that this server owns."""

    def __init__(
        self,
        game: Game,
        limits: Limits,
        incarnation: int,
        plan: Plan,
        probation: bool = False,
        cpu_clock: Callable[[], float] | None = None,
    ) -> None:
        """With `probation`, it forks to try ticks out after a rescue; see probation.py.

        With a `cpu_clock`, which gives processor seconds, it measures what its entities cost.
        """
        self.incarnation, self.fenced = incarnation, False
        self.counts: Counter[str] = Counter()
        """How often the game failed, and what was set aside, for whoever reports and clears it."""
        me, counts, world, rulebook = incarnation, self.counts, game.world, Rulebook(game)
        self.layout = layout = Layout(type(game), world)
        self.tables = tables = [Table(kind) for kind in layout.kinds]
        self.table = tables[0]
        """The avatars."""
        saved, schema = [t for t in tables if t.kind.saved], schema_text(rulebook.catalog)
        self.ownership = Ownership(me, plan.generation, saved, layout, schema, self._keep_departed)
        self._borders = SoftBorders(world, me, layout.tick, limits.view)
        self._ghosts = ghosts = [Ghosts(table, layout) for table in tables]
        self._territory = Territory(world, game.speed_limit, me, layout.tick)
        self._peers = Peers(me, layout, tables, ghosts, self._territory)
        self._sessions = Sessions(self.table, layout, limits.grace)
        self._frames = Frames(rulebook, me, limits.view)
        self._unsaved = UnsavedEntities(me, tables, ghosts)
        self._router = router = Router(me, rulebook, layout, tables, ghosts)
        self._actions = actions = Actions(
            rulebook, layout, tables, self.ownership, self._unsaved, router, self._frames, counts
        )
        self._calls = calls = Calls(rulebook, tables, ghosts, actions.carry_out, counts)
        self.metering = Metering(rulebook, tables, calls, limits.view, cpu_clock)
        self.rules = Rules(
            rulebook, layout, tables, calls, actions, router, self.metering, probation
        )
        self._leavers = Leavers(
            me, world, layout, tables, ghosts, self._territory, self._borders, self.metering
        )
        self._ticks = self._sweep_ends = 0
        self._inputs: list[bytes] = []
        self.follow(plan)
        actions.create_characters()

    @property
    def idle(self) -> bool:
        """Whether it has no entities, and stands in for none."""
        departed = any(len(ghosts.departed) for ghosts in self._ghosts)
        return not (any(map(len, self.tables)) or departed or self.ownership.is_ending)

    @property
    def ghosts(self) -> EntityIds:
        """The ids of the ghosts that the last tick showed."""
        return np.concatenate([ghosts.current["seen"]["id"] for ghosts in self._ghosts])

    @property
    def settled(self) -> bool:
        """Whether Redis is known to hold all that it must."""
        return self.ownership.settled

    def unsaved(self) -> Unsaved:
        return self.ownership.unsaved()

    def flush(self) -> None:
        """In place of ticks, for a server that is stopping: has the next batch write everything."""
        self.ownership.flush()

    def follow(self, plan: Plan) -> None:
        before, peers = self._territory.owners, self._territory.peers
        self._territory.follow(plan, self._ticks)
        self._borders.follow(plan)
        self._unsaved.follow(self._territory.peers)
        if peers - self._territory.peers or not self._ticks:
            self._sweep_ends = self._ticks + self.layout.ticks(_SWEEP_SECONDS)
        self._leavers.on_plan(before != self._territory.owners, self._ticks)
        self._actions.plan, self.ownership.generation = plan, plan.generation
        self.ownership.poll()

    def on_fleet_loads(self, loads: FleetLoads) -> None:
        self._borders.on_fleet_loads(loads, self._ticks)

    def on_gateway_batch(self, gateway: int, batch: PlayerBatch) -> None:
        """Takes any message from a gateway. A malformed one is logged and dropped."""
        inputs, parts = batch.inputs, (batch.attached, batch.detached, batch.left)
        has_broken_session = any(len(part) % SESSION.itemsize for part in parts)
        if has_broken_session or len(inputs) % self.layout.input.itemsize:
            self._calls.report("a malformed message from gateway %d is dropped", None, gateway)
            return
        attached, detached, left = parts
        if inputs:
            self._inputs.append(inputs)
        if batch.events_heard:
            self._frames.acknowledge(gateway, batch.events_heard)
        if detached:
            self._sessions.detach(np.frombuffer(detached, SESSION))
        if left:
            self._sessions.detach(np.frombuffer(left, SESSION), goodbye=True)
        if attached:
            sessions = np.frombuffer(attached, SESSION)
            if not self._sessions.attach(gateway, sessions, self._ticks):
                self.ownership.poll()

    def on_peer_batch(self, batch: GhostBatch) -> dict[int, GhostBatch]:
        """Takes any message from a peer. Returns messages for peers; a batch may be due too."""
        try:
            parcel = self._peers.receive(batch, self._ticks)
        except ValueError as error:
            self._calls.report("a message from server %d is dropped: %s", None, batch.server, error)
            return {}
        if batch.wake:
            self.ownership.poll()
        if parcel is None or self.fenced:
            return {}
        for kind, records in parcel.handed_over.items():
            table = self.tables[kind]
            (self.ownership if table.kind.saved else self._unsaved).take_over(table, records)
        self._router.add(parcel.mail)
        return self._messages_for_peers()

    def next_batch(self) -> Batch | None:
        """What to write to Redis now. `on_store_reply` must follow each batch."""
        return None if self.fenced else self.ownership.next_batch()

    def on_store_reply(self, written: Written | None) -> dict[int, GhostBatch]:
        """Takes the answer to the last batch, or None if none came. Returns messages for peers."""
        if written and written.fenced:
            self.fenced = True
            for table in self.tables:
                table.remove(ALL)
            return {}
        reclaimed = self.ownership.reclaimed
        self._peers.hand_over(self.ownership.on_reply(written))
        if self.ownership.reclaimed != reclaimed:
            self._actions.create_characters()
        if written:
            self.rules.delivery.on_mailboxes(written.mail)
            for peer in sorted(self._territory.peers.intersection(written.to_wake)):
                self._peers.to(peer).wake = True
        self._sessions.attach_parked(self._ticks)
        return self._messages_for_peers()

    def tick(self, clock: int, gateways: Collection[int]) -> Output:
        """Runs one tick, at Unix time `clock` in ticks, with these gateways connected."""
        with self.metering.timing():
            return self._tick(clock, gateways)

    def load(self) -> Load:
        """The load of this server's entities of all kinds."""
        for ghosts in self._ghosts:
            ghosts.update(self._ticks)
        return self.metering.load(
            self._ticks, take_census(self.tables, self._ghosts, self.incarnation)
        )

    def owner_counts(self) -> OwnerCounts:
        """As of the last `load`."""
        handoffs = self.ownership.handoffs
        return OwnerCounts(self.metering.split_pairs, handoffs["forced"], handoffs["walked"])

    def positions(self) -> tuple[Int64Array, Positions, Int64Array]:
        """The id, position and kind of each entity that this server owns."""
        return (
            np.concatenate([table.ids for table in self.tables]).astype(np.int64),
            np.concatenate([table.positions() for table in self.tables]),
            np.repeat(np.arange(len(self.tables)), [len(table) for table in self.tables]),
        )

    def describe(self, entity: int) -> tuple[str, np.void] | None:
        """The name of an entity's kind and its state, if this server owns it."""
        for table in self.tables:
            if len(rows := np.flatnonzero(table.ids == entity)):
                return table.kind.name, table.read_states(rows)[0]
        return None

    def _tick(self, clock: int, gateways: Collection[int]) -> Output:
        self._ticks += 1
        tick, now = self._ticks, clock * self.layout.tick
        self.ownership.tick(tick, now)
        self._calls.begin_tick(now)
        if tick < self._sweep_ends:
            self.ownership.poll()
        inputs, self._inputs = b"".join(self._inputs), []
        for ghosts in self._ghosts:
            ghosts.update(tick)
        if self.idle and not (self._peers.sharing_with or self._frames.busy):
            return Output()

        watching = self._sessions.mark_driven(gateways)
        absent = self._sessions.count_absence(tick)
        logouts = self.rules.play(np.frombuffer(inputs, self.layout.input), absent)
        avatars = len(self.table)
        self._actions.end_tick(tick)
        if len(self.table) != avatars:
            watching = self._sessions.mark_driven(gateways)
        self._leavers.mark(tick, logouts)

        own = [table.as_ghosts() for table in self.tables]
        output = Output(self._build_frames(watching, own, clock))
        self._peers.share(own, tick)
        self._peers.hand_over(self._unsaved.hand_over(tick))
        output.ghosts = self._messages_for_peers()
        output.sizes["gateways"] = sum(batch.ByteSize() for [batch] in output.frames.values())
        output.sizes["servers"] = sum(batch.ByteSize() for batch in output.ghosts.values())
        return output

    def _build_frames(
        self, watching: dict[int, Mask], own: list[StructArray], clock: int
    ) -> dict[int, list[FrameBatch]]:
        seen = [ghosts.with_own(rows) for ghosts, rows in zip(self._ghosts, own, strict=True)]
        batches = self._frames.build(self.table, watching, seen, clock, self._ticks)
        for gateway in watching:
            if replaced := self._sessions.replaced.get(gateway):
                batches.setdefault(gateway, FrameBatch()).replaced = replaced
        self._sessions.replaced.clear()
        return {gateway: [batch] for gateway, batch in batches.items()}

    def _messages_for_peers(self) -> dict[int, GhostBatch]:
        for peer, mail in self._router.route(self._territory.peers, self._ticks):
            self._peers.to(peer).mail += mail.tobytes()
        return self._peers.take()

    def _keep_departed(self, table: Table, rows: Int64Array, owners: EntityIds | int) -> None:
        if len(rows):
            ghosts = take_rows(table.as_ghosts(), rows)
            ghosts["owner"] = owners
            self._ghosts[table.kind.index].keep_departed(ghosts, self._ticks)
