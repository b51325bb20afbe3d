"""What servers use while a crowd plays: processor time and memory, over all of their processes."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import psutil
from light_clients import Crowd, Tally

from zonemesh.services.protocol.player import TICK

Pids = Mapping[str, int]


def cpu_seconds(pids: Pids) -> dict[str, float]:
    """User and system time of every thread, from the scheduler's own count of nanoseconds."""

    def of(process: psutil.Process) -> float:
        # A process's CPU clock, as clock_getcpuclockid(3) makes it.
        return time.clock_gettime(~process.pid << 3 | 2)

    return _with_children(pids, of)


def pss_megabytes(pids: Pids) -> dict[str, float]:
    return _with_children(pids, lambda process: process.memory_full_info().pss / 1e6)


def private_megabytes(pids: Pids) -> dict[str, float]:
    """Resident memory that no file backs. Unlike PSS, it does not depend on what else runs."""

    def of(process: psutil.Process) -> float:
        memory = process.memory_info()
        return (memory.rss - memory.shared) / 1e6

    return _with_children(pids, of)


def _with_children(pids: Pids, of: Callable[[psutil.Process], float]) -> dict[str, float]:
    """By name, a figure of each process and of its descendants that have no name of their own."""
    names, totals = {pid: name for name, pid in pids.items()}, dict.fromkeys(pids, 0.0)

    def add(name: str, process: psutil.Process) -> None:
        totals[name] += of(process)
        for child in process.children():
            if child.pid not in names:
                add(name, child)

    for name, pid in pids.items():
        add(name, psutil.Process(pid))
    return totals


@dataclass(frozen=True)
class Reading:
    """What a crowd got in some seconds, and what the servers used for it."""

    players: int
    seconds: float
    tally: Tally
    cpu: dict[str, float]
    dropped: int
    socket_bytes: int
    wire_bytes: int
    player_ticks: float
    """Where all walk, the frames that they got, so that skipped ticks do not count."""

    def each_second(self, total: float) -> float:
        """A total, for each player and second."""
        return total / self.players / self.seconds

    @property
    def frame_rate(self) -> float:
        return self.each_second(self.tally.frames)

    @property
    def microseconds(self) -> float:
        """Processor time for each player and tick."""
        return sum(self.cpu.values()) / self.player_ticks * 1e6

    def __str__(self) -> str:
        tally, scale = self.tally, 1e6 / self.player_ticks
        parts = ", ".join(f"{name} {seconds * scale:.1f}" for name, seconds in self.cpu.items())
        return (
            f"{self.players} players, {self.microseconds:.1f} µs a player-tick ({parts}), "
            f"{self.frame_rate:.2f} frames/s, {fmean(tally.views or [0]):.1f} in view, "
            f"{self.each_second(tally.payload):.0f} B/s, input to frame "
            f"p50 {tally.percentile_ms(50):.0f} p99 {tally.percentile_ms(99):.0f} ms, "
            f"{len(tally.late) / max(1, tally.frames):.2%} late, {self.dropped} dropped"
        )


async def read(crowd: Crowd, pids: Pids, seconds: float) -> Reading:
    def received() -> np.ndarray:
        playing = (client for client in crowd.clients if client.playing.is_set())
        return np.sum([client.bytes_received() for client in playing], axis=0)

    cpu_before, bytes_before = cpu_seconds(pids), received()
    tally = crowd.tally = Tally()
    await asyncio.sleep(seconds)
    crowd.tally = Tally()
    sizes = (received() - bytes_before).tolist()
    used = {name: after - cpu_before[name] for name, after in cpu_seconds(pids).items()}
    took = crowd.tally.began - tally.began
    ticks = len(crowd.clients) * took / TICK if crowd.still else tally.frames
    return Reading(len(crowd.clients), took, tally, used, crowd.dropped, *sizes, ticks)
