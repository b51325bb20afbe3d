"""Kernels that follow each avatar through a trace's rows, a chunk at a time."""

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask
from zonemesh.kernels import kernel

_TELEPORT_RATIO = 4.0
"""A teleport is also this many times faster than the avatar's step before it or after it."""


@kernel
def measure_steps(
    times: FloatArray, ids: Int32Array, xy: FloatArray, last: FloatArray, clashes: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The intervals between avatars' rows, and each row's speed. Adds to `clashes`.

    `last` holds each avatar's latest time, x, y and speed, and is kept up to date.
    """
    intervals, speeds, count = np.empty(len(times)), np.empty(len(times)), 0
    for row, avatar in enumerate(ids):
        interval = times[row] - last[avatar, 0]
        distance = np.hypot(xy[row, 0] - last[avatar, 1], xy[row, 1] - last[avatar, 2])
        if interval > 0:
            intervals[count], last[avatar, 3] = interval, distance / interval
            count += 1
        elif interval == 0 and distance > 0:
            clashes[0] += 1
            clashes[1] += distance
        last[avatar, 0], last[avatar, 1], last[avatar, 2] = times[row], xy[row, 0], xy[row, 1]
        speeds[row] = last[avatar, 3]
    return intervals[:count], speeds


@kernel
def onward_velocities(
    times: FloatArray,
    ids: Int32Array,
    xy: FloatArray,
    speeds: FloatArray,
    following: FloatArray,
    gap: float,
    fastest: float,
) -> FloatArray:
    """Each row's velocity toward its avatar's next row; 0 before a gap or a teleport.

    `following` holds the time, x, y and onward speed of each avatar's next row, and is kept up
    to date. No step slower than `fastest` is a teleport.
    """
    found = np.zeros((len(times), 2))
    for row in range(len(times) - 1, -1, -1):
        after = following[ids[row]]
        interval = after[0] - times[row]
        if interval == 0:
            continue  # The later of two rows for one moment counts.
        vx, vy = (after[1] - xy[row, 0]) / interval, (after[2] - xy[row, 1]) / interval
        speed, beside = np.hypot(vx, vy), np.fmin(speeds[row], after[3])
        is_teleport = speed > fastest and not speed <= _TELEPORT_RATIO * beside
        if interval <= gap and not is_teleport:
            found[row, 0], found[row, 1] = vx, vy
        after[0], after[1], after[2], after[3] = times[row], xy[row, 0], xy[row, 1], speed
    return found


@kernel
def apply_rows(
    times: FloatArray,
    ids: Int32Array,
    values: FloatArray,
    seen: FloatArray,
    latest: FloatArray,
    inside: Mask,
) -> Int32Array:
    """Take rows into `seen` and `latest`. Returns the avatars that they bring into the world."""
    new, count = np.empty(len(ids), np.int32), 0
    for row, avatar in enumerate(ids):
        seen[avatar] = times[row]
        for field in range(values.shape[1]):
            latest[avatar, field] = values[row, field]
        new[count] = avatar
        count += not inside[avatar]
        inside[avatar] = True
    return new[:count]
