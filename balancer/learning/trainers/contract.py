"""What every training algorithm offers to a run."""

from abc import ABC, abstractmethod
from pathlib import Path

from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.strategies.learned.policy import Layer, View, untrained
from zonemesh.balancer.strategies.learned.policy_file import load_policy
from zonemesh.errors import InputError


def initial_layers(config: TrainingConfig, view: View, member: int = 0) -> tuple[Layer, ...]:
    """The network that training starts from."""
    if config.start_from is None:
        return untrained(view, config.hidden, config.seed + member * 2**32)
    if config.start_from.lower() == "shipped" and config.strategy == "anneal":
        raise InputError("--start-from: no policy is shipped for anneal")
    path = "" if config.start_from.lower() == "shipped" else config.start_from
    policy = load_policy(path, config.strategy)
    if policy.view != view:
        raise InputError(f"--start-from: that policy sees {policy.observation}, on its own grid")
    return policy.layers


class Trainer(ABC):
    """One training algorithm at work on one config."""

    @abstractmethod
    def iterate(self) -> dict[str, float]:
        """Train a little. Gives the `steps` so far, the mean `reward` of an episode, and more."""

    @abstractmethod
    def members(self) -> list[tuple[Layer, ...]]:
        """The layers of each network being trained, the best first."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `restore` needs into an existing folder."""

    @abstractmethod
    def restore(self, folder: Path) -> None:
        """Continue from what `save` wrote in a folder."""

    @abstractmethod
    def close(self) -> None:
        """Stop the processes that the trainer started."""
