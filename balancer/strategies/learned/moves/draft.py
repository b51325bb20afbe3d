"""A plan being made, and the list of moves now on offer for it.

A list concerns three servers. Each move is built by handing cells over one at a time, noting the
totals that result, and putting the cells back. Move 0 of every list changes nothing.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import NOBODY, Float32Array, FloatArray, Int32Array, Mask, Owners
from zonemesh.balancer.strategies.learned.moves.tables import AREA, FORCED, TRAFFIC, Tables
from zonemesh.kernels import kernel

MOVES = 32
"""The most moves in a list."""
BUILDING, BOOKMARK = MOVES, MOVES + 1
"""Two further entries of `Draft.moves`: the move being built, and a point to return to."""
TRIO = 3

# A move's totals have a row for each server of the trio: the columns of `Tables.cells` up to
# AREA, then the TRAFFIC across its border. The last row holds the move's changes: the columns of
# `Tables.pairs` up to SIDE, summed over the borders, then these two.
CHANGES, CHANGE_FORCED, CHANGE_CELLS = TRIO, 6, 7
_COLUMNS = 8
CELL, GIVER, TAKER, PREVIOUS = range(4)
"""Columns of `Draft.steps`."""
OFFERED, STEPS, LAST_STEP, SERVER, LISTS_LEFT, PATIENCE, ROUGH_ROUNDS = range(7)
"""Entries of `Draft.counters`."""

_SPARE_LISTS = 12

# These kernels allocate nothing. Counting references to a draft's arrays would double their time.
leaf_kernel = kernel(fastmath=True, error_model="numpy", _nrt=False)
inlined_kernel = kernel(fastmath=True, error_model="numpy", _nrt=False, forceinline=True)


class Draft(NamedTuple):
    """The state of one plan. Tables by server end with a dummy, which fills a trio of two."""

    owners: Owners
    homes: Owners
    """The plan in force. Handoffs are counted against it."""
    fleet: FloatArray
    """By server: its share of the capacity, and 1 if it has just joined."""
    totals: Float32Array
    """By server, as in a move's totals."""
    declined: Int32Array
    """By server, how many of its lists in a row the policy has declined."""
    changed: Mask
    """By server, whether a move has changed its region in this round of the servers."""
    counters: Int32Array
    trio: Int32Array
    slots: Int32Array
    """By server, its place in the trio, or −1."""
    moves: Float32Array
    """The totals after each move on offer."""
    last_steps: Int32Array
    """For each move on offer, its last row of `steps`; −1 for none."""
    steps: Int32Array
    """Cells handed over, each with the step before it. Moves share their first steps."""


def new_draft(
    tables: Tables, capacities: FloatArray, homes: Owners, start: Owners, patience: int
) -> Draft:
    """A draft that begins at `start`, a plan with no fragment.

    It is finished when the policy has declined `patience` lists in a row for every server.
    """
    servers = len(capacities)
    has_cells = np.bincount(homes + 1, minlength=servers + 1)[1:] > 0
    fleet = np.ones((servers + 1, 2))
    fleet[:servers] = np.column_stack([capacities / capacities.sum(), has_cells.any() & ~has_cells])
    # The limit ends the plan of a policy that never declines.
    most_lists = servers * (2 * patience + _SPARE_LISTS)
    # Once borders are fine-tuned, no large move can compete. So a first plan starts with those.
    rough_rounds = 0 if has_cells.any() else patience * 2 // 3
    draft = Draft(
        owners=start.astype(np.int32),
        homes=homes.astype(np.int32),
        fleet=fleet,
        totals=np.zeros((servers + 1, _COLUMNS), np.float32),
        declined=np.zeros(servers + 1, np.int32),
        changed=np.zeros(servers + 1, np.bool_),
        counters=np.array([0, 0, -1, servers, most_lists, patience, rough_rounds], np.int32),
        trio=np.zeros(TRIO, np.int32),
        slots=np.full(servers + 1, -1, np.int32),
        moves=np.zeros((MOVES + 2, TRIO + 1, _COLUMNS), np.float32),
        last_steps=np.full(MOVES + 2, -1, np.int32),
        steps=np.empty((4 * len(start) + 512, 4), np.int32),
    )
    _add_up(tables, draft.owners, draft.totals)
    return draft


@leaf_kernel
def _add_up(tables: Tables, owners: Owners, totals: Float32Array) -> None:
    for cell in range(len(owners)):
        owner = owners[cell]
        if owner != NOBODY:
            for column in range(AREA + 1):
                totals[owner, column] += tables.cells[cell, column]
            for entry in range(tables.starts[cell], tables.starts[cell + 1]):
                apart = owners[tables.others[entry]] != owner
                totals[owner, TRAFFIC] += apart * tables.pairs[tables.rows[entry], TRAFFIC]


