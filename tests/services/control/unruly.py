"""A user's strategy that misbehaves as its setting says."""

import os
import time
from dataclasses import dataclass

import numpy as np

from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.strategies.contract import Strategy

NAME = f"{__name__}:Unruly"


@dataclass(frozen=True)
class Unruly(Strategy):
    """Misbehaves."""

    how: str = "prints"

    def propose(self, snapshot, seed):
        match self.how:
            case "raises":
                raise RuntimeError("no idea")
            case "hangs":
                time.sleep(1000)
            case "crashes":
                os._exit(3)
            case "babbles":
                return np.full(snapshot.world.cells, 99)
        print("thinking aloud")
        return snapshot.servers - 1 - completed(snapshot)
