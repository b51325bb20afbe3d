"""The gateway's process: its logic joined to players, cell servers, Redis and the balancer."""

import asyncio
import logging
import resource
import secrets
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from zonemesh.errors import InputError
from zonemesh.game.contract import GUEST, Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.gateway.admission import AdmissionPolicy
from zonemesh.services.gateway.gateway import Gateway
from zonemesh.services.gateway.lead import Lead
from zonemesh.services.gateway.listener import MAX_UNJOINED
from zonemesh.services.gateway.login_hook import LoginHook, LoginRunner
from zonemesh.services.gateway.outgoing import Outgoing
from zonemesh.services.gateway.sockets import Sockets
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, PlayerBatch
from zonemesh.services.runtime.balancer_client import BalancerClient, fetch_world
from zonemesh.services.runtime.balancer_member import Member
from zonemesh.services.runtime.clock import sleep_until_tick, warming_up
from zonemesh.services.runtime.links import Links
from zonemesh.services.runtime.metrics import GatewayMetrics
from zonemesh.services.runtime.probes import serve_probes
from zonemesh.services.runtime.settings import Settings, address, listening_socket
from zonemesh.services.runtime.store_client import Store
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store.accounts import KicksAfter

log = logging.getLogger(__name__)

_KICK_SECONDS = 0.5
"""How often Redis is asked for kicks."""
_SPARE_FILES = MAX_UNJOINED + 1024
_DISCONNECTS = {
    "left": "left",
    Refusal.RESUME.name: "left",
    Refusal.UNKNOWN_TOKEN.name: "left",
    Refusal.REPLACED.name: "replaced",
    Refusal.TOO_SLOW.name: "too_slow",
    Refusal.SET_ASIDE.name: "set_aside",
    Refusal.KICKED.name: "kicked",
    Refusal.BANNED.name: "kicked",
    "redis_away": "redis_away",
}


@dataclass(frozen=True)
class GatewayOptions:
    """The options of `zonemesh gateway`."""

    id: str
    port: int
    metrics_port: int
    public_url: str
    max_players: int
    game: type[Game]
    policy: AdmissionPolicy
    jwt_hook: LoginHook | None


