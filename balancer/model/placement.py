"""The one routine that makes a first plan, places cells with no owner, and seeds idle servers.

It never adds a fragment, and gives every server a cell while there are cells to give.
"""

import heapq

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Int64Array, Mask, Owners
from zonemesh.balancer.model.scores import by_server, fragment_cells, utilisations
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.kernels import kernel
from zonemesh.world.grid import World
from zonemesh.world.groups import group_labels

# Empty ground counts for this share of the load, so that an empty world is divided by area.
_GROUND_SHARE = 0.01


def completed(snapshot: Snapshot, owners: Owners | None = None) -> Owners:
    """The plan in force (or `owners`) with every open cell owned and every server seeded."""
    owners = snapshot.owners if owners is None else owners
    world, capacities = snapshot.world, snapshot.capacities
    weights = with_ground(world, snapshot.latest.weights)
    if (owners == NOBODY).all():
        return divided(
            world, weights, capacities, _interleave(np.argsort(-capacities, kind="stable"))
        )
    return _seed_empty_servers(
        world, weights, capacities, filled(world, weights, capacities, owners)
    )


def mended(snapshot: Snapshot, owners: Owners | None = None) -> Owners:
    """As `completed`, with every fragment given to a region that it touches."""
    owners = snapshot.owners if owners is None else owners
    return completed(snapshot, _without_fragments(snapshot.world, owners))


def with_ground(world: World, weights: FloatArray) -> FloatArray:
    """Weights with a little added for each open cell."""
    return weights + world.open * (max(weights.sum(), 1.0) * _GROUND_SHARE / world.open.sum())


def divided(
    world: World, weights: FloatArray, capacities: FloatArray, servers: Int64Array
) -> Owners:
    """A plan from nothing, by halving the world again and again among `servers` in that order."""
    owners = np.full(world.cells, NOBODY, np.int32)
    pending = [(np.flatnonzero(world.open), servers)]
    while pending:
        cells, group = pending.pop()
        if len(group) == 1 or len(cells) == 1:
            owners[cells] = group[0]
            continue
        running = np.cumsum(capacities[group]) / capacities[group].sum()
        half = int(np.abs(running[:-1] - 0.5).argmin()) + 1
        part = _split_off(world, weights, cells, running[half - 1])
        pending += [(cells[part], group[:half]), (cells[~part], group[half:])]
    owners = filled(world, weights, capacities, _without_fragments(world, owners))
    return _seed_empty_servers(world, weights, capacities, owners)


def filled(world: World, weights: FloatArray, capacities: FloatArray, owners: Owners) -> Owners:
    """`owners` with each unowned open cell given to a region in reach, least used first."""
    owners = owners.astype(np.int32)
    if not (world.open & (owners == NOBODY)).any():
        return owners
    loads = by_server(weights, owners, len(capacities))
    _grow(world.sides, weights, capacities, loads, owners)
    stranded = np.flatnonzero(world.open & (owners == NOBODY))
    island_weights = np.bincount(world.islands[stranded], weights[stranded])
    island_owners = np.empty(len(island_weights), np.int32)
    for island in sorted(set(world.islands[stranded]), key=lambda i: -island_weights[i]):
        server = island_owners[island] = np.argmin((loads + island_weights[island]) / capacities)
        loads[server] += island_weights[island]
    owners[stranded] = island_owners[world.islands[stranded]]
    return owners


def _interleave(servers: Int64Array) -> Int64Array:
    """Ranked servers in an order that puts strong and weak ones in every half."""
    if len(servers) < 3:
        return servers
    first = np.isin(np.arange(len(servers)) % 4, (0, 3))
    return np.concatenate([_interleave(servers[first]), _interleave(servers[~first])])


def _without_fragments(world: World, owners: Owners) -> Owners:
    return np.where(fragment_cells(world, owners), NOBODY, owners).astype(np.int32)


