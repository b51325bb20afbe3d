"""`anneal:policy=FILE`: a trained policy adjusts the search's cost parameters for each plan."""

from dataclasses import dataclass
from functools import cached_property

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.search.forecast import Forecast
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.policy_file import load_policy
from zonemesh.balancer.strategies.learned.tuner_actions import parameters_of
from zonemesh.balancer.strategies.learned.tuner_features import features_of
from zonemesh.balancer.strategies.searching import Searching


@dataclass(frozen=True)
class Tunable(Searching):
    """A search that can take its cost parameters from a policy."""

    policy: str = ""
    """A file written by `zonemesh train --strategy anneal`. Empty keeps the default parameters."""

    def __post_init__(self) -> None:
        super().__post_init__()
        # Read now, so that a bad file is refused before it replaces a working strategy.
        _ = self.network

    @cached_property
    def network(self) -> Policy | None:
        return load_policy(self.policy, "anneal") if self.policy else None

    def cost_parameters(
        self, snapshot: Snapshot, forecast: Forecast, start: Owners
    ) -> CostParameters:
        if self.network is None:
            return super().cost_parameters(snapshot, forecast, start)
        first = bool((snapshot.owners == NOBODY).all())
        features = features_of(forecast, snapshot.capacities, start, first)
        return parameters_of(self.network.action(features))
