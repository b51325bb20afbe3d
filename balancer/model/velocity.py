"""Where avatars are heading, estimated from their positions so far."""

import math

import numpy as np

from zonemesh.arrays import EntityIds, FloatArray, Int64Array, Positions
from zonemesh.balancer.model.ids import rows_of
from zonemesh.kernels import kernel

_NEWEST_SHARE = 0.3
"""The weight of the newest stride in an avatar's mean velocity and speed."""
_JUMP = 2.0
"""An avatar that moves this many view radii between updates has teleported, and counts as new."""

_X, _Y, _MEAN_VX, _MEAN_VY, _MEAN_SPEED, _STRIDES = range(6)


class VelocityEstimator:
    """Follows avatars by id. A straight walker gets its velocity, and one that fidgets about 0."""

    def __init__(self, view_radius: float) -> None:
        self._jump = float(_JUMP * view_radius)
        self._time = -math.inf
        self._ids: EntityIds = np.empty(0, np.int32)
        self._states = np.empty((0, _STRIDES + 1))

    def update(self, time: float, ids: EntityIds, xy: Positions) -> FloatArray:
        """Each avatar's velocity in units a second, at a time later than the last; 0 if new."""
        seconds = float(time - self._time)
        rows, xy = rows_of(ids, self._ids), np.ascontiguousarray(xy, np.float64)
        self._states, velocity = _advance(self._states, rows, xy, seconds, self._jump)
        self._time, self._ids = time, ids.copy()
        return velocity


@kernel
def _advance(
    before: FloatArray, rows: Int64Array, xy: Positions, seconds: float, jump: float
) -> tuple[FloatArray, FloatArray]:
    """The new states, and the velocities."""
    states, velocity = np.zeros((len(xy), _STRIDES + 1)), np.zeros((len(xy), 2))
    for i, row in enumerate(rows):
        states[i, _X], states[i, _Y] = xy[i, 0], xy[i, 1]
        if row < 0:
            continue
        vx, vy = (xy[i, 0] - before[row, _X]) / seconds, (xy[i, 1] - before[row, _Y]) / seconds
        speed = math.sqrt(vx * vx + vy * vy)
        if not speed * seconds <= jump:
            continue
        states[i, _STRIDES] = before[row, _STRIDES] + 1
        share = max(1 / states[i, _STRIDES], _NEWEST_SHARE)
        for column, value in ((_MEAN_VX, vx), (_MEAN_VY, vy), (_MEAN_SPEED, speed)):
            states[i, column] = before[row, column] + share * (value - before[row, column])
        mean_vx, mean_vy = states[i, _MEAN_VX], states[i, _MEAN_VY]
        # 1 on a straight path, and near 0 on one that keeps turning back.
        straightness = (mean_vx**2 + mean_vy**2) / (states[i, _MEAN_SPEED] ** 2 + 1e-30)
        velocity[i, 0] = straightness * (mean_vx + vx) / 2
        velocity[i, 1] = straightness * (mean_vy + vy) / 2
    return states, velocity
