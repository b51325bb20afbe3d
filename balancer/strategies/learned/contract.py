"""What the strategies that serve a trained policy share."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.policy_file import load_policy


@dataclass(frozen=True)
class Learned(Strategy):
    """A strategy whose choices come from a trained network."""

    policy: str = ""
    """A file written by `zonemesh train`. Empty is the policy shipped in the package."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        # Read now, so that a bad file is refused before it replaces a working strategy.
        _ = self.network

    @cached_property
    def network(self) -> Policy:
        return load_policy(self.policy, self.name)

    @classmethod
    def serving(cls, network: Policy) -> Self:
        """The strategy with a policy that is in no file."""
        strategy = cls()
        vars(strategy)["network"] = network
        return strategy