class GatewayProcess(Member):
    """One run of a gateway."""

    def __init__(self, settings: Settings, options: GatewayOptions) -> None:
        self._settings, self._options, self._metrics = settings, options, GatewayMetrics()
        self._store = Store(settings, self._metrics.redis_up)
        self._claims_due, self._ready = asyncio.Event(), False

    async def run(self) -> None:
        """Serve until SIGTERM or SIGINT."""
        stopping = asyncio.Event()
        for stop in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(stop, stopping.set)
        await run_until_one_ends(self._serve, stopping.wait)

    def follow(self, plan: Plan) -> None:
        self._gateway.plan, self._ready = plan, True
        self._links.follow(plan)
        for server in plan.servers:
            self._links.open(server.incarnation)

    def unreachable(self) -> Iterable[str]:
        return self._links.unreachable

    def redis_down(self) -> bool:
        return self._store.down

    async def _serve(self) -> None:
        settings, options, metrics = self._settings, self._options, self._metrics
        listening = listening_socket(settings.host, options.port)
        probes = await serve_probes(
            metrics.registry, settings.host, options.metrics_port, lambda: self._ready
        )
        game, layout = options.game(await fetch_world(settings)), Layout(options.game)
        await self._store.open_game(rulebook := Rulebook(game))
        limit = _players_that_fit(options.max_players)
        hook = _choose_login_hook(rulebook, options.jwt_hook)
        policy = replace(options.policy, needs_login=hook is not None)
        self._gateway = gateway = Gateway(game, limit, policy=policy)
        self._logins = hook and LoginRunner(hook, gateway, self._claims_due.set)
        on_welcome = metrics.join_seconds.observe
        self._sockets = Sockets(gateway, limit, self._on_join, on_welcome, policy.limits)
        with warming_up():
            # A spawn that fails is logged when a player asks for it.
            with suppress(Exception):
                wishes = np.array([(np.nan, np.nan), np.add(game.world.origin, game.world.size)])
                rulebook.spawn(wishes, [GUEST] * 2)
            self._sockets.warm_up()

        own_address = settings.advertised(listening.getsockname()[1])
        registration = pb.Registration(
            role=pb.ROLE_GATEWAY,
            id=options.id,
            layout=layout.parts,
            address=options.public_url or f"{'wss' if settings.tls else 'ws'}://{own_address}",
            metrics_address=address(settings.advertised_host, probes.sockets[0].getsockname()[1]),
        )
        client = BalancerClient(settings, game.world, registration, self)
        greeting = PlayerBatch(gateway=1 + secrets.randbelow(2**32 - 1), game=layout.sent)
        self._links = Links(settings, client.report_now, self._forward, greeting)
        metrics.player_limit.set(limit)
        metrics.players.set_function(lambda: len(gateway.players))
        metrics.balancer_up.set_function(lambda: client.connected)
        metrics.unreachable.set_function(lambda: len(self._links.unreachable))
        server = self._sockets.serve(
            listening, settings.tls.server_context() if settings.tls else None
        )
        log.info("gateway %s takes players at %s", options.id, registration.address)
        try:
            await run_until_one_ends(client.run, self._tick, self._claim, self._poll_kicks)
        finally:
            server.close()
            for player in list(gateway.players.values()):
                gateway.refuse(player, Refusal.RESUME, "this gateway is stopping")
            await self._links.close()
            await self._store.close()

    def _on_join(self) -> None:
        if self._logins:
            self._logins.start_logins()
        self._claims_due.set()

    def _forward(self, batch: FrameBatch) -> None:
        self._send(self._gateway.on_frame_batch(batch))

    def _send(self, frames: list[Outgoing]) -> None:
        if frames:
            self._metrics.sent_bytes["players"].inc(self._sockets.send(frames))

    async def _tick(self) -> None:
        period = 1 / self._gateway.tick_rate
        lead = Lead(period)
        while True:
            due = await sleep_until_tick(lead.seconds, period) * period - lead.seconds
            self._sockets.tick()
            frames = self._gateway.tick()
            self._links.send(self._gateway.batches())
            lead.update(time.time() - due, self._links.delay)
            self._send(frames)
            self._sockets.enforce_deadlines()
            self._claims_due.set()
            self._report()

    async def _poll_kicks(self) -> None:
        gateway = self._gateway
        while True:
            await asyncio.sleep(_KICK_SECONDS)
            if gateway.players and gateway.plan:
                call = KicksAfter(gateway.plan.generation, gateway.last_kick)
                gateway.kick(call.number, await self._store.send(call) or [])

    async def _claim(self) -> None:
        while await self._claims_due.wait():
            self._claims_due.clear()
            while claims := self._gateway.next_claims():
                self._gateway.on_store_reply(await self._store.send(claims))
                self._links.send(self._gateway.batches())

    def _report(self) -> None:
        metrics, counts = self._metrics, self._gateway.counts
        for event, count in counts.items():
            if event in ("inputs", "frames", "events"):
                getattr(metrics, event).inc(count)
            elif event in metrics.joins:
                metrics.joins[event].inc(count)
            else:
                metrics.disconnects[_DISCONNECTS.get(event, "bad_input")].inc(count)
        counts.clear()


def _choose_login_hook(rulebook: Rulebook, jwt_hook: LoginHook | None) -> LoginHook | None:
    if not rulebook.overrides(0, "login"):
        return jwt_hook
    if jwt_hook:
        raise InputError("the game has its own login(); drop it, or --jwt-key and --jwks-url")
    return rulebook.game.login


def _players_that_fit(wanted: int) -> int:
    """Raises the limit on open files as far as is needed and allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = wanted + _SPARE_FILES
    if hard != resource.RLIM_INFINITY and hard < files:
        files, wanted = hard, min(wanted, max(hard - _SPARE_FILES, hard // 2))
        log.warning("the limit of %d open files leaves room for %d players", hard, wanted)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    return wanted
