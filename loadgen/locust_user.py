"""A Locust user that plays an avatar, and reports what a player would feel."""

import time

import gevent
from locust import User
from locust.exception import StopUser

from zonemesh.client import ProtocolError, Refusal
from zonemesh.client.session import Point
from zonemesh.errors import InputError
from zonemesh.game import walkers_codec as codec
from zonemesh.loadgen.api import local_url
from zonemesh.loadgen.lazy_socket import Dropped, LazySocket
from zonemesh.loadgen.locust_run import Cluster, cluster_at, numbering, stop_with_error
from zonemesh.loadgen.session import CheckedSession, Violation
from zonemesh.loadgen.walker import WalkerSession

TIMEOUT = 30.0
"""Seconds of silence after which a connection counts as dropped."""
RETRY_SECONDS = 1.0
_FAILURES = Dropped, Violation, ProtocolError


class PlayerUser(User):
    """Locust gets `join` and `input` timings, and a failure for each drop or broken guarantee."""

    abstract = True
    host = local_url()
    number: int
    session_type: type[CheckedSession] = WalkerSession
    _socket: LazySocket | None = None

    def prepare(self, cluster: Cluster) -> None:
        """For subclasses: load what all users share, before the run's clock starts."""

    def on_start(self) -> None:
        try:
            self._cluster = cluster_at(self.host, self.environment.parsed_options.gateway)
            self.prepare(self._cluster)
        except InputError as error:
            stop_with_error(self.environment, error)
            raise StopUser from error
        self.number, self._began = numbering.take_number(self.environment)
        self._attempts = 0
        self._login = self.environment.parsed_options.login.replace(
            "{n}", str(self.number)
        ).encode()

    def on_stop(self) -> None:
        self.leave()

    @property
    def now(self) -> float:
        """Seconds into the run."""
        return time.monotonic() - self._began

    @property
    def position(self) -> Point:
        """As of the last frame that was read."""
        assert self.session.me is not None
        return self.session.me.x, self.session.me.y

    def join(self, spawn: Point) -> None:
        """Join as a new avatar."""
        self._spawn, self.session = spawn, self.session_type(spawn)
        self._connect()

    def leave(self) -> None:
        self._hang_up(leaving=True)

    def read_frames(self) -> None:
        """Read the frames that have come since the bot last woke."""
        try:
            self._read(wait=False)
        except _FAILURES as error:
            self._recover("connection", error)

    def walk_to(self, target: Point, speed: float) -> None:
        """Sends the built-in game's input, and waits for the frame that confirms it."""
        self.send(codec.walk_to(*target, speed))

    def send(self, body: bytes) -> None:
        """Sends an input, and waits for the frame that confirms it."""
        began, session = time.perf_counter(), self.session
        number = session.submit(body)
        try:
            self._flush()
            while not session.frame or session.frame.applied < number:
                self._read()
                if time.perf_counter() - began > TIMEOUT:
                    raise Dropped(f"no frame confirmed it in {TIMEOUT:g} s")
        except _FAILURES as error:
            self._recover("input", error)
        else:
            self._report("input", began)

    def _connect(self) -> None:
        while True:
            began, seen = time.perf_counter(), self.session.frame
            gateway = self._cluster.gateway(self.number + self._attempts)
            self._attempts += 1
            try:
                self._socket = LazySocket(gateway, TIMEOUT)
                self._socket.send(self.session.join(b"" if self.session.token else self._login))
                while self.session.frame is seen:
                    self._read()
            except _FAILURES as error:
                self._fail("join", error)
                gevent.sleep(RETRY_SECONDS)
            except InputError as error:
                stop_with_error(self.environment, error)
                raise StopUser from error
            else:
                return self._report("join", began)

    def _read(self, wait: bool = True) -> None:
        assert self._socket is not None
        for message in self._socket.receive(wait):
            self.session.receive(message)
        self._flush()

    def _flush(self) -> None:
        assert self._socket is not None
        for message in self.session.due(time.monotonic()):
            self._socket.send(message)

    def _recover(self, name: str, error: Exception) -> None:
        self._fail(name, error)
        self._connect()

    def _fail(self, name: str, error: Exception) -> None:
        self._report(name, None, error)
        lost = isinstance(error, Violation) or (
            isinstance(error, Dropped) and error.code in (Refusal.UNKNOWN_TOKEN, Refusal.LOGIN)
        )
        self._hang_up(leaving=lost)
        if lost:
            self.session = self.session_type(self._spawn)

    def _hang_up(self, leaving: bool) -> None:
        socket, self._socket = self._socket, None
        if socket:
            socket.close(leaving)

    def _report(self, name: str, began: float | None, error: Exception | None = None) -> None:
        self.environment.events.request.fire(
            request_type="WS",
            name=name,
            response_time=None if began is None else (time.perf_counter() - began) * 1000,
            response_length=0,
            exception=error,
        )
