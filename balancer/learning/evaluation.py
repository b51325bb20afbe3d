"""How trained policies do on what they never trained on, by the product's own scorer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.offline.comparison.runs import Result, play
from zonemesh.balancer.offline.papers.park_setting import park_snapshot
from zonemesh.balancer.offline.simulator import planner_for
from zonemesh.balancer.strategies.learned.contract import with_network
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.ppo_walker import walk_division
from zonemesh.balancer.strategies.planning import outcome
from zonemesh.balancer.strategies.registry import strategy_from

PAPER_DIVISIONS = 40


def wastes(case: Case, policies: Sequence[Policy], rivals: Sequence[str] = ()) -> list[float]:
    """The waste of each policy on a case, then of each named strategy; NaN where one failed."""
    strategies = [with_network(strategy_from(policy.strategy), policy) for policy in policies]
    planners = [planner_for(each) for each in (*strategies, *map(strategy_from, rivals))]
    results = play(case, planners, lambda share: None)
    return [each.figures.waste if isinstance(each, Result) else math.nan for each in results]


@dataclass(frozen=True)
class Divisions:
    """Means over divisions in Park, Kim and Cho's setting."""

    fragments: float
    fragment_groups: float
    peak: float
    unused_servers: float


def divisions(policy: Policy) -> Divisions:
    """A walker's own divisions, before any server that it left out is given cells."""
    rows = []
    for seed in range(PAPER_DIVISIONS):
        snapshot = park_snapshot(seed)
        owners = walk_division(policy, snapshot, seed)
        figures = outcome(snapshot, owners)
        unused = snapshot.servers - len(np.unique(owners))
        rows.append((figures.fragments, figures.fragment_groups, figures.peak, unused))
    return Divisions(*np.mean(rows, axis=0).tolist())
