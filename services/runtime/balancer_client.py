"""A cell server's or gateway's tie to the leader, kept up through failovers."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Iterable
from functools import partial
from typing import Any, NoReturn

import grpc
import numpy as np

from zonemesh.arrays import FloatArray, Int64Array
from zonemesh.balancer.model.load import Load
from zonemesh.errors import InputError
from zonemesh.services.protocol.load_reports import load_message
from zonemesh.services.protocol.plans import Plan, world_message, world_of
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.balancer_pb2_grpc import BalancerStub
from zonemesh.services.runtime import rpc
from zonemesh.services.runtime.settings import Settings
from zonemesh.services.runtime.tasks import run_until_one_ends
from zonemesh.world.grid import World

log = logging.getLogger(__name__)

_BEAT = 0.5
_BETWEEN_TICKS = 0.06
"""Seconds after a tick by which its handoffs are over, so that each avatar is counted once."""
_RETRY = 0.1
_CONNECT_TIMEOUT = 1.0
_LONGEST_QUIET = 5
"""Seconds awake with no notice. A balancer whose event loop hangs still answers pings."""
_LONGEST_STALL = 10.0
"""An event loop that stands still for longer is hung, not slow, and is left to be fenced."""
_FATAL = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.INVALID_ARGUMENT)


class Member:
    """What the client asks of its process, on the event loop. A gateway needs only `follow`."""

    def follow(self, plan: Plan) -> None:
        """A plan with a higher epoch or another generation. The client's incarnation is set."""

    def fenced(self) -> None:
        """Drop every avatar. The next plan comes under a new incarnation."""

    def drain_refused(self, reason: str) -> None:
        """No server could take this one's cells."""

    def load(self) -> tuple[Load, float] | None:
        """Asked once a second: the own avatars' load, and a tick's time ÷ its interval."""
        return None

    def positions(self) -> tuple[Int64Array, FloatArray]:
        """The own avatars' ids, and where they are."""
        return np.empty(0, np.int64), np.empty((0, 2))

    def unreachable(self) -> Iterable[str]:
        """The ids of the cell servers to which a connection is wanted and has failed."""
        return ()

    def reclaimed(self) -> str | None:
        """The generation of Redis's data that holds all own avatars, or None if none are held."""
        return None

    def redis_down(self) -> bool:
        """Whether the last call to Redis failed."""
        return False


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
    return world_of(message)


