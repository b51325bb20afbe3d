"""What a snapshot says of the coming load, by cell and by pair of cells.

Nothing here depends on the fleet or on who owns what, so training computes it once per snapshot.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import NOBODY, FloatArray, Int32Array
from zonemesh.balancer.model.pairs import CellPairs, side_by_side
from zonemesh.balancer.model.scores import as_shares
from zonemesh.balancer.model.snapshot import EVERY, Snapshot
from zonemesh.world.grid import NORTH, World

LATEST, SOON, LATER, LASTING, AROUND_LATER, TREND = range(6)
"""Rows of `Forecast.shares`."""
SOON_LINKS, LASTING_LINKS, LATER_LINKS, SOON_FLOWS, LASTING_FLOWS, LIKELY_FLOWS, SIDE = range(7)
"""Rows of `Forecast.pairs`. Links are shares of all pairs in view, and flows are avatars a second
either way. SIDE is 1 for adjacent cells."""

# Assumed while there is no history: the cells that an avatar enters a second, and a cell's unrest.
_FIRST_CROSSINGS, _FIRST_UNREST = 0.1, 0.3


class Forecast(NamedTuple):
    """Several estimates of the coming load, which the cost parameters blend."""

    world: World
    every: float
    """Seconds for which the plan should hold. More chances to plan do not shorten it."""
    handoff: float
    """The waste of one handoff a second."""
    shares: NDArray[np.float32]
    """Each cell's share of the world's weight, by each forecast, and its change in a second."""
    heads: FloatArray
    leaving: FloatArray
    """By cell, the heads now less those foreseen."""
    share_each: FloatArray
    """By cell, one avatar's share of the world's weight."""
    unrest: FloatArray
    """By cell, the mean square change of its share, per second."""
    first: Int32Array
    second: Int32Array
    pairs: NDArray[np.float32]
    """What joins cells first[i] and second[i], in column i."""


def forecast_of(snapshot: Snapshot) -> Forecast:
    """The forecast of a world that has some load."""
    world, latest, soon, lasting = snapshot.world, snapshot.latest, snapshot.soon, snapshot.lasting
    no_past = (snapshot.owners == NOBODY).all() and not snapshot.unrest.any()
    total, heads = latest.weights.sum(), (latest.heads + lasting.heads) / 2
    weight_each = (latest.weights + lasting.weights + 1e-9) / (2 * heads + 1e-9)
    unrest = _FIRST_UNREST * latest.weights * weight_each if no_past else snapshot.unrest
    shares = [as_shares(each) for each in (latest.weights, *snapshot.expected)]
    shares += [as_shares(lasting.weights), _around(world, shares[LATER])]
    trend = snapshot.trend.weights / total
    shares.append((trend + _around(world, trend)) / 2)

    cells, side = np.nonzero(world.sides[:, : NORTH + 1] >= 0)
    sides = CellPairs(cells.astype(np.int32), world.sides[cells, side], np.ones(len(cells)))
    tables = soon.links, lasting.links, soon.flows, lasting.flows, sides
    first, second, joined = side_by_side(tables, world.cells)
    soon_links, lasting_links, soon_flows, lasting_flows, adjacent = joined
    soon_links /= max(soon.pairs, 1)
    lasting_links /= max(lasting.pairs, 1)
    coming = shares[LATER] + shares[AROUND_LATER]
    later_links = as_shares(adjacent * np.sqrt(coming[first] * coming[second])) * soon_links.sum()
    here, there = heads[first], heads[second]
    likely = as_shares(adjacent * (np.sqrt(here * there) + (here + there) / 4))
    if no_past:
        flows = [likely * _FIRST_CROSSINGS * heads.sum()] * 3
    else:
        likely = as_shares(likely * _share_of_axis(world, first, second, lasting_flows))
        flows = [soon_flows, lasting_flows, likely * lasting_flows.sum()]
    return Forecast(
        world=world,
        every=max(snapshot.every, EVERY),
        handoff=snapshot.handoff_cost * 60 / max(latest.heads.sum(), 1e-9),
        shares=np.array(shares, np.float32),
        heads=latest.heads,
        leaving=latest.heads - soon.heads,
        share_each=weight_each / total,
        unrest=unrest / total**2,
        first=first,
        second=second,
        pairs=np.array([soon_links, lasting_links, later_links, *flows, adjacent], np.float32),
    )


def _share_of_axis(
    world: World, first: Int32Array, second: Int32Array, flows: FloatArray
) -> FloatArray:
    """For each pair of adjacent cells, the share of the flow nearby that runs along their axis."""
    across = np.abs(first % world.columns - second % world.columns)
    along_x = across / (across + np.abs(first // world.columns - second // world.columns))
    nearby = []
    for values in (flows * along_x, flows):
        by_cell = np.bincount(np.append(first, second), np.tile(values, 2), world.cells).astype(
            float
        )
        by_cell = _around(world, _around(world, by_cell) + by_cell) + by_cell.mean() * 0.3
        nearby.append(by_cell[first] + by_cell[second])
    share_x = (nearby[0] + 1e-9) / (nearby[1] + 2e-9)
    return np.where(across > 0, share_x, 1 - share_x)


def _around(world: World, values: FloatArray) -> FloatArray:
    """The mean over each cell's four sides. The cell stands in where it has no neighbour."""
    return np.where(world.sides >= 0, values[world.sides], values[:, None]).mean(axis=1)
