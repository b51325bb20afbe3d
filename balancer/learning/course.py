"""A case made ready for training: each moment of planning, and what really followed it.

Loads do not depend on the plan, so all of this is worked out once and replayed many times.
"""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from balancer.arrays import Floats, Owners
from balancer.cases import Case
from balancer.load import Load
from balancer.pairs import CellPairs
from balancer.scores import HANDOFF_COST, forced
from balancer.snapshot import Snapshot, Tracker, snapshot_of
from balancer.strategies.policy import Singles
from balancer.strategies.ppo_draft import SIDE_PRICE
from balancer.strategies.ppo_prospect import Prospect, handoff_price, prospect_of
from balancer.world import Setup

# How much each interval counts against the one before. Later plans soon correct the balance, but a
# border tends to stay where it was put.
_PEAK_DISCOUNT = 0.6
_BORDER_DISCOUNT = 0.8
_PEAK_INTERVALS = 5
# Softening the maximum a little also credits relief of the server that was nearly the busiest.
_SOFTNESS = 0.03
_SPREAD_PRICE = 0.3
# CellPairs drops faint values, so prices are kept in millionths.
_MILLION = 1e6


@dataclass(frozen=True, eq=False)
class Turn:
    """A moment of planning. The policy sees the prospect; the rest is hindsight."""

    load: Load
    prospect: Prospect
    shares: Singles
    """For each coming frame, each cell's share of the load."""
    discounts: Floats
    borders: CellPairs
    """The coming waste of cutting each pair of cells, in millionths."""
    forced_price: float

    def waste(self, sides: np.ndarray, capacities: Floats, before: Owners, after: Owners) -> float:
        """The discounted waste, in intervals, that follows if this plan is made and kept."""
        return (
            _peaks(self.shares, self.discounts, after, capacities / capacities.sum())
            + self.borders.cut(after) / _MILLION
            + forced(self.load, before, after) * self.forced_price
            + SIDE_PRICE * _sides_cut(sides, after)
        )


@dataclass(frozen=True, eq=False)
class Course:
    setup: Setup
    turns: list[Turn]

    def snapshot(self, turn: Turn, capacities: Floats, owners: Owners | None) -> Snapshot:
        """Enough of a snapshot to place cells, with no past."""
        return snapshot_of(self.setup.world, turn.load, capacities, owners)


def course_of(case: Case) -> Course:
    """The turns of a case that have avatars, and a frame after them."""
    timing, tracker = case.timing, Tracker(case.setup.world)
    stride = timing.frames_per_plan
    interval = stride * timing.step
    shares = np.zeros((case.frame_count, case.setup.world.cells), np.float32)
    seen: list[tuple[Load, Prospect]] = []
    borders: list[CellPairs] = []
    for index, load in enumerate(case.loads()):
        tracker.observe(index * timing.step, load)
        shares[index] = load.weights / max(load.weights.sum(), 1)
        if index:
            borders[-1] = borders[-1].mix(1, _border_prices(load), _MILLION / stride)
        if index % stride == 0:
            prospect = prospect_of(tracker.snapshot(case.setup.capacities, None, interval))
            seen.append((replace(load, flows=CellPairs.empty(), outlook=None), prospect))
            borders.append(CellPairs.empty())
    discounts = _PEAK_DISCOUNT ** (np.arange(_PEAK_INTERVALS * stride) // stride) / stride
    turns, coming = [], CellPairs.empty()
    for number, (load, prospect) in reversed(list(enumerate(seen))):
        coming = borders[number].mix(1, coming, _BORDER_DISCOUNT)
        following = shares[number * stride + 1 :][: len(discounts)]
        if len(following) and load.heads.any():
            price = handoff_price(HANDOFF_COST, load.heads.sum()) / interval
            turns.append(Turn(load, prospect, following, discounts, coming, price))
    # The last turns have too little future to repay a move, and would teach the policy to idle.
    return Course(case.setup, turns[::-1][: max(1, len(turns) - _PEAK_INTERVALS)])


def _border_prices(load: Load) -> CellPairs:
    price = handoff_price(HANDOFF_COST, load.heads.sum())
    return load.links.mix(1 / max(load.pairs, 1), load.flows, price)


@njit(cache=True)
def _peaks(shares: Singles, discounts: Floats, owners: Owners, capacities: Floats) -> float:
    total, loads = 0.0, np.empty(len(capacities) + 1)
    for frame in range(len(shares)):
        loads[:] = 0
        for cell, owner in enumerate(owners):
            loads[owner + 1] += shares[frame, cell]
        use = loads[1:] / capacities
        top = use.max()
        soft = top + _SOFTNESS * np.log(np.exp((use - top) / _SOFTNESS).sum())
        # An idle server costs nothing until load can be passed to it, which takes several moves.
        spread = (capacities * (use - 1) ** 2).sum()
        total += discounts[frame] * (soft + _SPREAD_PRICE * spread)
    return total


@njit(cache=True)
def _sides_cut(sides: np.ndarray, owners: Owners) -> float:
    cut = 0
    for cell, owner in enumerate(owners):
        for side in range(2):
            cut += sides[cell, side] >= 0 and owners[sides[cell, side]] != owner
    return cut / (2 * len(owners))
