"""What servers use while a crowd plays: processor time and memory, over all of their processes."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

import psutil
from light_clients import Crowd, Tally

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
    players: int
    seconds: float
    tally: Tally
    cpu: dict[str, float]
    dropped: int

    @property
    def frame_rate(self) -> float:
        return self.tally.frames / self.players / self.seconds

    @property
    def microseconds(self) -> float:
        """Processor time for each frame that a player got."""
        return sum(self.cpu.values()) / self.tally.frames * 1e6

    def __str__(self) -> str:
        tally = self.tally
        parts = ", ".join(f"{name} {s / tally.frames * 1e6:.1f}" for name, s in self.cpu.items())
        return (
            f"{self.players} players, {self.microseconds:.1f} µs a frame ({parts}), "
            f"{self.frame_rate:.2f} frames/s, {fmean(tally.views):.1f} in view, input to frame "
            f"p50 {tally.percentile_ms(50):.0f} p99 {tally.percentile_ms(99):.0f} ms, "
            f"{len(tally.late) / tally.frames:.2%} late, {self.dropped} dropped"
        )


async def read(crowd: Crowd, pids: Pids, seconds: float) -> Reading:
    before = cpu_seconds(pids)
    tally = crowd.tally = Tally()
    await asyncio.sleep(seconds)
    crowd.tally = Tally()
    used = {name: after - before[name] for name, after in cpu_seconds(pids).items()}
    return Reading(len(crowd.clients), crowd.tally.began - tally.began, tally, used, crowd.dropped)
