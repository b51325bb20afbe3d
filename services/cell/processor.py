"""How much processor time this process can count on."""

import statistics
from collections import deque
from contextlib import suppress
from pathlib import Path

USABLE_SHARE = 0.5
"""Of a core, what ticks may fill. The rest is for the network, Redis and bursts."""
_QUOTA_FILE = Path("/sys/fs/cgroup/cpu.max")
_SECONDS_KEPT = 15
_SHORTEST_SAMPLE = 0.02
"""Ticks that take less in a second are delayed more by chance than by a lack of processor."""


class ProcessorShare:
    """The share of a core that ticks get, given a container's limit and busy neighbours."""

    def __init__(self) -> None:
        self._quota, self._shares = _quota(), deque([1.0], maxlen=_SECONDS_KEPT)
        self._processor = self._wall = 0.0

    def add_tick(self, processor_seconds: float, wall_seconds: float) -> None:
        self._processor += processor_seconds
        self._wall += wall_seconds

    def usable_milliseconds(self) -> float:
        """What ticks may take each second. Call it once a second."""
        is_long_enough = self._processor > _SHORTEST_SAMPLE
        self._shares.append(self._processor / self._wall if is_long_enough else self._shares[-1])
        self._processor = self._wall = 0.0
        return 1000 * USABLE_SHARE * min(statistics.median(self._shares), self._quota)


def _quota() -> float:
    """The container's limit in cores, up to the one core that ticks can use."""
    with suppress(OSError, ValueError):
        allowed, period = map(int, _QUOTA_FILE.read_text().split())
        return min(allowed / period, 1.0)
    return 1.0
