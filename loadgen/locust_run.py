"""What the users in one Locust process share: the cluster, their numbers, and the run's clock."""

import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

import gevent
from gevent.queue import Queue
from locust import events
from locust.env import Environment
from locust.runners import WorkerRunner

from zonemesh.errors import InputError
from zonemesh.loadgen.api import Api, Layout, Unavailable
from zonemesh.polling import poll

WAIT_FOR_CLUSTER = 60.0
GATEWAYS_FRESH_FOR = 5.0

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


def made_once(make: Callable[P, T]) -> Callable[P, T]:
    """Caches the last result. While one user makes it, the others wait."""
    lock = threading.Lock()
    cached: Callable[..., T] = functools.lru_cache(maxsize=1)(make)

    def made(*args: P.args, **kwargs: P.kwargs) -> T:
        with lock:
            return cached(*args, **kwargs)

    return made


class Cluster:
    """Waits for the cluster to be ready, as Locust is often started beside it."""

    def __init__(self, url: str, gateways: str) -> None:
        self._api, self._given = Api(url), gateways.replace(",", " ").split()
        self._layout = self._await_layout()
        self._asked_at = time.monotonic()
        self.setup = self._layout.setup

    def gateway(self, turn: int) -> str:
        if not self._given and time.monotonic() - self._asked_at > GATEWAYS_FRESH_FOR:
            self._asked_at = time.monotonic()
            gevent.spawn(self._refresh)
        gateways = self._given or self._layout.gateways
        return gateways[turn % len(gateways)]

    def _refresh(self) -> None:
        with suppress(InputError):  # players do not need the balancer
            self._layout = self._ready_layout()

    def _ready_layout(self) -> Layout:
        layout = self._api.layout()
        if not (layout.setup.capacities and layout.gateways):
            raise Unavailable(f"the cluster at {self._api.url} has no cell server or no gateway")
        return layout

    def _await_layout(self) -> Layout:
        problems: list[str] = []

        def attempt() -> Layout | None:
            try:
                return self._ready_layout()
            except Unavailable as error:
                if str(error) not in problems:
                    log.warning("Waiting: %s", error)
                problems.append(str(error))
                return None

        try:
            layout: Layout = poll(attempt, WAIT_FOR_CLUSTER, interval=0.5)
        except TimeoutError:
            raise Unavailable(problems[-1]) from None
        return layout


cluster_at = made_once(Cluster)


class UserNumbering:
    """The master numbers users from 0 and keeps the clock, so that workers play one crowd."""

    def __init__(self) -> None:
        self._answers: Queue[tuple[int, float]] = Queue()
        self._restart()
        events.init.add_listener(self._listen)
        events.test_start.add_listener(self._restart)

    def take_number(self, environment: Environment) -> tuple[int, float]:
        """A new user's number, and the time on this machine at which the run began."""
        assert environment.runner is not None
        environment.runner.send_message("ask_number")
        return self._answers.get()

    def elapsed(self) -> float:
        """On the master, the seconds since the first user asked for a number."""
        return 0.0 if self._began is None else time.monotonic() - self._began

    def _restart(self, **_: Any) -> None:
        self._numbers = itertools.count()
        self._began: float | None = None

    def _listen(self, runner: Any, **_: Any) -> None:
        def give(msg: Any, **_: Any) -> None:
            self._began = self._began or time.monotonic()
            runner.send_message("number", (next(self._numbers), self.elapsed()), msg.node_id)

        def take(msg: Any, **_: Any) -> None:
            number, elapsed = msg.data
            self._answers.put((number, time.monotonic() - elapsed))

        runner.register_message("number", take)
        if not isinstance(runner, WorkerRunner):
            runner.register_message("ask_number", give)


numbering = UserNumbering()


def stop_with_error(environment: Environment, error: InputError) -> None:
    """Say what is wrong once, and stop the run; with no web UI, Locust then exits with 2."""
    if environment.process_exit_code is None:
        log.error("%s", error)
        environment.process_exit_code = 2
        assert environment.runner is not None
        gevent.spawn(environment.runner.stop if environment.web_ui else environment.runner.quit)


@events.test_start.add_listener
def _forget_failure(environment: Environment, **_: Any) -> None:
    environment.process_exit_code = None


@events.init_command_line_parser.add_listener
def _add_options(parser: Any) -> None:
    parser.add_argument(
        "--gateway",
        env_var="ZONEMESH_GATEWAY",
        default="",
        help="Gateways' URLs, with commas between them. By default those that the cluster lists.",
    )
    parser.add_argument(
        "--login",
        env_var="ZONEMESH_LOGIN",
        default="",
        is_secret=True,
        help="What the game's login hook gets. {n} stands for the bot's number.",
    )
