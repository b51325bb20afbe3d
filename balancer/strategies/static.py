"""The baseline that never rebalances."""

from dataclasses import dataclass

from zonemesh.arrays import Owners
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.contract import Strategy


@dataclass(frozen=True)
class Static(Strategy):
    """Keeps the plan in force; cells move only when a server joins or leaves."""

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        return completed(snapshot)
