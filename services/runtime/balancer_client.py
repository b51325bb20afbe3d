"""A cell server's or gateway's connection to the leader, kept up through failovers."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, NoReturn

import grpc

from zonemesh.errors import InputError
from zonemesh.services.protocol.plans import FleetLoads, Plan, world_from_message, world_message
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.balancer_pb2_grpc import BalancerStub
from zonemesh.services.runtime import rpc
from zonemesh.services.runtime.balancer_member import (
    Member,
    entity_report,
    positions_report,
    status_report,
)
from zonemesh.services.runtime.settings import Settings
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.services.store import keys
from zonemesh.services.store.connection import STORE_ERRORS
from zonemesh.world.grid import World

log = logging.getLogger(__name__)

_STATUS_SECONDS = 0.5
_BETWEEN_TICKS = 0.06
"""Seconds after a tick by which its handoffs are over, so that each avatar is counted once."""
_RETRY_SECONDS = 0.1
_CONNECT_TIMEOUT = 1.0
_LONGEST_SILENCE = 5
"""Seconds of running with no notice. A balancer whose event loop hangs still answers pings."""
_LONGEST_STALL = 10.0
"""An event loop that stands still for longer is hung, not slow, and is left to be fenced."""
_FATAL = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.INVALID_ARGUMENT)


async def fetch_world(settings: Settings) -> World:
    """The world, from whichever balancer answers first. Waits for as long as it takes."""
    for attempt, target in enumerate(itertools.cycle(settings.balancers)):
        async with rpc.channel(settings, target, patient=True) as channel:
            try:
                message = await BalancerStub(channel).GetWorld(
                    pb.WorldRequest(), metadata=rpc.metadata(settings), timeout=3
                )
            except grpc.aio.AioRpcError as error:
                _raise_if_fatal(error, target)
                if attempt % 100 == 0:
                    log.info("waiting for the balancer at %s: %s", target, error.details())
            else:
                break
        await asyncio.sleep(0.25)
    return world_from_message(message)


class BalancerClient:
    """Registers a `member` with the leader, sends its reports, and passes on the plans."""

    def __init__(
        self, settings: Settings, world: World, registration: pb.Registration, member: Member
    ) -> None:
        self.incarnation = 0
        self.plan: Plan | None = None
        self._settings, self._world = settings, world_message(world)
        self._registration, self._member = registration, member
        self._leaving = self._positions_wanted = False
        self._entities_wanted: set[int] = set()
        self._epoch = 0
        self._last_refusal: str | None = None
        self._fenced_here = asyncio.Event()
        # Until its first welcome, a member that keeps data in Redis shows which Redis that is.
        self._redis = settings.connect_redis() if registration.layout else None
        self._leader: str | None = None
        self._redirected: str | None = None
        self._silent_seconds = 0
        self._due = asyncio.Event()
        self._last_sent = time.monotonic()

    @property
    def connected(self) -> bool:
        return self._leader is not None

    def leave(self) -> None:
        """Ask to be drained. A plan that shows it follows, or `on_drain_refused`."""
        self._leaving = True
        self.report_now()

    def register_afresh(self) -> None:
        """Give up this incarnation, as when Redis says that it is fenced, and ask for a new one."""
        self._drop_incarnation()
        self._fenced_here.set()

    def report_now(self) -> None:
        """Send a status without waiting for its turn, as when a peer has become unreachable."""
        self._due.set()

    async def run(self) -> NoReturn:
        """Runs until cancelled. Raises InputError if the secret, id, world or layout is refused."""
        ended = threading.Event()
        if self._registration.role == pb.ROLE_CELL_SERVER:
            threading.Thread(target=self._pulse_while_stalled, args=[ended], daemon=True).start()
        targets = itertools.cycle(self._settings.balancers)
        try:
            while True:
                if leader := await self._attend(next(targets)):
                    await self._attend(leader)
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            ended.set()
            if self._redis:
                await self._redis.aclose()

    async def _attend(self, target: str) -> str | None:
        """One stream, to its end. Gives the leader's address if this balancer is a standby."""
        if not await self._read_lease():
            return None
        async with rpc.channel(self._settings, target, patient=True) as channel:
            try:
                async with asyncio.timeout(_CONNECT_TIMEOUT):
                    await _wait_until_settled(channel)
            except TimeoutError:
                return None
            call = BalancerStub(channel).Attend(metadata=rpc.metadata(self._settings))
            self._redirected, self._silent_seconds = None, 0
            self._fenced_here.clear()
            try:
                await run_until_one_ends(
                    partial(self._send_reports, call),
                    partial(self._read_notices, call, target),
                    self._fenced_here.wait,
                )
            finally:
                self._leader = None
            return self._redirected

    async def _read_lease(self) -> bool:
        """Puts the lease into the registration, if it is needed. False if Redis is away."""
        if self._redis and not self._epoch:
            try:
                lease: Any = await self._redis.get(keys.LEASE)
            except STORE_ERRORS:
                return False
            self._registration.lease = lease or b""
        else:
            self._registration.ClearField("lease")
        return True

    async def _read_notices(self, call: Any, target: str) -> None:
        try:
            while (notice := await call.read()) is not grpc.aio.EOF:
                if self._fenced_here.is_set():
                    return
                self._silent_seconds = 0
                self._on_notice(notice, target)
        except grpc.aio.AioRpcError as error:
            _raise_if_fatal(error, target)
            if self._leader:
                log.warning("lost the balancer at %s: %s", target, error.details())
            elif error.code() == grpc.StatusCode.ALREADY_EXISTS:
                await self._on_refusal(target, error.details())

    async def _on_refusal(self, target: str, reason: str | None) -> None:
        lease = self._registration.lease
        if await self._read_lease() and self._registration.lease != lease:
            return  # The leader changed while this member was registering.
        if reason != self._last_refusal:
            log.warning("the balancer at %s refuses for now: %s", target, reason)
        self._last_refusal = reason
        await asyncio.sleep(1)

    def _on_notice(self, notice: pb.Notice, target: str) -> None:
        match notice.WhichOneof("kind"):
            case "welcome":
                if notice.welcome.world != self._world:
                    raise InputError("the balancer now has another world; start this process again")
                self.incarnation, self._leader = notice.welcome.incarnation, target
                log.info("attending the balancer at %s", target)
            case "plan":
                new, old = notice.plan, self.plan
                if not old or new.epoch > old.epoch or new.generation != old.generation:
                    self.plan, self._epoch = Plan.from_message(new), new.epoch
                    self._member.follow(self.plan)
            case "fleet_loads":
                self._member.on_fleet_loads(FleetLoads.from_message(notice.fleet_loads))
            case "leader":
                self._redirected = notice.leader
            case "positions_request":
                self._positions_wanted = True
                self.report_now()
            case "entity_request":
                self._entities_wanted.add(notice.entity_request.id)
                self.report_now()
            case "fenced":
                log.warning("fenced: %s", notice.fenced)
                self._drop_incarnation()
            case "drain_refused":
                self._leaving = False
                self._member.on_drain_refused(notice.drain_refused)

    def _drop_incarnation(self) -> None:
        self.incarnation, self.plan = 0, None
        self._member.on_fenced()

    async def _send_reports(self, call: Any) -> None:
        self._registration.incarnation = self.incarnation
        self._registration.epoch = self._epoch
        loop, second = asyncio.get_running_loop(), int(time.time())
        try:
            await call.write(pb.Report(registration=self._registration))
            while self._silent_seconds < _LONGEST_SILENCE:
                timer = loop.call_later(
                    _STATUS_SECONDS - time.time() % _STATUS_SECONDS + _BETWEEN_TICKS, self._due.set
                )
                await self._due.wait()
                timer.cancel()
                self._due.clear()
                self._last_sent = time.monotonic()
                before, second = second, int(time.time())
                self._silent_seconds += second != before
                for report in self._due_reports(with_load=second != before):
                    await call.write(report)
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            await asyncio.Event().wait()  # The stream is over. The reader learns why, and ends.

    def _due_reports(self, with_load: bool) -> Iterator[pb.Report]:
        """A status, and then the answers to the leader's requests."""
        member, epoch = self._member, self.plan.epoch if self.plan else 0
        yield status_report(member, epoch, leaving=self._leaving, with_load=with_load and epoch > 0)
        if self._positions_wanted:
            self._positions_wanted = False
            yield positions_report(member)
        while self._entities_wanted:
            yield entity_report(member, self._entities_wanted.pop())

    def _pulse_while_stalled(self, ended: threading.Event) -> None:
        """Runs in a thread, and keeps the server alive while a long tick holds up the loop."""
        while not ended.wait(_STATUS_SECONDS):
            stalled, leader = time.monotonic() - self._last_sent, self._leader
            if leader and 1.5 * _STATUS_SECONDS < stalled < _LONGEST_STALL:
                channel: Any = rpc.channel(self._settings, leader, grpc, patient=True)
                with channel:
                    request = pb.PulseRequest(incarnation=self.incarnation)
                    try:
                        BalancerStub(channel).Pulse(request, 2, rpc.metadata(self._settings))
                    except grpc.RpcError:
                        log.debug("a pulse did not reach the balancer at %s", leader)


async def _wait_until_settled(channel: grpc.aio.Channel) -> None:
    """A frozen balancer's port still accepts connections, so the caller limits this wait."""
    settled = grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.TRANSIENT_FAILURE
    while (state := channel.get_state(try_to_connect=True)) not in settled:
        await channel.wait_for_state_change(state)


def _raise_if_fatal(error: grpc.aio.AioRpcError, target: str) -> None:
    if error.code() in _FATAL:
        raise InputError(f"the balancer at {target} refused: {error.details()}") from None
