"""The compiled loop over a plan's lists of moves: one turn of it, or all of it."""

import numpy as np

from zonemesh.arrays import Float32Array
from zonemesh.balancer.strategies.learned.moves.draft import OFFERED, Draft, make_move
from zonemesh.balancer.strategies.learned.moves.network import (
    best_move,
)
from zonemesh.balancer.strategies.learned.moves.observation import observe
from zonemesh.balancer.strategies.learned.moves.offers import offer_next_list
from zonemesh.balancer.strategies.learned.moves.regions import Regions
from zonemesh.balancer.strategies.learned.moves.tables import Tables
from zonemesh.balancer.strategies.learned.policy import Layer
from zonemesh.kernels import kernel


@kernel
def offer_list(
    draft: Draft, tables: Tables, regions: Regions, observation: Float32Array, seed: int
) -> bool:
    """Draw the next list and observe it. False if the plan is finished."""
    np.random.seed(seed)
    offered = offer_next_list(draft, tables, regions)
    if offered:
        observe(draft, tables, observation)
    return offered


@kernel(nogil=True)
def finish_plan(
    draft: Draft,
    tables: Tables,
    regions: Regions,
    observation: Float32Array,
    layers: tuple[Layer, ...],
    weights: Float32Array,
    seed: int,
) -> None:
    """Make the network's best move on every list."""
    np.random.seed(seed)
    while offer_next_list(draft, tables, regions):
        observe(draft, tables, observation)
        make_move(draft, best_move(observation, draft.counters[OFFERED], layers, weights))
