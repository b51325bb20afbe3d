"""`anneal`'s cost of each move that `ppo` is offered: a target to imitate, and a baseline."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.search.cost import (
    LATER,
    SOON,
    VARIANCE,
    CostModel,
    best_levels,
    cells_of,
    expected_peak,
    tally,
)
from zonemesh.balancer.search.cost_model import cost_model_of
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.learned.moves.draft import (
    CELL,
    GIVER,
    MOVES,
    OFFERED,
    PREVIOUS,
    STEPS,
    TRIO,
    Draft,
)
from zonemesh.balancer.strategies.learned.moves.planning import Planning
from zonemesh.balancer.strategies.learned.ppo import Ppo
from zonemesh.kernels import kernel

# A move must save this much waste, divided by the number of servers, to be worth making.
_LEAST_SAVING = 8e-4


class Teacher:
    """Follows one plan, and says what each move on offer would save by `anneal`'s cost."""

    def __init__(self, planning: Planning, capacities: FloatArray, margin: float) -> None:
        homes = planning.draft.homes
        costs = cost_model_of(planning.forecast, capacities, homes, CostParameters(), margin)
        self.costs, self._planning = costs, planning
        owners, everyone = planning.draft.owners, np.ones(len(costs.scales), bool)
        self._loads = np.zeros((len(everyone), 3))
        tally(costs, owners, cells_of(owners, everyone), everyone, self._loads)
        self._levels = best_levels(costs, self._loads)
        self._loads_after = np.zeros((MOVES, *self._loads.shape))

    def savings(self) -> FloatArray:
        """For each move on the list, the fall in cost. It is 0 for masked moves."""
        draft = self._planning.draft
        return _savings(self.costs, draft, self._loads, self._levels, self._loads_after)

    def choose(self, move: int) -> None:
        """Make a move. Unless it is 0, `savings` must have been called for its list."""
        if move:
            self._loads = self._loads_after[move].copy()
            self._levels = best_levels(self.costs, self._loads)
        self._planning.choose(move)


@dataclass(frozen=True)
class Greedy(Ppo):
    """Picks from `ppo`'s lists of moves by `anneal`'s cost, with no network."""

    def pick_moves(self, planning: Planning, snapshot: Snapshot, seed: int) -> Owners:
        teacher = Teacher(planning, snapshot.capacities, self.margin)
        random = np.random.default_rng(seed)
        while planning.offer_list(int(random.integers(2**31))):
            teacher.choose(int(teacher.savings().argmax()))
        return planning.draft.owners


@kernel
def _step_changes(costs: CostModel, draft: Draft) -> FloatArray:
    """After each of the draft's steps: the change in each trio server's loads, then in the rest."""
    owners, steps, count = draft.owners, draft.steps, draft.counters[STEPS]
    changes, last = np.zeros((count + 1, TRIO + 1, 3)), -1
    for step in range(count + 1):
        previous = steps[step, PREVIOUS] if step < count else -1
        while last != previous:
            owners[steps[last, CELL]], last = steps[last, GIVER], steps[last, PREVIOUS]
        if step == count:
            break
        cell, giver, taker, _ = steps[step]
        cost = costs.moves[cell] * (
            int(costs.homes[cell] == giver) - int(costs.homes[cell] == taker)
        )
        lost = gained = costs.weights[cell, VARIANCE]
        for pair in range(costs.starts[cell], costs.starts[cell + 1]):
            other = owners[costs.others[pair]]
            cost += costs.cuts[pair, 0] * (int(other == giver) - int(other == taker))
            lost += costs.cuts[pair, 1] * (1 - 2 * (other == giver))
            gained += costs.cuts[pair, 1] * (1 - 2 * (other == taker))
        for row in range(TRIO + 1):
            for column in range(3):
                changes[step, row, column] = changes[previous, row, column]
        for column in (SOON, LATER):
            changes[step, draft.slots[giver], column] -= costs.weights[cell, column]
            changes[step, draft.slots[taker], column] += costs.weights[cell, column]
        changes[step, draft.slots[giver], VARIANCE] -= lost
        changes[step, draft.slots[taker], VARIANCE] += gained
        changes[step, TRIO, 0] += cost
        owners[cell], last = taker, step
    return changes


@kernel
def _savings(
    costs: CostModel,
    draft: Draft,
    loads: FloatArray,
    levels: tuple[float, float],
    loads_after: FloatArray,
) -> FloatArray:
    changes, savings, strains = _step_changes(costs, draft), np.zeros(MOVES), np.empty(len(loads))
    before = expected_peak(costs, loads, levels, strains) - _LEAST_SAVING / len(loads)
    for move in range(1, draft.counters[OFFERED]):
        change, after = changes[draft.last_steps[move]], loads_after[move]
        for server in range(len(loads)):
            slot = draft.slots[server]
            for column in range(3):
                after[server, column] = loads[server, column] + (slot >= 0) * change[slot, column]
        savings[move] = before - expected_peak(costs, after, levels, strains) - change[TRIO, 0]
    return savings
