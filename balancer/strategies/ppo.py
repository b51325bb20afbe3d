"""The learned live policy: from the plan in force, it makes one move after another, or stops."""

from dataclasses import dataclass

import numpy as np

from balancer.arrays import NOBODY, Floats, Owners
from balancer.placement import mended
from balancer.snapshot import Snapshot
from balancer.strategies.learned import Learned
from balancer.strategies.policy import Policy
from balancer.strategies.ppo_draft import draft_of
from balancer.strategies.ppo_features import STOP, VIEW, advanced
from balancer.strategies.ppo_prospect import BLEND, Prospect, prospect_of
from balancer.world import World

_MOVES_PER_SERVER = 12


class Replan:
    """One plan in the making, in training and in service alike."""

    def __init__(
        self, world: World, capacities: Floats, prospect: Prospect, before: Owners, start: Owners
    ) -> None:
        self._draft = draft_of(world, capacities, prospect, before, start)
        self._unit = prospect.unit
        self._moves = np.zeros((VIEW.actions, 3), np.int64)
        self._moves_left = _MOVES_PER_SERVER * len(capacities)
        self.owners = self._draft.owners
        self.observation = advanced(self._draft, self._moves, STOP, self._unit)
        self.done = False

    @property
    def peak(self) -> float:
        """The peak foreseen for the plan so far."""
        return float((self._draft.loads[:, BLEND] / self._draft.shares).max())

    def act(self, action: int) -> bool:
        """Make a move on the shortlist, and say so. Any other action stops."""
        if action == STOP or not self.observation[action]:
            self.done = True
            return False
        self.observation = advanced(self._draft, self._moves, action, self._unit)
        self._moves_left -= 1
        self.done = not self._moves_left
        return True


@dataclass(frozen=True)
class Ppo(Learned):
    """A policy trained with PPO hands border cells between servers, and keeps regions whole."""

    tolerance: float = 1.0
    """The policy has learned when to do nothing, so it is asked at every chance."""

    name = "ppo"

    @staticmethod
    def played(network: Policy, snapshot: Snapshot, seed: int) -> Owners:
        prospect, start = prospect_of(snapshot), mended(snapshot)
        # A new server's first cells count as its own, or giving them back would seem a saving.
        seeded = (snapshot.owners != NOBODY) & ~np.isin(start, snapshot.owners)
        before = np.where(seeded, start, snapshot.owners)
        replan = Replan(snapshot.world, snapshot.capacities, prospect, before, start)
        while not replan.done:
            replan.act(network.action(replan.observation))
        return replan.owners
