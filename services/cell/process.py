"""The cell server's process: its logic joined to gateways, peers, Redis and the balancer."""

import asyncio
import logging
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.balancer.model.load import Load
from zonemesh.game.contract import Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.cell.processor import ProcessorShare
from zonemesh.services.cell.reporting import Reporter
from zonemesh.services.cell.server import CellServer, Limits
from zonemesh.services.cell.shutdown import Shutdown
from zonemesh.services.cell.streams import Streams
from zonemesh.services.cell.warm_up import warm_up
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.load_reports import MeasuredLoad, OwnerCounts
from zonemesh.services.protocol.plans import FleetLoads, Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import GhostBatch, PlayerBatch
from zonemesh.services.runtime.balancer_client import BalancerClient, fetch_world
from zonemesh.services.runtime.balancer_member import Member
from zonemesh.services.runtime.clock import ticks, warming_up
from zonemesh.services.runtime.links import Links
from zonemesh.services.runtime.metrics import CellMetrics
from zonemesh.services.runtime.probes import serve_probes
from zonemesh.services.runtime.settings import DEFAULT_CAPACITY, UNSAVED_STATUS, Settings, address
from zonemesh.services.runtime.store_client import Store
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.runtime.watchdog import Watchdog

log = logging.getLogger(__name__)

_UNUSED_LINK_SECONDS = 30
_LEAST_ROOM = 0.1
"""The share of its time that a server offers, however high its fixed cost seems."""
_HUNG_SECONDS = 15
"""Above the 10 s after which the leader fences a server whose tick has not ended."""


@dataclass(frozen=True)
class CellOptions:
    """The settings of `zonemesh cell`."""

    id: str
    capacity: float | None
    """None has the server measure its load and capacity."""
    port: int
    metrics_port: int
    limits: Limits
    game: type[Game]


