"""A kd-tree over the cells, as in BigWorld and in Bezerra, Comba and Geyer."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.placement import with_ground
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.contract import Strategy


@dataclass(frozen=True)
class KdTree(Strategy):
    """Cuts the world along alternating axes; the tree is fixed and only the cuts slide."""

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        world, capacities = snapshot.world, snapshot.capacities
        weights = with_ground(world, snapshot.latest.weights)
        owners = np.full(world.cells, NOBODY, np.int32)
        by_row = np.flatnonzero(world.open)
        by_column = by_row[np.argsort(by_row % world.columns, kind="stable")]
        along, across = (by_column, by_row) if world.columns >= world.rows else (by_row, by_column)
        # Each node holds its cells twice: sorted along its own axis, and along its children's.
        pending = [(along, across, 0, snapshot.servers)]
        while pending:
            along, across, first, stop = pending.pop()
            if stop - first == 1 or len(along) == 1:
                owners[along] = first + capacities[first:stop].argmax()
                continue
            middle = (first + stop) // 2
            running = np.cumsum(weights[along])
            share = running[-1] * capacities[first:middle].sum() / capacities[first:stop].sum()
            cut = int(np.abs(running[:-1] - share).argmin()) + 1
            if len(along) >= stop - first:
                cut = min(max(cut, middle - first), len(along) - (stop - middle))
            owners[along[:cut]], owners[along[cut:]] = first, middle
            low = owners[across] == first
            pending.append((across[low], along[:cut], first, middle))
            pending.append((across[~low], along[cut:], middle, stop))
        return owners
