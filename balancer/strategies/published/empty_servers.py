"""Cells for the servers that a published planner leaves with none, at no cost to its balance."""

import numpy as np

from zonemesh.arrays import Owners
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.scores import peak
from zonemesh.balancer.model.snapshot import Snapshot


def with_every_server(snapshot: Snapshot, owners: Owners) -> Owners:
    """Each server with no cell takes part of the busiest region or, if peak would rise, a cell."""
    weights, capacities = snapshot.latest.weights, snapshot.capacities
    seeded = completed(snapshot, owners)
    if peak(weights, seeded, capacities) <= peak(weights, owners, capacities):
        return seeded
    owners, cells = owners.copy(), np.flatnonzero(snapshot.world.open)
    shares = weights.sum() * capacities / capacities.sum()
    for server in np.setdiff1d(np.arange(snapshot.servers), owners):
        spare = cells[np.bincount(owners[cells])[owners[cells]] > 1]
        if not len(spare):
            break
        # The heaviest cell within its share, or else the lightest of all.
        fits = weights[spare] <= shares[server]
        owners[spare[np.where(fits, weights[spare], -weights[spare]).argmax()]] = server
    return owners