class CellProcess(Member):
    """Runs one `CellServer` after another: each incarnation gets a new one."""

    def __init__(self, settings: Settings, options: CellOptions) -> None:
        self._settings, self._options, self._metrics = settings, options, CellMetrics(options.id)
        self._store = Store(settings, self._metrics.redis_up)
        self._layout = Layout(options.game)
        self._streams = Streams(self._layout.sent, self._on_gateway_batch, self._on_peer_batch)
        self._server: CellServer | None = None
        self._batch_due = asyncio.Event()
        self._shutdown, self._period = Shutdown(self), self._layout.tick
        self._processor = ProcessorShare() if options.capacity is None else None
        self._reporter = Reporter(self._metrics, lambda: self._server)
        self._tick_seconds: list[float] = []
        self._playing, self._is_draining = True, False

    async def run(self) -> None:
        """Serves until a signal. Exits with UNSAVED_STATUS if Redis then lacks any changes."""
        self._shutdown.handle_signals()
        try:
            async with self._streams.serving(self._settings, self._options.port) as port:
                await run_until_one_ends(partial(self._serve, port), self._shutdown.run)
        finally:
            await self._store.close()
        if lost := self._shutdown.lost:
            print(f"Error: stopped without saving, and lost {lost}", file=sys.stderr)
            sys.exit(UNSAVED_STATUS)

    def follow(self, plan: Plan) -> None:
        incarnation = self._client.incarnation
        if self._server and self._server.incarnation == incarnation:
            self._server.follow(plan)
        else:
            self._server = CellServer(
                self._game,
                self._options.limits,
                incarnation,
                plan,
                probation=True,
                cpu_clock=time.thread_time if self._processor else None,
            )
        self._links.follow(plan)
        states = {member.incarnation: member.state for member in plan.servers}
        self._is_draining = states.get(incarnation) == pb.SERVER_STATE_DRAINING
        self._shutdown.note_state(self._is_draining)
        self._batch_due.set()

    def on_fenced(self) -> None:
        self._shutdown.note_loss()
        self._server = None
        self._metrics.fenced.inc()

    def on_drain_refused(self, reason: str) -> None:
        log.warning("stopping without a drain: %s", reason)
        self._shutdown.skip_drain()

    def load(self) -> tuple[Load, float] | None:
        seconds, self._tick_seconds = self._tick_seconds, []
        busy = sum(seconds) / len(seconds) / self._period if seconds else 0.0
        return (self._server.load(), busy) if self._server else None

    def owner_counts(self) -> OwnerCounts | None:
        return self._server.owner_counts() if self._server else None

    def measured_load(self) -> MeasuredLoad | None:
        if not (self._processor and self._server and (costs := self._server.metering.costs)):
            return None
        usable = self._processor.usable_milliseconds()
        return MeasuredLoad(costs.by_cell, max(usable - costs.fixed, _LEAST_ROOM * usable))

    def on_fleet_loads(self, loads: FleetLoads) -> None:
        if self._server:
            self._server.on_fleet_loads(loads)

    def positions(self) -> tuple[NDArray[Any], ...]:
        return self._server.positions() if self._server else super().positions()

    def describe(self, entity: int) -> tuple[str, np.void] | None:
        return self._server.describe(entity) if self._server else None

    def unreachable(self) -> Iterable[str]:
        return self._links.unreachable

    def reclaimed_generation(self) -> str | None:
        return self._server.ownership.reclaimed if self._server else None

    def redis_down(self) -> bool:
        return self._store.down

    def begin_drain(self) -> None:
        if self._server:
            self._client.leave()

    def is_drained(self) -> bool:
        return not self._server or (self._is_draining and self._server.idle)

    def save(self) -> bool:
        self._playing = False
        if not (server := self._server):
            return True
        server.flush()
        self._batch_due.set()
        return server.fenced or server.settled

    def describe_unsaved(self) -> str | None:
        if not (self._server and any(unsaved := self._server.unsaved())):
            return None
        entities, inputs, messages = unsaved
        return f"{inputs} inputs, {messages} messages and the changes to {entities} entities"

    async def _serve(self, port: int) -> None:
        settings, options, metrics = self._settings, self._options, self._metrics
        probes = await serve_probes(
            metrics.registry, settings.host, options.metrics_port, lambda: bool(self._server)
        )
        self._game = game = options.game(await fetch_world(settings))
        await self._store.open_game(Rulebook(game))
        with warming_up():
            warm_up(game, options.limits)
        registration = pb.Registration(
            id=options.id,
            address=settings.advertised(port),
            metrics_address=address(settings.advertised_host, probes.sockets[0].getsockname()[1]),
            capacity=options.capacity or DEFAULT_CAPACITY,
            soft_borders=True,
            layout=self._layout.parts,
            kinds=[kind.name for kind in self._layout.kinds],
        )
        self._client = client = BalancerClient(settings, game.world, registration, self)
        self._links = links = Links(settings, client.report_now)
        metrics.balancer_up.set_function(lambda: client.connected)
        metrics.unreachable.set_function(lambda: len(links.unreachable))
        try:
            await run_until_one_ends(client.run, self._keep_ticking, self._write)
        finally:
            await links.close()

    def _on_gateway_batch(self, gateway: int, batch: PlayerBatch) -> None:
        if self._server:
            self._server.on_gateway_batch(gateway, batch)
            if batch.attached:
                self._batch_due.set()

    def _on_peer_batch(self, batch: GhostBatch) -> None:
        if self._server:
            self._links.send(self._server.on_peer_batch(batch))
            if batch.wake or batch.handed_over:
                self._batch_due.set()

    async def _keep_ticking(self) -> None:
        with Watchdog(_HUNG_SECONDS) as watchdog:
            async for clock in ticks(period=self._period):
                watchdog.reset()
                if self._server and self._playing:
                    self._tick(self._server, clock)

    def _tick(self, server: CellServer, clock: int) -> None:
        gateways = self._streams.gateways
        began, used = time.perf_counter(), time.thread_time()
        output = server.tick(clock, gateways.keys())
        for gateway, frames in output.frames.items():
            gateways[gateway].put(*frames)
        self._links.send(output.ghosts)
        if clock % round(_UNUSED_LINK_SECONDS / self._period) == 0:
            self._links.close_unused()
        self._batch_due.set()
        seconds = time.perf_counter() - began
        if self._processor:
            self._processor.add_tick(time.thread_time() - used, seconds)
        self._reporter.count_tick(server, output, seconds)
        # Trials after a rescue are brief. As overload, they would cost the server its cells.
        if not server.rules.probation.is_vetting:
            self._tick_seconds = [*self._tick_seconds[-50:], seconds]

    async def _write(self) -> None:
        while await self._batch_due.wait():
            self._batch_due.clear()
            while (server := self._server) and (batch := server.next_batch()):
                written = await self._store.send(batch)
                if written and written.fenced:
                    self._shutdown.note_loss()
                self._links.send(server.on_store_reply(written))
                if server.fenced and server is self._server:
                    self._client.register_afresh()
                self._reporter.count_handoffs(server)
