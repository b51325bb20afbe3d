"""A trace's rows in order of time, and the frames that they make."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Positions
from zonemesh.balancer.model.load import Frame
from zonemesh.errors import InputError
from zonemesh.kernels import kernel

ROW = np.dtype([("time", "f8"), ("xy", "f8", 2), ("id", "i4")])
"""Times count from the first row's."""
CHUNK = 1 << 20
"""Rows in memory at once."""
SLACK = 1e-6
"""Times this close are the same, so that a row at 0.3 is in the frame at 3 × 0.1."""


class Trace:
    """The rows wait in a nameless temporary file, so memory does not grow with their number."""

    def __init__(
        self,
        chunks: Iterable[np.ndarray],
        start: float,
        ids: int,
        sample: FloatArray,
        notes: list[str],
    ) -> None:
        self.start, self.ids, self.notes = start, ids, notes
        self.sample = sample
        """Positions spread evenly over the rows."""
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.rows, self.seconds = 0, 0.0
        seen, xy = np.full(ids, np.nan), np.zeros((ids, 2))
        intervals, clashes = _Tally(), np.zeros(2)
        for chunk in chunks:
            self._file.write(chunk.data)
            self.rows, self.seconds = self.rows + len(chunk), float(chunk["time"][-1])
            intervals.add(_intervals(*_fields(chunk), seen, xy, clashes))
        self._file.flush()
        self.interval = intervals.median()
        """The median time between one avatar's rows; 0 if none has two."""
        self._judge_clashes(int(clashes[0]), float(clashes[1]))

    def frame_count(self, step: float) -> int:
        return int((self.seconds + SLACK) / step) + 1

    def frames(self, step: float, gap: float) -> Iterator[Frame]:
        """At each step from the first time, those with a row in the last `gap` seconds."""
        seen, xy = np.full(self.ids, -np.inf), np.zeros((self.ids, 2))
        inside, present = np.zeros(self.ids, bool), np.empty(0, np.int32)
        chunks = self._chunks()
        times, ids, places = next(chunks)
        for index in range(self.frame_count(step)):
            now = index * step
            while True:
                due = times.searchsorted(now + SLACK, "right")
                if len(new := _applied(times[:due], ids[:due], places[:due], seen, xy, inside)):
                    present = np.sort(np.concatenate([present, new]))
                times, ids, places = times[due:], ids[due:], places[due:]
                if len(times) or (following := next(chunks, None)) is None:
                    break
                times, ids, places = following
            if (gone := seen.take(present) <= now - gap + SLACK).any():
                inside[present[gone]] = False
                present = present[~gone]
            yield Frame(self.start + now, present, xy.take(present, axis=0))

    def _chunks(self) -> Iterator[tuple[FloatArray, Int32Array, FloatArray]]:
        size = CHUNK * ROW.itemsize
        for offset in range(0, self.rows * ROW.itemsize, size):
            yield _fields(np.frombuffer(os.pread(self._file.fileno(), size, offset), ROW))

    def _judge_clashes(self, count: int, distance: float) -> None:
        """Rounded times give clashes close together. Far apart, they are different avatars."""
        if not count:
            return
        if count > self.rows / 20 and distance / count > self.sample.std(axis=0).max() / 4:
            raise InputError(
                f"{count:,} of {self.rows:,} rows put one id in two distant places at one time; "
                "are ids shared between rounds, cut short by a spreadsheet, or in another column?"
            )
        self.notes.append(
            f"Rows that give an id a second position at the same time: {count:,}. The last counts."
        )


def _fields(chunk: np.ndarray) -> tuple[FloatArray, Int32Array, FloatArray]:
    return chunk["time"].copy(), chunk["id"].copy(), chunk["xy"].copy()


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


@kernel
def _intervals(
    times: FloatArray,
    ids: Int32Array,
    places: FloatArray,
    seen: FloatArray,
    xy: Positions,
    clashes: FloatArray,
) -> FloatArray:
    """The times since each avatar's row before. Adds up the number and distance of clashes."""
    found, count = np.empty(len(times)), 0
    for row, avatar in enumerate(ids):
        x, y = places[row, 0], places[row, 1]
        if times[row] > seen[avatar]:
            found[count] = times[row] - seen[avatar]
            count += 1
        elif times[row] == seen[avatar] and (x != xy[avatar, 0] or y != xy[avatar, 1]):
            clashes[0] += 1
            clashes[1] += np.hypot(x - xy[avatar, 0], y - xy[avatar, 1])
        seen[avatar], xy[avatar, 0], xy[avatar, 1] = times[row], x, y
    return found[:count]


@kernel
def _applied(
    times: FloatArray,
    ids: Int32Array,
    places: FloatArray,
    seen: FloatArray,
    xy: Positions,
    inside: np.ndarray,
) -> Int32Array:
    """The avatars that these rows bring in, once the rows are taken into `seen` and `xy`."""
    new, count = np.empty(len(ids), np.int32), 0
    for row, avatar in enumerate(ids):
        seen[avatar], xy[avatar, 0], xy[avatar, 1] = times[row], places[row, 0], places[row, 1]
        new[count] = avatar
        count += not inside[avatar]
        inside[avatar] = True
    return new[:count]
