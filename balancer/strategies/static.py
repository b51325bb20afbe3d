"""The baseline that never rebalances."""

from dataclasses import dataclass

from balancer.arrays import Owners
from balancer.placement import completed
from balancer.snapshot import Snapshot
from balancer.strategies.contract import Strategy


@dataclass(frozen=True)
class Static(Strategy):
    """Keeps the plan in force; cells move only when a server joins or leaves."""

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        return completed(snapshot)
