"""What `ppo`'s policy sees: a row for stopping, and a row for each move on a shortlist.

A move's row says what it would change, as a direction and a size. Neither depends on the size of
the grid, the crowd or the fleet, so one policy serves them all.
"""

import math

import numpy as np

from balancer.arrays import Floats, Ints, Keys
from balancer.compiling import inner_kernel, kernel
from balancer.strategies.policy import Singles, View
from balancer.strategies.ppo_draft import (
    BAR,
    SIDE_PRICE,
    SIDES,
    Draft,
    excess,
    least,
    rough_cost,
    set_bar,
    take_back,
)
from balancer.strategies.ppo_moves import KINDS, carried_out
from balancer.strategies.ppo_prospect import BLEND, LASTING, LATER, SOON, TREND, VARIANCE
from balancer.strategies.ppo_shortlist import proposed_moves

STOP = 0
_ROWS = 9
_FIGURES = 12
_WIDTH = _FIGURES + KINDS + 12
VIEW = View(_ROWS, _ROWS, _WIDTH)

_SOFTNESS = 0.05


@inner_kernel
def _figures(draft: Draft) -> Floats:
    """The totals; the expected peak, the plain peak and the spread; a soft peak by forecast."""
    loads, shares, figures = draft.loads, draft.shares, np.zeros(_FIGURES)
    for column in range(BAR):
        figures[column] = draft.totals[column] * (SIDE_PRICE if column == SIDES else 1)
    for server, share in enumerate(shares):
        load = loads[server, BLEND]
        figures[5] += excess(load, loads[server, VARIANCE], share, draft.totals[BAR])
        figures[6] = max(figures[6], load / share / 2)
        figures[7] += (load - share) ** 2 / share / 2
    for index, column in enumerate((SOON, LATER, TREND, LASTING)):
        top = total = 0.0
        for server, share in enumerate(shares):
            top = max(top, loads[server, column] / share)
        for server, share in enumerate(shares):
            total += math.exp((loads[server, column] / share - top) / _SOFTNESS)
        figures[8 + index] = (top + _SOFTNESS * math.log(total)) / 2
    return figures


@inner_kernel
def _border(draft: Draft) -> Ints:
    found, count = np.empty(len(draft.owners) + 1, np.int32), 0
    for cell, owner in enumerate(draft.owners):
        touches = False
        for side in range(4):
            near = draft.sides[cell, side]
            touches |= near >= 0 and draft.owners[near] != owner
        found[count] = cell
        count += touches
    return found[:count]


@inner_kernel
def _describe(row: Singles, draft: Draft, changes: Floats, gain: float, unit: float) -> None:
    size = 1e-12
    for change in changes:
        size += abs(change)
    for index, change in enumerate(changes):
        row[index] = 4 * change / size
    row[-1] = 4 * gain / size
    row[-2] = math.asinh(4 * gain / unit) / 2
    row[-3] = max(math.log(size / unit) / 3, -2.0)
    row[-4] = math.log(draft.journal[0, 0]) / 2


@inner_kernel
def _is_new(gain: float, gains: Floats) -> bool:
    """Two ways to one plan have one gain, and need one row. A move with no effect needs none."""
    new = abs(gain) > 1e-13
    for other in gains:
        new &= abs(gain - other) > 1e-13
    return new


@kernel
def advanced(draft: Draft, moves: Keys, action: int, unit: float) -> Singles:
    """The observation after the move at row `action` of `moves`, which gets the next shortlist.

    At STOP no move is made, which gives a draft's first observation.
    """
    if action != STOP:
        kind, cell, taker = moves[action, 0], moves[action, 1], moves[action, 2]
        carried_out(draft, kind, cell, taker, _border(draft))
        draft.picked[cell], draft.journal[0, 0] = True, 0
    set_bar(draft)
    border, use = _border(draft), draft.loads[:, BLEND] / draft.shares
    loads, totals = draft.loads.copy(), draft.totals.copy()
    figures, cost = _figures(draft), rough_cost(draft)
    observation = np.zeros(_ROWS * (1 + _WIDTH), np.float32)
    rows, gains = observation[_ROWS:].reshape(_ROWS, _WIDTH), np.full(_ROWS, -np.inf)
    gains[STOP] = np.inf
    for kind, cell, taker in proposed_moves(draft, border, use):
        donor, slot = draft.owners[cell], least(gains)
        if carried_out(draft, kind, cell, taker, border):
            gain = cost - rough_cost(draft)
            if gain > gains[slot] and _is_new(gain, gains):
                gains[slot], row = gain, rows[slot]
                moves[slot, 0], moves[slot, 1], moves[slot, 2] = kind, cell, taker
                _describe(row, draft, _figures(draft) - figures, gain, unit)
                for other in range(KINDS):
                    row[_FIGURES + other] = other == kind
                row[-5] = math.asinh(4 * (use[donor] - totals[BAR]))
                row[-6] = math.asinh(4 * (use[taker] - totals[BAR]))
                row[-7] = math.asinh(4 * (draft.loads[taker, BLEND] / draft.shares[taker] - 1))
                row[-8] = math.log(draft.shares[taker] / draft.shares[donor]) / 2
        take_back(draft, loads, totals)
    for slot in range(_ROWS):
        observation[slot] = gains[slot] > -np.inf
        rows[slot, -9] = slot == STOP
        rows[slot, -10] = math.asinh(4 * (use[least(-use)] - 1))
        rows[slot, -11] = math.log(unit * len(use)) / 2 + 1
        rows[slot, -12] = math.log(len(use) / 8) / 2
    return observation
