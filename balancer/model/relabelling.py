"""Matching one plan's servers to another's."""

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Owners


def relabelled(owners: Owners, like: Owners, heads: FloatArray, capacities: FloatArray) -> Owners:
    """`owners` with regions traded among equal servers, so that most heads stay as in `like`."""
    from scipy.optimize import linear_sum_assignment  # too slow to import for a list of names

    servers = len(capacities)
    held = (owners != NOBODY) & (like != NOBODY)
    # The small addition keeps empty ground with its server where the avatars make no difference.
    worth = heads[held] + 1 / len(owners)
    staying = np.bincount(owners[held] * servers + like[held], worth, servers**2)
    equal = capacities[:, None] == capacities
    gains = np.where(equal, staying.reshape(servers, servers), -np.inf)
    _, server_of = linear_sum_assignment(gains, maximize=True)
    return np.append(server_of, NOBODY).astype(np.int32)[owners]
