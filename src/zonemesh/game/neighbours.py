"""The compiled search behind `Scene.near` and `Scene.nearest`."""

import numpy as np

from zonemesh.arrays import FloatArray, Int64Array, Positions
from zonemesh.kernels import kernel


@kernel(nogil=True)
def find_pairs(
    seekers: Positions,
    radii: FloatArray,
    skipped: Int64Array,
    others: Positions,
    ids: Int64Array,
    nearest_only: bool,
) -> Int64Array:
    """Rows of (seeker, other) for each other within the seeker's radius, in order of seeker.

    A seeker never finds the two ids in its row of `skipped`. Of others that are equally near,
    the lowest id is the nearest. The others are hashed by squares as wide as the largest radius.
    """
    side, size = max(radii.max(), 1e-6), 1 << int(np.log2(4 * len(others)))

    def square(value: float) -> int:
        return int(np.floor(min(max(value / side, -1e15), 1e15)))

    def bucket(column: int, row: int) -> int:
        return (column * 73856093 + row * 19349663) & (size - 1)

    first, following = np.full(size, -1), np.empty(len(others), np.int64)
    squares = np.empty((len(others), 2), np.int64)
    for j in range(len(others) - 1, -1, -1):
        squares[j, 0], squares[j, 1] = square(others[j, 0]), square(others[j, 1])
        at = bucket(squares[j, 0], squares[j, 1])
        following[j], first[at] = first[at], j

    pairs = [(0, 0) for _ in range(0)]
    for i in range(len(seekers)):
        x, y, radius = seekers[i, 0], seekers[i, 1], radii[i]
        if not (np.isfinite(x + y) and radius >= 0):
            continue
        best, least = -1, np.inf
        for column in range(square(x - radius), square(x + radius) + 1):
            for row in range(square(y - radius), square(y + radius) + 1):
                j = first[bucket(column, row)]
                while j >= 0:
                    squared = (others[j, 0] - x) ** 2 + (others[j, 1] - y) ** 2
                    if (
                        squared <= radius * radius
                        and (squares[j, 0], squares[j, 1]) == (column, row)
                        and ids[j] != skipped[i, 0]
                        and ids[j] != skipped[i, 1]
                    ):
                        if not nearest_only:
                            pairs.append((i, j))
                        elif squared < least or (squared == least and ids[j] < ids[best]):
                            best, least = j, squared
                    j = following[j]
        if best >= 0:
            pairs.append((i, best))
    found = np.empty((len(pairs), 2), np.int64)
    for k, (i, j) in enumerate(pairs):
        found[k, 0], found[k, 1] = i, j
    return found
