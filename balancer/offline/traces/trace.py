"""A trace's rows in order of time, and the frames that they make."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array
from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.traces.steps import apply_rows, measure_steps, onward_velocities

ROW = np.dtype([("time", "f8"), ("xy", "f8", 2), ("id", "i4"), ("cost", "f4"), ("speed", "f4")])
"""`time` counts from the first row's. `speed` is that since the avatar's row before, or NaN."""
CHUNK = 1 << 20
"""Rows in memory at once."""
SLACK = 1e-6
"""Times this close are the same, so that a row at 0.3 is in the frame at 3 × 0.1."""
_SPEEDS_PER_CHUNK = 4096
_TELEPORT_TYPICAL = 8.0
"""A teleport is this many times faster than the typical speed."""


class ScratchFile:
    """A temporary file that other processes can read. It goes with the object that made it."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="zonemesh-")
        os.close(descriptor)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)

    def read(self, dtype: np.dtype, first: int) -> np.ndarray:
        """The chunk that starts with item `first`."""
        return np.fromfile(self.path, dtype, CHUNK, offset=first * dtype.itemsize)


class Trace:
    """Rows that wait on disk, so that memory does not grow with their number.

    Args:
        chunks: arrays of ROW in order of time, with `speed` left to be filled.
        start: the first row's time in seconds, on the trace's own clock.
        ids: the number of avatars, whose ids count from 0.
        sample: positions spread evenly over the rows.
        has_costs: whether `cost` holds each avatar's measured load.
    """

    def __init__(
        self,
        chunks: Iterable[np.ndarray],
        start: float,
        ids: int,
        sample: FloatArray,
        has_costs: bool,
    ) -> None:
        self.start, self.ids, self.sample, self.has_costs = start, ids, sample, has_costs
        self.rows, self.seconds = 0, 0.0
        self.low, self.high = np.full(2, np.inf), np.full(2, -np.inf)
        self.clashes = np.zeros(2)
        """How many rows give an id a second position at one time, and their summed distance."""
        self.notes: list[str] = []
        self.summary: tuple[str, ...] = ()
        """Two lines on what was read."""
        self.id_names: list[str] = []
        """Each id as the file spells it, if that was asked for."""
        self.is_dated = False
        self._file = ScratchFile()
        self._velocities: dict[float, ScratchFile] = {}
        self._intervals = _Tally()
        self.speed = self._write(chunks)
        """The median speed of avatars that move; 0 if none does."""
        self.interval = self._intervals.median()
        """The median time between one avatar's rows; 0 if none has two."""

    def frame_count(self, step: float) -> int:
        return int((self.seconds + SLACK) / step) + 1

    def share_of_intervals_above(self, seconds: float) -> float:
        return self._intervals.share_above(seconds + SLACK)

    def digest(self) -> str:
        """A hash of the rows."""
        with self._file.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def frames(self, step: float, gap: float, interpolate: bool = False) -> Iterator[Frame]:
        """At each step from the first time, the avatars with a row in the last `gap` seconds.

        With `interpolate`, each has moved on toward its next row, unless that is more than `gap`
        later or a teleport.
        """
        seen, latest = np.full(self.ids, -np.inf), np.zeros((self.ids, 5))
        inside, present = np.zeros(self.ids, bool), np.empty(0, np.int32)
        chunks = self._chunks(self.velocities(gap) if interpolate else None)
        times, ids, values = next(chunks)
        for index in range(self.frame_count(step)):
            now = index * step
            while True:
                due = times.searchsorted(now + SLACK, "right")
                new = apply_rows(times[:due], ids[:due], values[:due], seen, latest, inside)
                if len(new):
                    present = np.sort(np.concatenate([present, new]))
                times, ids, values = times[due:], ids[due:], values[due:]
                if len(times) or (following := next(chunks, None)) is None:
                    break
                times, ids, values = following
            if (gone := seen.take(present) <= now - gap + SLACK).any():
                inside[present[gone]] = False
                present = present[~gone]
            state = latest.take(present, axis=0)
            xy = state[:, :2].copy()
            if interpolate:
                xy += state[:, 2:4] * (now - seen.take(present))[:, None]
            yield Frame(self.start + now, present, xy, state[:, 4] if self.has_costs else None)

    def velocities(self, gap: float) -> ScratchFile:
        """Each row's velocity toward its avatar's next row, worked out once, from the end back."""
        if gap not in self._velocities:
            result, following = ScratchFile(), np.full((self.ids, 4), np.nan)
            fastest = _TELEPORT_TYPICAL * self.speed
            with result.path.open("wb") as file:
                for first in reversed(range(0, self.rows, CHUNK)):
                    rows = self._file.read(ROW, first)
                    fields = (rows[name].copy() for name in ("time", "id", "xy", "speed"))
                    found = onward_velocities(*fields, following, gap + SLACK, fastest)
                    file.seek(first * found[0].nbytes)
                    file.write(found.data)
            self._velocities[gap] = result
        return self._velocities[gap]

    def _write(self, chunks: Iterable[np.ndarray]) -> float:
        """Store the rows and measure them. Returns the typical speed."""
        last, speeds = np.full((self.ids, 4), np.nan), []
        with self._file.path.open("wb") as file:
            for chunk in chunks:
                times, ids, xy = (chunk[name].copy() for name in ("time", "id", "xy"))
                intervals, chunk["speed"] = measure_steps(times, ids, xy, last, self.clashes)
                file.write(chunk.data)
                self.rows, self.seconds = self.rows + len(chunk), float(times[-1])
                self.low = np.minimum(self.low, [axis.min() for axis in xy.T])
                self.high = np.maximum(self.high, [axis.max() for axis in xy.T])
                self._intervals.add(intervals)
                moving = chunk["speed"][chunk["speed"] > 0]
                speeds.append(np.sort(moving)[:: len(moving) // _SPEEDS_PER_CHUNK + 1].copy())
        found = np.concatenate(speeds)
        return float(np.quantile(found, 0.5, method="lower")) if len(found) else 0.0

    def _chunks(
        self, velocities: ScratchFile | None
    ) -> Iterator[tuple[FloatArray, Int32Array, FloatArray]]:
        """Times, ids, and for each row x, y, the velocity and the cost."""
        for first in range(0, self.rows, CHUNK):
            rows = self._file.read(ROW, first)
            values = np.zeros((len(rows), 5))
            values[:, :2], values[:, 4] = rows["xy"], rows["cost"]
            if velocities:
                values[:, 2:4] = velocities.read(np.dtype(("f8", 2)), first)
            yield rows["time"].copy(), rows["id"].copy(), values


class _Tally:
    """How often each number occurs, to seven places."""

    def __init__(self) -> None:
        self._values: np.ndarray = np.empty(0)
        self._counts: np.ndarray = np.empty(0)

    def add(self, values: FloatArray) -> None:
        values, counts = np.unique(values.round(7), return_counts=True)
        self._values, where = np.unique(np.append(self._values, values), return_inverse=True)
        self._counts = np.bincount(where, np.append(self._counts, counts))

    def median(self) -> float:
        if not len(self._values):
            return 0.0
        running = self._counts.cumsum()
        middle = [(running[-1] - 1) // 2, running[-1] // 2]
        return float(self._values[running.searchsorted(middle, "right")].mean())

    def share_above(self, value: float) -> float:
        return float(self._counts[self._values > value].sum() / max(self._counts.sum(), 1))
