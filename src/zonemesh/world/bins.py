"""Avatars sorted into square bins, so that all in view of one lie in the 3 × 3 bins around it."""

import numpy as np

from zonemesh.arrays import Int32Array, Positions
from zonemesh.kernels import kernel


@kernel
def sorted_by(keys: Int32Array, count: int) -> tuple[Int32Array, Int32Array]:
    """(order, starts): the indexes with key k are order[starts[k]:starts[k + 1]]."""
    starts = np.zeros(count + 2, np.int32)
    for key in keys:
        starts[key + 2] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    order = np.empty(len(keys), np.int32)
    for index, key in enumerate(keys):
        order[starts[key + 1]] = index
        starts[key + 1] += 1
    return order, starts[:-1]


@kernel
def binned(xy: Positions, radius: float) -> tuple[Int32Array, Int32Array, Int32Array, int]:
    """(bins, order, starts, width) for at least one position.

    An empty rim surrounds the bins, so those in view of avatar i are among
    order[starts[b - 1]:starts[b + 2]] for b in bins[i] - width, bins[i], bins[i] + width.
    """
    left = right = np.float64(xy[0, 0])
    bottom = top = np.float64(xy[0, 1])
    for i in range(len(xy)):
        left, right = min(left, xy[i, 0]), max(right, xy[i, 0])
        bottom, top = min(bottom, xy[i, 1]), max(top, xy[i, 1])
    across, up = right - left, top - bottom
    # Wider than the radius by a hair, for rounding, and never far more bins than avatars.
    side = max(radius * (1 + 1e-6), max(across, up) / (4 * np.sqrt(len(xy))), 1e-9)
    width, height = int(across / side) + 3, int(up / side) + 3
    bins = np.empty(len(xy), np.int32)
    for i in range(len(xy)):
        bins[i] = (int((xy[i, 1] - bottom) / side) + 1) * width + int((xy[i, 0] - left) / side) + 1
    order, starts = sorted_by(bins, width * height)
    return bins, order, starts, width
