"""From a snapshot to the prices that the search weighs against each other."""

import numpy as np

from balancer.arrays import NOBODY, Floats, Ints
from balancer.pairs import CellPairs
from balancer.scores import as_shares, peak
from balancer.search.cost import Prices
from balancer.snapshot import Snapshot
from balancer.world import NORTH, World

# A move is paid for once and helps for some time. This is that time in seconds.
_PAYBACK = 11.5
# An imbalance that has lasted will last. Past a usual excess of peak, each further step of it
# lengthens that time by as much again, up to a limit.
_USUAL_EXCESS, _EXCESS_STEP, _LONGEST_PAYBACK = 0.12, 0.1, 45.0
# Links are cut for longer than the next plan, so their long-run mean counts on top.
_SOON_LINKS, _LASTING_LINKS = 0.7, 0.5
# Few avatars cross any one side, so counted flows are blended with what the head counts suggest.
_SOON_FLOWS, _LASTING_FLOWS, _LIKELY_FLOWS = 0.3, 0.35, 0.35
# With no past to go by: the cells that an avatar enters in a second, and the unrest of a cell.
_FIRST_CROSSINGS, _FIRST_UNREST = 0.1, 0.3
# The parts of a load's variance, from churn inside cells and from avatars crossing its border,
# that are left once it has been foreseen; per second between plans.
_INNER_VARIANCE, _BORDER_VARIANCE = 0.04, 0.27
# Roughly the price of all borders on empty ground: someone will come by.
_BORDERS = 0.025
# Every server is kept in use unless that is dear, and a new one gets near its share.
_FLOOR, _NEW_FLOOR = 0.45, 0.9
# Prices are small, and a table forgets small numbers, so tables hold them in these units.
_TABLE_UNIT = 1e-12


def prices_of(snapshot: Snapshot) -> Prices:
    """The prices for a world that has some load."""
    world, latest, lasting = snapshot.world, snapshot.latest, snapshot.lasting
    no_past = (snapshot.owners == NOBODY).all() and not snapshot.unrest.any()
    heads = (latest.heads + lasting.heads) / 2
    weight_each = (latest.weights + lasting.weights + 1e-9) / (2 * heads + 1e-9)
    avatars = max(latest.heads.sum(), 1e-9)
    handoff = snapshot.handoff_cost * 60 / avatars
    per_variance = snapshot.every / latest.weights.sum() ** 2
    border = _BORDERS / np.sqrt(world.open.sum() * snapshot.servers)

    sides = _side_pairs(world)
    flows = _flows(snapshot, sides, heads, no_past)
    table = CellPairs(*sides, np.full(len(sides[0]), border / _TABLE_UNIT))
    for pairs, price in (
        (flows, handoff),
        (snapshot.soon.links, _SOON_LINKS / max(snapshot.soon.pairs, 1)),
        (lasting.links, _LASTING_LINKS / max(lasting.pairs, 1)),
    ):
        table = table.mix(1, pairs, price / _TABLE_UNIT)
    crossing = flows.values_at(table) * weight_each[table.first] * weight_each[table.second]
    starts, others, rows = table.rows_by_cell(world.cells)
    cuts = np.column_stack([table.values * _TABLE_UNIT, crossing * per_variance * _BORDER_VARIANCE])

    unrest = _FIRST_UNREST * latest.weights * weight_each if no_past else snapshot.unrest
    soon, later = as_shares(snapshot.soon.weights), as_shares(snapshot.later)
    moves = latest.heads * handoff / _payback(snapshot) + border / 10
    moves *= snapshot.owners != NOBODY
    cut_prices = sum(
        np.bincount(end, cuts[:, 0], world.cells) for end in (table.first, table.second)
    )
    heat = cut_prices / 2 + moves + soon * np.sqrt(snapshot.servers / 32) + border / 10
    has_cells = np.bincount(snapshot.owners + 1, minlength=snapshot.servers + 1)[1:] > 0
    return Prices(
        sides=world.sides,
        starts=starts,
        others=others,
        cuts=cuts.take(rows, axis=0),
        weights=np.column_stack([soon, later, unrest * per_variance * _INNER_VARIANCE]),
        homes=snapshot.owners.astype(np.int32),
        moves=moves,
        heat=heat * world.open,
        scales=snapshot.capacities.sum() / snapshot.capacities,
        floors=np.where(has_cells | ~has_cells.any(), _FLOOR, _NEW_FLOOR),
    )


def _payback(snapshot: Snapshot) -> float:
    weights, capacities = snapshot.latest.weights, snapshot.capacities
    unavoidable = max(1.0, weights.max() / weights.sum() * capacities.sum() / capacities.max())
    persistent = min(snapshot.peak, peak(snapshot.lasting.weights, snapshot.owners, capacities))
    steps = max(0.0, persistent - unavoidable - _USUAL_EXCESS) / _EXCESS_STEP
    return max(min(_PAYBACK * (1 + steps), _LONGEST_PAYBACK), snapshot.every)


def _side_pairs(world: World) -> tuple[Ints, Ints]:
    cells, side = np.nonzero(world.sides[:, : NORTH + 1] >= 0)
    return cells.astype(np.int32), world.sides[cells, side]


def _flows(snapshot: Snapshot, sides: tuple[Ints, Ints], heads: Floats, no_past: bool) -> CellPairs:
    """Avatars a second expected to cross between two cells, either way."""
    here, there = heads[sides[0]], heads[sides[1]]
    traffic = np.sqrt(here * there) + (here + there) / 4
    likely = CellPairs(*sides, as_shares(traffic))
    if no_past:
        return CellPairs(*sides, likely.values * _FIRST_CROSSINGS * heads.sum())
    lasting = snapshot.lasting.flows
    counted = snapshot.soon.flows.mix(_SOON_FLOWS, lasting, _LASTING_FLOWS)
    ends = np.minimum(counted.first, counted.second), np.maximum(counted.first, counted.second)
    either_way = CellPairs.summed(*ends, counted.values)
    return either_way.mix(1, likely, _LIKELY_FLOWS * lasting.values.sum())
