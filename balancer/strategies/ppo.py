"""The learned live strategy: a policy reads the moment, and sets the prices of the search."""

from dataclasses import dataclass

from balancer.arrays import NOBODY, Owners
from balancer.search.dials import Dials
from balancer.search.prospect import Prospect
from balancer.snapshot import Snapshot
from balancer.strategies.anneal import Anneal
from balancer.strategies.learned import Learned
from balancer.strategies.ppo_actions import dials_of
from balancer.strategies.ppo_features import features_of


@dataclass(frozen=True)
class Ppo(Learned, Anneal):
    """A policy trained with PPO judges what load is coming and what a move is worth, each plan."""

    tolerance: float = 1.0
    effort: float = 4.0

    name = "ppo"
    first_effort = 1

    def dials(self, snapshot: Snapshot, prospect: Prospect, start: Owners) -> Dials:
        first = bool((snapshot.owners == NOBODY).all())
        features = features_of(prospect, snapshot.capacities, start, first)
        return dials_of(self.network.action(features))
