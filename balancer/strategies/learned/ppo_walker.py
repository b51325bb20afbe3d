"""The agent of Park, Kim and Cho (2019), which divides the world afresh by walking over it."""

from dataclasses import dataclass

from zonemesh.arrays import Owners
from zonemesh.balancer.model.placement import completed
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.learned.contract import Learned
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.policy_file import check_fit
from zonemesh.balancer.strategies.learned.walk import Walk


def walk_division(network: Policy, snapshot: Snapshot, seed: int) -> Owners:
    """The walk's own division, in which the last servers may be left with nothing."""
    check_fit(network, snapshot.world)
    weights = snapshot.latest.weights
    walk = Walk(snapshot.world, weights, snapshot.capacities, network.observation, seed)
    while not walk.done:
        walk.act(network.action(walk.observe()))
    return walk.owners


@dataclass(frozen=True)
class PpoWalker(Learned):
    """Park, Kim and Cho's PPO agent walks the grid and fills one server after another."""

    name = "ppo-walker"

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        return completed(snapshot, walk_division(self.network, snapshot, seed))