class BalancerClient:
    def __init__(
        self, settings: Settings, world: World, registration: pb.Registration, member: Member
    ) -> None:
        self.incarnation = 0
        self.plan: Plan | None = None
        self._settings, self._world = settings, world_message(world)
        self._registration, self._member = registration, member
        self._leaving = self._positions_wanted = False
        self._leader: str | None = None
        self._redirected: str | None = None
        self._quiet_seconds = 0
        self._due = asyncio.Event()
        self._last_sent = time.monotonic()

    @property
    def connected(self) -> bool:
        return self._leader is not None

    def leave(self) -> None:
        """Ask to be drained. A plan that shows it follows, or `drain_refused`."""
        self._leaving = True
        self.report_now()

    def report_now(self) -> None:
        """Send a status without waiting for its turn, as when a peer has become unreachable."""
        self._due.set()

    async def run(self) -> NoReturn:
        """Attend until cancelled. Raises InputError if the secret, id or world is refused."""
        ended = threading.Event()
        if self._registration.role == pb.ROLE_CELL_SERVER:
            threading.Thread(target=self._pulse_while_stalled, args=[ended], daemon=True).start()
        targets = itertools.cycle(self._settings.balancers)
        try:
            while True:
                if leader := await self._attend(next(targets)):
                    await self._attend(leader)
                await asyncio.sleep(_RETRY)
        finally:
            ended.set()

    async def _attend(self, target: str) -> str | None:
        """One stream, to its end. Gives the leader's address if this balancer is a standby."""
        async with rpc.channel(self._settings, target, patient=True) as channel:
            try:
                async with asyncio.timeout(_CONNECT_TIMEOUT):
                    await _connected_or_failed(channel)
            except TimeoutError:
                return None
            call = BalancerStub(channel).Attend(metadata=rpc.metadata(self._settings))
            self._redirected, self._quiet_seconds = None, 0
            try:
                await run_until_one_ends(
                    partial(self._speak, call), partial(self._listen, call, target)
                )
            finally:
                self._leader = None
            return self._redirected

    async def _listen(self, call: Any, target: str) -> None:
        try:
            while (notice := await call.read()) is not grpc.aio.EOF:
                self._quiet_seconds = 0
                self._take(notice, target)
        except grpc.aio.AioRpcError as error:
            _raise_if_fatal(error, target)
            if self._leader or error.code() == grpc.StatusCode.ALREADY_EXISTS:
                log.warning("not attending the balancer at %s: %s", target, error.details())
            if error.code() == grpc.StatusCode.ALREADY_EXISTS:
                await asyncio.sleep(1)

    def _take(self, notice: pb.Notice, target: str) -> None:
        match notice.WhichOneof("kind"):
            case "welcome":
                if notice.welcome.world != self._world:
                    raise InputError("the balancer now has another world; start this process again")
                self.incarnation, self._leader = notice.welcome.incarnation, target
                log.info("attending the balancer at %s", target)
            case "plan":
                new, old = notice.plan, self.plan
                if not old or new.epoch > old.epoch or new.generation != old.generation:
                    self.plan = Plan.of(new)
                    self._member.follow(self.plan)
            case "leader":
                self._redirected = notice.leader
            case "positions_request":
                self._positions_wanted = True
                self.report_now()
            case "fenced":
                log.warning("fenced: %s", notice.fenced)
                self.incarnation, self.plan = 0, None
                self._member.fenced()
            case "drain_refused":
                self._leaving = False
                self._member.drain_refused(notice.drain_refused)

    async def _speak(self, call: Any) -> None:
        self._registration.incarnation = self.incarnation
        self._registration.epoch = self.plan.epoch if self.plan else 0
        loop, second = asyncio.get_running_loop(), int(time.time())
        try:
            await call.write(pb.Report(registration=self._registration))
            while self._quiet_seconds < _LONGEST_QUIET:
                timer = loop.call_later(_BEAT - time.time() % _BEAT + _BETWEEN_TICKS, self._due.set)
                await self._due.wait()
                timer.cancel()
                self._due.clear()
                self._last_sent = time.monotonic()
                before, second = second, int(time.time())
                self._quiet_seconds += second != before
                await call.write(pb.Report(status=self._status(with_load=second != before)))
                if self._positions_wanted:
                    self._positions_wanted = False
                    ids, xy = self._member.positions()
                    positions = pb.Positions(ids=ids.tolist(), xy=xy.ravel().tolist())
                    await call.write(pb.Report(positions=positions))
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            await asyncio.Event().wait()  # The stream is over; the listener learns why, and ends.

    def _status(self, with_load: bool) -> pb.Status:
        measured = self._member.load() if with_load and self.plan else None
        return pb.Status(
            epoch=self.plan.epoch if self.plan else 0,
            load=measured and load_message(*measured),
            leaving=self._leaving,
            unreachable=self._member.unreachable(),
            generation=self._member.reclaimed(),
            redis_down=self._member.redis_down(),
        )

    def _pulse_while_stalled(self, ended: threading.Event) -> None:
        """In a thread of its own, speaks for an event loop that a long tick holds up."""
        while not ended.wait(_BEAT):
            stalled, leader = time.monotonic() - self._last_sent, self._leader
            if leader and 1.5 * _BEAT < stalled < _LONGEST_STALL:
                channel: Any = rpc.channel(self._settings, leader, grpc, patient=True)
                with channel:
                    request = pb.PulseRequest(incarnation=self.incarnation)
                    try:
                        BalancerStub(channel).Pulse(request, 2, rpc.metadata(self._settings))
                    except grpc.RpcError:
                        log.debug("a pulse did not reach the balancer at %s", leader)


async def _connected_or_failed(channel: grpc.aio.Channel) -> None:
    """A frozen balancer's port still accepts connections, so the caller limits this wait."""
    settled = grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.TRANSIENT_FAILURE
    while (state := channel.get_state(try_to_connect=True)) not in settled:
        await channel.wait_for_state_change(state)


def _raise_if_fatal(error: grpc.aio.AioRpcError, target: str) -> None:
    if error.code() in _FATAL:
        raise InputError(f"the balancer at {target} refused: {error.details()}") from None
