"""Starting a cluster's processes, restarting those that die, and stopping them in order."""

import logging
import signal
import threading
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from zonemesh.errors import InputError
from zonemesh.lifeline import Lifeline
from zonemesh.services.launcher.children import Child, signal_and_wait, stop_all
from zonemesh.services.runtime.settings import DRAINED_FILE_VARIABLE, UNSAVED_STATUS

log = logging.getLogger(__name__)

STOP_TIMEOUT = 5.0
_GIVE_UP_SECONDS = 2.0
_RESTART_INTERVAL = 3.0
"""Seconds between starts of one child, so that one that cannot run does not use up a core."""


class Supervisor:
    """Owns the children, whose logs go into the folder `logs`.

    `save_timeout` is the seconds that stopping cell servers may wait for Redis.
    """

    def __init__(self, logs: Path, save_timeout: float) -> None:
        self.children: dict[str, Child] = {}
        self.losses: list[str] = []
        """After a stop, the last line of each cell server that could not save."""
        self._logs, self._save_timeout = logs, save_timeout
        self._env: dict[str, str] = {}
        """The variables that every child gets."""
        self._stopping = threading.Event()
        self._restarter = threading.Thread(target=self._restart_dead_children, daemon=True)
        self._lifeline: Lifeline | None = None

    def __getitem__(self, name: str) -> Child:
        return self.children[name]

    def of_kind(self, kind: str) -> list[Child]:
        return [child for child in list(self.children.values()) if child.kind == kind]

    def is_drained(self, child: Child) -> bool:
        """Whether an operator has drained this cell server. The server itself notes it."""
        return self._drained_file(child.name).exists()

    def add(
        self,
        name: str,
        kind: str,
        command: list[str],
        ports: dict[str, int] | None = None,
        env: Mapping[str, str] | None = None,
        restart: bool = True,
    ) -> Child:
        """Any program as a child, which starts at once if the others run."""
        env = {**self._env, **(env or {}), DRAINED_FILE_VARIABLE: str(self._drained_file(name))}
        child = Child(name, kind, command, env, self._logs / f"{name}.log", 0, ports or {}, restart)
        if self._lifeline:
            self._start_first_time(child, self._lifeline)
        self.children[name] = child
        return child

    def start(self) -> None:
        self._lifeline = Lifeline()
        for child in self.children.values():
            self._start_first_time(child, self._lifeline)

    def stop(self) -> None:
        self._stopping.set()
        try:
            if self._restarter.is_alive():
                self._restarter.join()
            self.stop_children()
        finally:
            if self._lifeline:
                self._lifeline.cut()
                self._lifeline = None
            for child in self.children.values():
                child.kill()

    def stop_children(self) -> None:
        """Stops them in the order that loses nothing, even if all have had a signal already."""
        cells = [cell for cell in self.of_kind("cell") if cell.running]
        # With the balancers gone first, the stop of cell servers changes no plan.
        for kind in ("bots", "balancer", "gateway"):
            stop_all(self.of_kind(kind), STOP_TIMEOUT)
        try:
            save = partial(
                signal_and_wait, cells, signal.SIGINT, meanwhile=self._keep_redis_running
            )
            if not save(STOP_TIMEOUT):
                log.warning("cell servers are waiting for Redis to save; Ctrl-C gives that up")
                save(self._save_timeout - STOP_TIMEOUT)
        finally:
            stop_all(cells, _GIVE_UP_SECONDS, signal.SIGQUIT)
            unsaved = (cell for cell in cells if cell.wait() == UNSAVED_STATUS)
            self.losses = [f"{cell.name}: {cell.last_words()}" for cell in unsaved]
        stop_all(self.of_kind("redis"), STOP_TIMEOUT)

    def _start_first_time(self, child: Child, lifeline: Lifeline) -> None:
        self._drained_file(child.name).unlink(missing_ok=True)
        child.group = lifeline.group
        child.start()

    def _keep_redis_running(self) -> None:
        """Redis obeys a SIGTERM that is sent to all at once, but the cell servers still need it."""
        for redis in self.of_kind("redis"):
            redis.thaw()
            if not redis.running and time.monotonic() - redis.started > 1:
                redis.start()

    def _raise_if_any_failed(self) -> None:
        for child in list(self.children.values()):
            if child.restart and not child.running:
                raise InputError(f"{child.name} stopped: {child.last_words()}")

    def _restart_dead_children(self) -> None:
        while not self._stopping.wait(0.25):
            for child in list(self.children.values()):
                is_due = time.monotonic() - child.started > _RESTART_INTERVAL
                if child.running or not (child.restart and is_due):
                    continue
                if self.is_drained(child):
                    log.info("%s was drained and has stopped, so it stays out", child.name)
                    child.restart = False
                else:
                    log.warning("%s ended, and is started again; see %s", child.name, child.log)
                    child.start()

    def _drained_file(self, name: str) -> Path:
        return self._logs / f"{name}.drained"
