"""Starting and stopping a local cluster's cell servers as its balancer asks."""

import logging
import signal
import time
from typing import NoReturn

from zonemesh.services.launcher.children import Child
from zonemesh.services.launcher.cluster import LocalCluster

log = logging.getLogger(__name__)

_INTERVAL = 2.0


class Autoscaler:
    """Keeps from `least` to `most` servers. New ones get `capacity`, a number or "auto".

    The balancer's number is already damped, so it is followed at once.
    """

    def __init__(self, cluster: LocalCluster, least: int, most: int, capacity: float | str) -> None:
        self._cluster, self._least, self._most, self._capacity = cluster, least, most, capacity
        self._leaving: Child | None = None

    def run(self) -> NoReturn:
        while True:
            if status := self._cluster.status():
                self.resize(status["wanted_servers"], status["spare_server"], status["servers"])
            time.sleep(_INTERVAL)

    def resize(self, wanted: int, spare: str | None, joined: int) -> None:
        """Starts all servers that are missing, or drains `spare`. `joined` is the live count."""
        cluster, wanted = self._cluster, min(max(wanted, self._least), self._most)
        if self._leaving and not self._leaving.running:
            del cluster.children[self._leaving.name]
            self._leaving = None
        cells = cluster.of_kind("cell")
        fleet = {cell.name: cell for cell in cells if cell.restart and not cluster.is_drained(cell)}
        for _ in range(wanted - len(fleet)):
            log.info(
                "%d servers are wanted; starting %s", wanted, cluster.add_cell(self._capacity).name
            )
        # One at a time, and not while a server starts: the others must be able to take its load.
        if wanted < len(fleet) <= joined and spare in fleet and not self._leaving:
            log.info("%d servers are wanted; draining %s", wanted, spare)
            self._leaving = fleet[spare]
            self._leaving.restart = False
            self._leaving.signal(signal.SIGTERM)
