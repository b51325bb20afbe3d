"""Soft borders: which server an avatar belongs to, when that may be any within a margin.

Each server decides for its own avatars, about once a second, from what it knows itself. It hands
a group over when that saves more waste than the handoffs cost. The simulator and live cell servers
call the same functions.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Mask, Owners, Positions
from zonemesh.balancer.model.handoff_search import hand_over_groups, price_pairs, soft_peak
from zonemesh.balancer.model.in_view import index_views
from zonemesh.balancer.model.reach import Regions, expected_handoffs, mark_beyond
from zonemesh.world.grid import World

ROUND = 1.0
"""Seconds between a server's choices."""
TURNS, TURN = 4, 0.2
"""Server s chooses (s % TURNS) × TURN seconds into a round, so that it sees earlier handoffs."""

_HORIZON = 7.0
"""The most rounds for which a pair in view, or an imbalance, is expected to last."""
# Servers that are about this far below the peak still count: a least amount, and a share of the
# peak's excess. So load also spreads through servers that are nearly the busiest.
_LEAST_SOFTNESS, _SOFTNESS = 0.015, 0.3
# In a restless crowd, an imbalance lasts this share of the time that a pair does.
_RESTLESS_SHARE = 0.8
# A crowd is packed once an avatar sees this many others and this share of the world's as well.
_PACKED_VIEW, _PACKED_SHARE = 40, 0.2
_SETTLED_PEAK, _MOST_INERTIA = 1.29, 3.0
_LEAST_HANDOFF_COST = 1e-4


class LocalAvatars(NamedTuple):
    """What one server sees: its own avatars first, and then its ghosts."""

    xy: Positions
    velocity: FloatArray
    """In units a second, from a `VelocityEstimator`."""
    servers: Int32Array
    """Each one's owner, as an index into the fleet; NOBODY if it is unknown."""
    weights: FloatArray | None = None
    """The measured load of each own avatar. By default it is 1, and 1 for each other in view."""


class FleetLoad(NamedTuple):
    """The fleet as last reported, counted by the avatars' owners."""

    loads: FloatArray
    capacities: FloatArray
    """A server with a capacity of 0 is given no avatars."""
    avatars: float
    pairs: float
    """The pairs of avatars in view of each other."""


def choose_servers(
    world: World,
    plan: Owners,
    margin: float,
    me: int,
    avatars: LocalAvatars,
    fleet: FleetLoad,
    handoff_cost: float,
    ahead: float = 0.6,
    view_limit: int | None = None,
) -> Int32Array:
    """The server that each of one server's own avatars should be on until its next choice.

    Args:
        plan: Each cell's server, as an index into the fleet.
        margin: How far outside its server's region an avatar may be, in view radii.
        me: The server that chooses. Its avatars are those that it owns in `avatars.servers`.
        handoff_cost: The waste of one handoff per avatar-minute.
        ahead: Seconds from these positions to the middle of the time for which the choice holds.
        view_limit: The most others that count in an avatar's weight.

    An avatar with nowhere better to go stays on `me`, even if it is `beyond_margin`.
    """
    servers = np.array(avatars.servers, np.int32)
    own, total = int(np.count_nonzero(servers == me)), float(fleet.loads.sum())
    if not (own and margin > 0 and total > 0 and fleet.avatars > 0 and fleet.capacities[me] > 0):
        return servers[:own]
    xy = np.ascontiguousarray(avatars.xy, np.float64)
    velocity = np.ascontiguousarray(avatars.velocity, np.float64)
    me, ahead, loads = int(me), float(ahead), np.array(fleet.loads, np.float64)

    regions, takers = _regions(world, plan, margin), fleet.capacities > 0
    costs = expected_handoffs(regions, me, len(loads), xy[:own], velocity[:own], ahead)
    costs *= max(handoff_cost, _LEAST_HANDOFF_COST) * 60 / fleet.avatars
    costs += np.where(takers, 0, np.inf)

    horizon, pair_price = _HORIZON * max(ahead, ROUND), 1 / max(fleet.pairs, 1.0)
    views = index_views(
        xy + velocity * ahead, velocity, float(world.view_radius), world.box, horizon
    )
    has_choice, seen, pair_seconds = price_pairs(views, costs, servers, me, pair_price)
    if avatars.weights is None:
        weights = 1 + (seen if view_limit is None else np.minimum(seen, view_limit))
    else:
        weights = np.array(avatars.weights, np.float64)

    scales = fleet.capacities.sum() / total / np.where(takers, fleet.capacities, np.inf)
    reported_peak, stillness = float((loads * scales).max()), pair_seconds / horizon
    inertia = _inertia(reported_peak, stillness, float(seen.max()), fleet.avatars)
    costs[:, me] -= inertia * pair_seconds / total * weights
    softness = _LEAST_SOFTNESS + _SOFTNESS * max(reported_peak - 1, 0)
    # Those who have to leave still count here: about as many will have to arrive.
    loads[me] = weights.sum()
    share = _RESTLESS_SHARE + (1 - _RESTLESS_SHARE) * stillness
    peak = soft_peak(loads, scales, softness, max(share * pair_seconds, ahead))
    hand_over_groups(views, costs, servers, has_choice, weights, peak, pair_price)
    return servers[:own]


def beyond_margin(
    world: World, plan: Owners, margin: float, xy: Positions, servers: Int32Array
) -> Mask:
    """Which avatars are too far from their servers' regions, and must go to their cells' owners."""
    xy = np.ascontiguousarray(xy, np.float64)
    regions, servers = _regions(world, plan, margin), np.asarray(servers, np.int32)
    return mark_beyond(regions, xy, servers, regions.plan[world.cell_of(xy)])


def _inertia(peak: float, stillness: float, most_seen: float, avatars: float) -> float:
    """The waste that a handoff must save on top of its price, for each share of the load moved.

    It is 0 except in one packed, still crowd that is shared well enough. There each avatar is so
    heavy that chance gains from fidgeting would keep avatars moving for ever.
    """
    packed = ((most_seen - _PACKED_VIEW) / avatars - _PACKED_SHARE) / _PACKED_SHARE
    settled = (_SETTLED_PEAK - peak) / 0.1
    return _MOST_INERTIA * stillness**2 * min(max(packed, 0), 1) * min(max(settled, 0), 1)


def _regions(world: World, plan: Owners, margin: float) -> Regions:
    left, bottom, _, _ = world.box
    size, distance = float(world.cell_size), float(margin * world.view_radius)
    return Regions(np.asarray(plan, np.int32), left, bottom, size, world.columns, distance)
