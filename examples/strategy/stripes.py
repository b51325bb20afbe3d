"""A strategy of your own: `zonemesh simulate armies --strategy stripes:Stripes`."""

from dataclasses import dataclass

import numpy as np

from zonemesh import Snapshot, Strategy


@dataclass(frozen=True)
class Stripes(Strategy):
    """Cuts the world into stripes, each as heavy as its server is strong."""

    upright: bool = False

    def propose(self, snapshot: Snapshot, seed: int) -> np.ndarray:
        x, y = snapshot.world.centres.T
        order = np.lexsort((y, x) if self.upright else (x, y))
        weights = snapshot.soon.weights[order] + 0.001
        middles = (np.cumsum(weights) - weights / 2) / weights.sum()
        ends = np.cumsum(snapshot.capacities) / snapshot.capacities.sum()
        owners = np.empty(snapshot.world.cells, int)
        owners[order] = np.searchsorted(ends, middles)
        return np.where(snapshot.world.open, owners, -1)