def _seed_empty_servers(
    world: World, weights: FloatArray, capacities: FloatArray, owners: Owners
) -> Owners:
    """Each server with no cell takes its part of the busiest region that can be cut."""
    sizes = np.bincount(owners + 1, minlength=len(capacities) + 1)[1:]
    for server in sorted(np.flatnonzero(sizes == 0), key=lambda idle: -capacities[idle]):
        if sizes.max() < 2:
            break
        donor = np.where(sizes > 1, utilisations(weights, owners, capacities), -1).argmax()
        cells = np.flatnonzero(owners == donor)
        # Cutting within one group leaves both servers as whole as the donor was.
        labels = group_labels(world.sides, owners == donor, owners)[cells]
        island_sizes = np.bincount(world.islands[world.open])[world.islands[cells]]
        partial = np.bincount(labels)[labels] < island_sizes
        among = partial if partial.any() else np.ones(len(cells), bool)
        taken = cells[labels == np.bincount(labels[among], weights[cells[among]]).argmax()]
        if len(taken) > 1:
            share = capacities[server] / (capacities[server] + capacities[donor])
            taken = taken[_split_off(world, weights, taken, share)]
        owners[taken] = server
        sizes[server], sizes[donor] = len(taken), sizes[donor] - len(taken)
    return owners


def _split_off(world: World, weights: FloatArray, cells: Int64Array, share: float) -> Mask:
    """Which of two or more cells make one end of them, with about this share of their weight."""
    x, y = world.centres[cells].T
    wide = np.cov(x, aweights=weights[cells], ddof=0) >= np.cov(y, aweights=weights[cells], ddof=0)
    order = cells[np.lexsort((y, x) if wide else (x, y))].astype(np.int32)
    rank = np.full(world.cells, -1, np.int64)
    rank[order] = np.arange(len(order))
    taken, touched = _sweep(world.sides, weights, order, rank, share * weights[cells].sum())
    # Of the pieces that the sweep has cut the rest into, all but the heaviest go with it.
    labels = group_labels(world.sides, (rank >= 0) & ~taken, np.zeros(world.cells, np.int32))
    rest = order[~taken[order]]
    pocket = np.zeros(labels.max() + 1, bool)
    pocket[labels[rest[touched[rest]]]] = True
    pocket[np.where(pocket, np.bincount(labels[rest], weights[rest]), -1).argmax()] = False
    taken[rest[pocket[labels[rest]]]] = True
    return taken[cells]


@kernel
def _sweep(
    sides: Int32Array, weights: FloatArray, order: Int32Array, rank: Int64Array, goal: float
) -> tuple[Mask, Mask]:
    """The cells flooded in `order` up to a weight, and those that the flood has touched."""
    taken, queued = np.zeros(len(weights), np.bool_), np.zeros(len(weights), np.bool_)
    front = [np.int64(0)]
    queued[order[0]] = True
    weight, unreached = 0.0, 0
    for _ in range(len(order) - 1):
        while not front:
            unreached += 1
            if not queued[order[unreached]]:
                queued[order[unreached]] = True
                front.append(np.int64(unreached))
        cell = order[heapq.heappop(front)]
        if weight > 0 and weight + weights[cell] / 2 > goal:
            break
        taken[cell] = True
        weight += weights[cell]
        for near in sides[cell]:
            if near >= 0 and rank[near] >= 0 and not queued[near]:
                queued[near] = True
                heapq.heappush(front, rank[near])
    return taken, queued


@kernel
def _grow(
    sides: Int32Array,
    weights: FloatArray,
    capacities: FloatArray,
    loads: FloatArray,
    owners: Owners,
) -> None:
    """Let the least used region take an unowned neighbour, until none has one."""
    fronts = [[np.int32(0) for _ in range(0)] for _ in capacities]
    for cell in np.flatnonzero(owners != NOBODY):
        for near in sides[cell]:
            if near >= 0 and owners[near] == NOBODY:
                fronts[owners[cell]].append(near)
    done = np.zeros(len(capacities), np.int64)
    turns = [(loads[server] / capacities[server], server) for server in range(len(capacities))]
    heapq.heapify(turns)
    while turns:
        _, server = heapq.heappop(turns)
        if done[server] == len(fronts[server]):
            continue
        cell = fronts[server][done[server]]
        done[server] += 1
        if owners[cell] == NOBODY:
            owners[cell] = server
            loads[server] += weights[cell]
            fronts[server].extend([near for near in sides[cell] if near >= 0])
        heapq.heappush(turns, (loads[server] / capacities[server], server))
