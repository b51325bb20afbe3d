"""What the strategies that serve a trained policy share."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.policy_file import load_policy


@dataclass(frozen=True)
class Learned(Strategy):
    """A strategy whose choices come from a trained network."""

    policy: str = ""
    """A file written by `zonemesh train`, or `untrained`. Empty is the shipped policy."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        # Read now, so that a bad file is refused before it replaces a working strategy.
        _ = self.network

    @cached_property
    def network(self) -> Policy:
        return load_policy(self.policy, self.name)


def with_network(strategy: Strategy, network: Policy) -> Strategy:
    """A copy of a strategy that serves a policy which is in no file."""
    strategy = copy.copy(strategy)
    vars(strategy)["network"] = network
    return strategy