@leaf_kernel
def begin_list(draft: Draft, first: int, second: int, third: int) -> None:
    """Start a list for three servers, with the move that changes nothing."""
    for server in draft.trio:
        draft.slots[server] = -1
    draft.trio[0], draft.trio[1], draft.trio[2] = first, second, third
    for slot in range(TRIO):
        draft.slots[draft.trio[slot]] = slot
        for column in range(_COLUMNS):
            draft.moves[BUILDING, slot, column] = draft.totals[draft.trio[slot], column]
    draft.counters[OFFERED] = draft.counters[STEPS] = 0
    offer(draft)


@inlined_kernel
def hand_over(draft: Draft, tables: Tables, cell: int, taker: int) -> None:
    """Add one step to the move being built."""
    owners, totals, pairs = draft.owners, draft.moves[BUILDING], tables.pairs
    giver = owners[cell]
    losing, gaining = np.uint32(draft.slots[giver]), np.uint32(draft.slots[taker])
    lost = gained = np.float32(0)
    for entry in range(np.uint32(tables.starts[cell]), np.uint32(tables.starts[cell + 1])):
        owner, row = owners[np.uint32(tables.others[entry])], np.uint32(tables.rows[entry])
        left, joined = np.float32(owner == giver), np.float32(owner == taker)
        for column in range(TRAFFIC):
            totals[CHANGES, column] += (left - joined) * pairs[row, column]
        lost += (np.float32(1) - left - left) * pairs[row, TRAFFIC]
        gained += (np.float32(1) - joined - joined) * pairs[row, TRAFFIC]
    totals[losing, TRAFFIC] -= lost
    totals[gaining, TRAFFIC] += gained
    for column in range(AREA + 1):
        totals[losing, column] -= tables.cells[cell, column]
        totals[gaining, column] += tables.cells[cell, column]
    leaves_home = np.float32(draft.homes[cell] == giver) - np.float32(draft.homes[cell] == taker)
    totals[CHANGES, CHANGE_FORCED] += leaves_home * tables.cells[cell, FORCED]
    totals[CHANGES, CHANGE_CELLS] += leaves_home

    owners[cell], step, steps = taker, draft.counters[STEPS], draft.steps
    steps[step, CELL], steps[step, GIVER], steps[step, TAKER] = cell, giver, taker
    steps[step, PREVIOUS] = draft.counters[LAST_STEP]
    draft.counters[LAST_STEP], draft.counters[STEPS] = step, step + 1


@inlined_kernel
def _copy_totals(draft: Draft, source: int, target: int) -> None:
    for row in range(TRIO + 1):
        for column in range(_COLUMNS):
            draft.moves[target, row, column] = draft.moves[source, row, column]


@inlined_kernel
def offer(draft: Draft) -> None:
    """Put the move being built on the list, if there is room."""
    move = draft.counters[OFFERED]
    if move < MOVES:
        _copy_totals(draft, BUILDING, move)
        draft.last_steps[move] = draft.counters[LAST_STEP]
        draft.counters[OFFERED] = move + 1


@inlined_kernel
def bookmark(draft: Draft) -> None:
    """Remember the move being built, for `undo_to(draft, BOOKMARK)`."""
    _copy_totals(draft, BUILDING, BOOKMARK)
    draft.last_steps[BOOKMARK] = draft.counters[LAST_STEP]


@inlined_kernel
def undo_to(draft: Draft, move: int) -> None:
    """Take back the steps since an earlier move on the list."""
    step = draft.counters[LAST_STEP]
    while step != draft.last_steps[move]:
        draft.owners[draft.steps[step, CELL]] = draft.steps[step, GIVER]
        step = draft.steps[step, PREVIOUS]
    draft.counters[LAST_STEP] = step
    _copy_totals(draft, move, BUILDING)


@leaf_kernel
def make_move(draft: Draft, move: int) -> None:
    """Carry out a move on the list, which uses the list up. Move 0 declines it."""
    draft.counters[OFFERED] = 1
    if move == 0:
        draft.declined[draft.trio[0]] += 1
        return
    # Reverse the links between its steps, to make them in their first order.
    steps, step, following = draft.steps, draft.last_steps[move], np.int32(-1)
    while step >= 0:
        previous, steps[step, PREVIOUS] = steps[step, PREVIOUS], following
        step, following = previous, step
    while following >= 0:
        draft.owners[steps[following, CELL]] = steps[following, TAKER]
        for server in steps[following, GIVER], steps[following, TAKER]:
            draft.declined[server], draft.changed[server] = 0, True
        following = steps[following, PREVIOUS]
    for slot in range(TRIO):
        for column in range(_COLUMNS):
            draft.totals[draft.trio[slot], column] = draft.moves[move, slot, column]
