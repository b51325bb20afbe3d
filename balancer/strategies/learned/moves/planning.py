"""One plan in the making: lists of moves are offered, and a policy picks from each."""

import numpy as np

from zonemesh.arrays import FloatArray, Owners
from zonemesh.balancer.search.forecast import Forecast
from zonemesh.balancer.strategies.learned.moves.draft import OFFERED, make_move, new_draft
from zonemesh.balancer.strategies.learned.moves.inputs import tables_of
from zonemesh.balancer.strategies.learned.moves.loop import finish_plan, offer_list
from zonemesh.balancer.strategies.learned.moves.network import (
    SERVER_LAYERS,
    change_weights,
)
from zonemesh.balancer.strategies.learned.moves.observation import first_observation
from zonemesh.balancer.strategies.learned.moves.regions import new_regions
from zonemesh.balancer.strategies.learned.policy import Policy


class Planning:
    """Training goes through a plan list by list, and serving runs the same steps in one kernel.

    Args:
        forecast: The crowd.
        capacities: The fleet.
        margin: The strategy's setting. The wider it is, the less exact a plan's balance need be.
        homes: The plan in force.
        start: That plan with every cell placed, and no fragment.
        patience: The plan is finished when every server's last so many lists were declined.
    """

    def __init__(
        self,
        forecast: Forecast,
        capacities: FloatArray,
        margin: float,
        homes: Owners,
        start: Owners,
        patience: int,
    ) -> None:
        self.forecast, self.tables = forecast, tables_of(forecast, capacities, margin)
        self.draft = new_draft(self.tables, capacities, homes, start, patience)
        self.observation = first_observation(self.draft, self.tables, margin)
        self._state = self.draft, self.tables, new_regions(len(start), len(capacities))

    def offer_list(self, seed: int) -> bool:
        """Draw the next list, and update `observation`. False if the plan is finished."""
        return offer_list(*self._state, self.observation, seed)

    def choose(self, move: int) -> None:
        """Make a move on the list. Move 0 declines the list, and so does a masked one."""
        make_move(self.draft, move if 0 < move < self.draft.counters[OFFERED] else 0)

    def finish(self, policy: Policy, seed: int) -> Owners:
        """Make the policy's best move on every list, and return the plan."""
        weights = change_weights(policy.layers, self.observation[None])[0].astype(np.float32)
        finish_plan(*self._state, self.observation, policy.layers[:SERVER_LAYERS], weights, seed)
        return self.draft.owners
