"""What a strategy is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from zonemesh.arrays import Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.errors import InputError


@dataclass(frozen=True)
class Strategy(ABC):
    """A pure function from a snapshot and a seed to proposed owners.

    A subclass is a frozen dataclass. Its fields are its settings (bool, int, float or str, each
    with a default), and the first line of its docstring describes it to operators. When to plan,
    and whether to accept a proposal, are decided outside it.
    """

    tolerance: float = 1.15
    """Plan when peak is above this. At 1 or below, plan at every chance."""

    def __post_init__(self) -> None:
        if self.tolerance < 0:
            raise InputError(f"tolerance must not be negative, but is {self.tolerance}")

    @abstractmethod
    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        """A server's index for every open cell, and −1 for every closed one.

        `snapshot.owners` may have open cells with no owner (all of them, before the first plan)
        and servers with no cell; `placement.completed` settles both. It must not be changed.
        """
