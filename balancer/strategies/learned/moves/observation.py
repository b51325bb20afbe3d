"""What the policy sees of a list of moves. No input is a cost: it learns how to weigh them.

Each input is a share or a ratio, so one policy serves every size of grid, crowd and fleet.
"""

import math

import numpy as np

from zonemesh.arrays import Float32Array
from zonemesh.balancer.strategies.learned.moves.draft import (
    CHANGE_CELLS,
    CHANGES,
    MOVES,
    OFFERED,
    TRIO,
    Draft,
    inlined_kernel,
    leaf_kernel,
)
from zonemesh.balancer.strategies.learned.moves.tables import (
    LASTING,
    LATER,
    LATEST,
    SIDE,
    SOON,
    SOON_LINKS,
    TRAFFIC,
    UNREST,
    Tables,
)

SERVER_INPUTS, CHANGE_INPUTS, SITUATION_INPUTS = 15, 9, 8
CAPACITY = SERVER_INPUTS - 1
"""The input that is the server's share of the fleet's capacity."""
LIMIT = 100.0
"""No input is further from 0 than this, however strange the world."""
UNIT = 0.2
"""The difference in utilisation that makes one unit of input."""

# The parts of an observation, after the mask of the moves.
SERVERS_AT = MOVES
CHANGES_AT = SERVERS_AT + MOVES * TRIO * SERVER_INPUTS
SITUATION_AT = CHANGES_AT + MOVES * CHANGE_INPUTS
SCALE_AT = SITUATION_AT + SITUATION_INPUTS
"""A factor for the moves' scores, which are smaller in a larger fleet. It changes no ranking."""
SIZE = SCALE_AT + 1

_SCALE_PER_SERVER = 250.0


def first_observation(draft: Draft, tables: Tables, margin: float) -> Float32Array:
    """An observation with no moves yet. It holds what stays the same throughout a plan."""
    servers, shares = len(draft.fleet) - 1, draft.fleet[:-1, 0]
    lasting_peak = (draft.totals[:-1, [LATEST, LASTING]] / shares[:, None]).max(axis=0).min()
    least_peak = max(1.0, tables.cells[:, LATEST].max() / shares.max())
    situation = (
        math.log(servers / 8),
        2 * math.log(tables.every / 5),
        math.log(tables.avatars / servers / 60) / 2,
        3 * tables.pairs[:, SOON_LINKS].sum() - 1.5,
        math.log(tables.crossings / 0.1 + 0.1),
        5 * (lasting_peak - least_peak),
        float((draft.homes < 0).all()),
        margin,
    )
    observation = np.zeros(SIZE, np.float32)
    rows = observation[SERVERS_AT:CHANGES_AT].reshape(-1, SERVER_INPUTS)
    rows[:, 12:CAPACITY] = situation[0], min(margin, 2.5)
    observation[SITUATION_AT:SCALE_AT] = np.clip(situation, -2.5, 2.5)
    observation[SCALE_AT] = math.log(_SCALE_PER_SERVER * servers)
    return observation


@inlined_kernel
def _two_highest(draft: Draft, column: int) -> tuple[float, float]:
    highest = second = 0.0
    for server in range(len(draft.fleet) - 1):
        used = draft.totals[server, column] / draft.fleet[server, 0]
        highest, second = max(highest, used), max(second, min(highest, used))
    return highest, second


@inlined_kernel
def _bounded(value: float) -> float:
    return min(max(value, -LIMIT), LIMIT)


@leaf_kernel
def observe(draft: Draft, tables: Tables, observation: Float32Array) -> None:
    """Write the list on offer into an observation. Masked moves keep stale numbers."""
    servers, offered = len(draft.fleet) - 1, draft.counters[OFFERED]
    highest, second = _two_highest(draft, SOON)
    highest_later, second_later = _two_highest(draft, LATER)
    top, top_later = (highest + second) / 2, (highest_later + second_later) / 2
    spread = 0.0
    for server in range(servers):
        spread += math.sqrt(max(draft.totals[server, TRAFFIC], 0)) / draft.fleet[server, 0]
    spread, lead = min(2 * spread / servers, 3.0), min((highest - second) / UNIT, 3.0)
    lead_later = min((highest_later - second_later) / UNIT, 3.0)

    for slot in range(TRIO):
        share, joined = draft.fleet[draft.trio[slot], 0], draft.fleet[draft.trio[slot], 1]
        scale = 1 / share / UNIT
        for move in range(offered):
            totals = draft.moves[move, slot]
            inputs = observation[SERVERS_AT + (move * TRIO + slot) * SERVER_INPUTS :]
            soon, later = totals[SOON] * scale, totals[LATER] * scale
            inputs[0] = _bounded(max(soon - top / UNIT, -5.0))
            inputs[1] = _bounded(max(later - top_later / UNIT, -5.0))
            inputs[2] = min(max(totals[LATEST] * scale - soon, -2.0), 2.0)
            inputs[3] = min(max(totals[LASTING] * scale - soon, -4.0), 4.0) / 2
            inputs[4] = _bounded(math.sqrt(max(totals[UNREST], 0)) * scale * 0.4)
            inputs[5] = _bounded(math.sqrt(max(totals[TRAFFIC], 0)) * scale)
            inputs[6] = min(soon * UNIT - 1, 1.0) * 2
            inputs[7] = min(later * UNIT - 1, 1.0) * 2
            inputs[8], inputs[9], inputs[10] = spread, lead, lead_later
            inputs[11], inputs[CAPACITY] = joined, share

    # Borders of empty ground, and moves of empty cells, are counted in small units.
    length = 0.02 / math.sqrt(len(draft.owners) * servers)
    for move in range(MOVES):
        observation[move] = move < offered
    for move in range(offered):
        inputs = observation[CHANGES_AT + move * CHANGE_INPUTS :]
        for column in range(CHANGE_INPUTS - 1):
            inputs[column] = _bounded(draft.moves[move, CHANGES, column] / 2)
        inputs[SIDE] = draft.moves[move, CHANGES, SIDE] * length
        inputs[CHANGE_CELLS] = draft.moves[move, CHANGES, CHANGE_CELLS] * length / 10
        inputs[CHANGE_INPUTS - 1] = (move > 0) * 0.1 / _SCALE_PER_SERVER / servers
