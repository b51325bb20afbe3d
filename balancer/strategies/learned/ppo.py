"""The learned live strategy: a policy reads the moment, and sets the prices of the search."""

from dataclasses import dataclass

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.search.forecast import Forecast
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.anneal import Anneal
from zonemesh.balancer.strategies.learned.contract import Learned
from zonemesh.balancer.strategies.learned.ppo_actions import parameters_of
from zonemesh.balancer.strategies.learned.ppo_features import features_of

# This keeps every plan within 50 ms on the default world.
_MOST_THOROUGH = 4


@dataclass(frozen=True)
class Ppo(Learned, Anneal):
    """A policy trained with PPO judges what load is coming and what a move is worth, each plan."""

    tolerance: float = 1.0

    name = "ppo"

    def thoroughness(self, servers: int, first: bool) -> float:
        # More search pays where more pairs of servers can trade, and little with four or fewer.
        return _MOST_THOROUGH if first else min((servers / 4) ** 2, _MOST_THOROUGH)

    def dials(self, snapshot: Snapshot, forecast: Forecast, start: Owners) -> CostParameters:
        first = bool((snapshot.owners == NOBODY).all())
        features = features_of(forecast, snapshot.capacities, start, first)
        return parameters_of(self.network.action(features))
