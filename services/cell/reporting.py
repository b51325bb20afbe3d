"""Copying a cell server's figures into its Prometheus metrics."""

from collections import Counter
from collections.abc import Callable

from zonemesh.services.cell.server import CellServer, Output
from zonemesh.services.runtime.metrics import CellMetrics


class Reporter:
    """Reports on whichever server `current` returns: each incarnation has a new one."""

    def __init__(self, metrics: CellMetrics, current: Callable[[], CellServer | None]) -> None:
        self._metrics = metrics
        self._handoffs_counted: Counter[str] = Counter()
        self._incarnation = 0

        def reading(figure: Callable[[CellServer], float]) -> Callable[[], float]:
            return lambda: figure(server) if (server := current()) else 0

        metrics.avatars.set_function(reading(lambda server: sum(map(len, server.tables))))
        metrics.ghosts.set_function(reading(lambda server: len(server.ghosts)))
        metrics.handoffs_waiting.set_function(reading(_count_waiting_handoffs))

    def count_tick(self, server: CellServer, output: Output, seconds: float) -> None:
        metrics = self._metrics
        metrics.tick_seconds.observe(seconds)
        if seconds > server.layout.tick:
            metrics.overruns.inc()
        for to, size in output.sizes.items():
            metrics.sent_bytes[to].inc(size)
        if counts := server.counts:
            metrics.game_errors.inc(counts["game_error"])
            for what, counter in metrics.set_aside.items():
                counter.inc(counts[f"{what}_set_aside"])
            counts.clear()

    def count_handoffs(self, server: CellServer) -> None:
        if server.incarnation != self._incarnation:
            self._incarnation, self._handoffs_counted = server.incarnation, Counter()
        for kind, count in (server.ownership.handoffs - self._handoffs_counted).items():
            self._handoffs_counted[kind] += count
            self._metrics.handoffs[kind].inc(count)


def _count_waiting_handoffs(server: CellServer) -> int:
    return sum(int((table.rows["overdue"] > 0).sum()) for table in server.tables)
