"""Small worlds for the tests of the published strategies."""

from dataclasses import replace

import numpy as np

from zonemesh.balancer.model.load import Load, measure
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.model.snapshot import snapshot_of
from zonemesh.world.grid import World


def written(weights, capacities, owners=None, links=None, rows=1):
    """A snapshot from weights and owners by cell, and links as {(cell, cell): value}."""
    weights = np.array(weights, float)
    ends = np.array(list(links or {}), np.int32).reshape(-1, 2)
    table = CellPairs.summed(*ends.T, np.array(list((links or {}).values()), float))
    load = Load(weights, weights, table.values.sum(), table)
    owners = None if owners is None else np.array(owners, np.int32)
    return snapshot_of(World(len(weights) // rows, rows), load, capacities, owners)


def crowded(seed, world=None, capacities=(100, 200, 200, 300, 400)):
    """Half the avatars are anywhere, and half around two spots."""
    random, world = np.random.default_rng(seed), world or World(12, 10)
    spots = random.uniform(0.2, 0.8, (2, 2)).repeat(100, axis=0) * world.size
    xy = np.vstack([random.random((200, 2)) * world.size, random.normal(spots, 70)])
    return snapshot_of(world, measure(world, xy), capacities)


def islands():
    ground = np.ones((10, 12), bool)
    ground[:, 5] = ground[4, 6:] = False
    return replace(World(12, 10), ground=ground)
