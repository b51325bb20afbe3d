"""Following avatars by id from one list of them to the next."""

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array


def rows_of(ids: EntityIds, among: EntityIds) -> Int64Array:
    """The index of each id in `among`, or −1 if it is not there."""
    if np.array_equal(ids, among):
        return np.arange(len(ids))
    if not len(among):
        return np.full(len(ids), -1)
    order = np.argsort(among, kind="stable")
    rows = order[np.searchsorted(among[order], ids).clip(max=len(order) - 1)]
    return np.where(among[rows] == ids, rows, -1)
