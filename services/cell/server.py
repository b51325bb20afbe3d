"""One incarnation of a cell server, with no sockets or clocks: messages in, messages out."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from zonemesh.arrays import FloatArray, Int64Array, Mask, StructArray
from zonemesh.balancer.model.load import Load, Meter
from zonemesh.game.contract import Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import concat_rows, copy_rows, positions_of, take_rows
from zonemesh.services.cell.frames import Frames
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.ownership import Ownership
from zonemesh.services.cell.rules import Rules
from zonemesh.services.cell.sessions import Sessions
from zonemesh.services.cell.table import Table
from zonemesh.services.cell.territory import Territory
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.player import TICK
from zonemesh.services.protocol.records import FIRST_PLAYER_ID, NO_OWNER
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, GhostBatch, PlayerBatch
from zonemesh.services.store.avatars import Batch, Written

_QUIET_TICKS = 2
"""Handoffs wait so long after a plan, for the new owners to be sent their ghosts."""
_SWEEP_TICKS = 10
"""For so long after a server has gone, every tick looks in Redis for the avatars that it left."""
_STRAY_TICKS = 4
"""An avatar overdue for so long has its server ask all others for the ghosts around it."""


@dataclass(frozen=True)
class Limits:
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
    """The bytes of rows for "gateways" and for "servers"."""


class CellServer:
    def __init__(self, game: Game, limits: Limits, incarnation: int, plan: Plan) -> None:
        self.incarnation, self.fenced = incarnation, False
        self._world, self._limits, layout = game.world, limits, Layout(type(game))
        self.table = table = Table(layout)
        self._ghosts = Ghosts(layout.ghost)
        self.ghosts = np.zeros(0, layout.ghost)
        """Those that the last tick showed."""
        self.ownership = Ownership(incarnation, plan.generation, table, layout, self._keep_departed)
        self._rules = Rules(game, layout, table, self._seen, self.ownership.post)
        self._sessions = Sessions(table)
        self._territory = Territory(game.world, game.speed_limit, incarnation)
        self._frames = Frames(Rulebook(game), incarnation, limits.view)
        self._meter = Meter(game.world, limits.view)
        self._ticks = self._planned_at = self._metered_at = self._sweep_ends = 0
        self._inputs: list[bytes] = []
        self._shared_with: Collection[int] = ()
        self.follow(plan)

    @property
    def idle(self) -> bool:
        """Whether it has no avatars, and stands in for none."""
        return not (len(self.table) or len(self._ghosts.departed))

    def follow(self, plan: Plan) -> None:
        before, peers = self._territory.owners, self._territory.peers
        self._territory.follow(plan, self._ticks)
        if peers - self._territory.peers or not self._ticks:
            self._sweep_ends = self._ticks + _SWEEP_TICKS
        if (reassigned := before != self._territory.owners).any():
            self._planned_at = self._ticks
            self.table.rows["forced"] |= reassigned[self.table.records["cell"]]
        self.table.rows["leaving"] = False
        self.ownership.generation = plan.generation
        self.ownership.poll()

    def on_gateway_batch(self, gateway: int, batch: PlayerBatch) -> None:
        if inputs := batch.inputs:
            self._inputs.append(inputs)
        if batch.detached:
            self._sessions.detach(batch.detached)
        if batch.left:
            self._sessions.detach(batch.left, alone=int(self._limits.grace / TICK) + 1)
        if batch.attached and not self._sessions.attach(gateway, batch.attached, self._ticks):
            self.ownership.poll()

    def on_peer_batch(self, batch: GhostBatch) -> None:
        if batch.handed_over:
            if not self.fenced:
                self.ownership.take_over(np.frombuffer(batch.handed_over, self.table.records.dtype))
            return
        self._ghosts.hear(batch.server, batch.sequence, batch.ghosts, self._ticks)
        if batch.wanted_cells:
            self._territory.asked(batch.server, batch.wanted_cells, self._ticks)

    def next_batch(self) -> Batch | None:
        """What to write to Redis now. `on_store_reply` must follow each batch."""
        return None if self.fenced else self.ownership.next_batch()

    def on_store_reply(self, written: Written | None) -> dict[int, GhostBatch]:
        """Take in the answer to the last batch; None if none came. Gives messages for peers."""
        if written and written.fenced:
            self.fenced = True
            self.table.remove(slice(None))
            return {}
        handed = self.ownership.answered(written)
        if written and len(written.mail):
            self._rules.receive(written.mail)
        self._sessions.attach_parked(self._ticks)
        return {to: GhostBatch(handed_over=records.tobytes()) for to, records in handed.items()}

    def tick(self, clock: int, gateways: Collection[int]) -> Output:
        """One tick, at Unix time `clock` in ticks, with these gateways connected."""
        self._ticks += 1
        self.ownership.tick(self._ticks)
        if self._ticks < self._sweep_ends:
            self.ownership.poll()
        inputs, self._inputs = b"".join(self._inputs), []
        self.ghosts = self._ghosts.current(self.table, self._ticks)
        if self.idle and not self._shared_with:
            return Output()

        watching = {gateway: self._sessions.watching(gateway) for gateway in gateways}
        driven = np.zeros(len(self.table), bool)
        for watched in watching.values():
            driven |= watched
        if inputs and len(self.table):
            self._rules.apply(inputs)
        self._rules.step(driven)
        self._mark_leavers(driven)
        output, own = Output(), self.table.as_ghosts()
        self._add_frames(output, watching, own, clock)
        self._add_ghosts(output, own)
        return output

    def load(self) -> Load:
        self.ghosts = self._ghosts.current(self.table, self._ticks)
        seen = self._seen()
        # Avatars move by the tick, however long ticks take. No two loads may share a time.
        self._metered_at = max(self._ticks, self._metered_at + 1)
        return self._meter.load(
            self._metered_at * TICK, seen["id"], positions_of(seen), len(self.table)
        )

    def positions(self) -> tuple[Int64Array, FloatArray]:
        return self.table.ids.astype(np.int64), positions_of(self.table.states)

    def _seen(self, own: StructArray | None = None) -> StructArray:
        own = self.table.as_ghosts() if own is None else own
        return copy_rows(concat_rows([own, self.ghosts])["seen"])

    def _keep_departed(self, ghosts: StructArray) -> None:
        self._ghosts.keep_departed(ghosts, self._ticks)

    def _mark_leavers(self, driven: Mask) -> None:
        """Marks who should go to another server, or out of the world, with the next batch."""
        table, rows, xy = self.table, self.table.rows, positions_of(self.table.states)
        table.records["cell"] = cells = self._world.cell_of(xy)
        abroad = self._territory.abroad(xy, cells)
        overdue, forced = rows["overdue"][abroad] + 1, rows["forced"][abroad]
        rows["overdue"] = rows["forced"] = rows["leaving"] = 0
        rows["overdue"][abroad], rows["forced"][abroad] = overdue, forced
        if len(abroad) and self._ticks - self._planned_at > _QUIET_TICKS:
            rows["target"][abroad] = targets = self._territory.owners[cells[abroad]]
            rows["leaving"][abroad] = targets != NO_OWNER
        rows["alone"] = alone = (rows["alone"] + 1) * (~driven & (table.ids >= FIRST_PLAYER_ID))
        # A session that is not yet in Redis has no frames, and is no reason to leave.
        gone = (alone * TICK > self._limits.grace) & ~rows["unsettled"]
        rows["target"][gone], rows["leaving"][gone] = NO_OWNER, True

    def _add_frames(
        self, output: Output, watching: dict[int, Mask], own: StructArray, clock: int
    ) -> None:
        batches = self._frames.build(self.table, watching, [self._seen(own)], clock, self._ticks)
        for gateway in watching:
            if replaced := self._sessions.replaced.get(gateway):
                batches.setdefault(gateway, FrameBatch()).replaced = replaced
        for gateway, batch in batches.items():
            output.frames[gateway] = [batch]
            output.sizes["gateways"] += batch.ByteSize()
        self._sessions.replaced.clear()

    def _add_ghosts(self, output: Output, own: StructArray) -> None:
        shared = concat_rows([own, self._ghosts.departed]) if len(self._ghosts.departed) else own
        watchers = self._territory.watchers(positions_of(shared["seen"]), self._ticks)
        strays = self.table.records["cell"][self.table.rows["overdue"] > _STRAY_TICKS]
        wanted = np.unique(strays).tolist() if len(strays) else []
        # One that needs none any more is told so once.
        for server in sorted(self._territory.peers if wanted else {*watchers, *self._shared_with}):
            ghosts = take_rows(shared, watchers[server]).tobytes() if server in watchers else b""
            output.ghosts[server] = GhostBatch(
                server=self.incarnation, sequence=self._ticks, ghosts=ghosts, wanted_cells=wanted
            )
            output.sizes["servers"] += len(ghosts)
        self._shared_with = watchers.keys()
