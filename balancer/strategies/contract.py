"""What a strategy is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from zonemesh.arrays import Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.errors import InputError

DEFAULT_MARGIN = 1.0
"""The margin of `anneal`, `genetic` and `ppo`, in view radii."""
MOST_MARGIN = 4.0


@dataclass(frozen=True)
class Strategy(ABC):
    """A pure function from a snapshot and a seed to proposed owners.

    A subclass is a frozen dataclass. Its fields are its settings (bool, int, float or str, each
    with a default), and the first line of its docstring describes it to operators. When to plan,
    and whether to accept a proposal, are decided outside it.
    """

    tolerance: float = 1.15
    """Plan when peak is above this. At 1 or below, plan at every chance."""
    margin: float = field(default=0.0, kw_only=True)
    """An avatar may be on any server whose region is within this many view radii of it."""

    def __post_init__(self) -> None:
        if self.tolerance < 0:
            raise InputError(f"tolerance must not be negative, but is {self.tolerance}")
        if not 0 <= self.margin <= MOST_MARGIN:
            raise InputError(
                f"margin must be from 0 to {MOST_MARGIN:g} view radii, not {self.margin}"
            )

    @abstractmethod
    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        """Propose the next plan.

        Args:
            snapshot: The load and the plan in force, which must not be changed. Its `owners` may
                have open cells with no owner (all of them, before the first plan) and servers
                with no cell. `zonemesh.completed` settles both.
            seed: For any randomness. The same snapshot and seed must give the same plan.

        Returns:
            An integer for each cell: an index into `snapshot.capacities`, or −1 if it is closed.
        """
