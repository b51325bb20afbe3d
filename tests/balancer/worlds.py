"""Seeded worlds and plans for property tests."""

import numpy as np

from zonemesh.world.grid import World


def random_world(random, walls=True):
    columns, rows = random.integers(1, 12, 2)
    ground = None
    if walls and random.random() < 0.6:
        ground = random.random(random.integers(2, 20, 2)) < random.uniform(0.4, 0.9)
        ground[0, 0] = True
    radius = float(random.choice([5, 30, 50, 140]))
    return World(int(columns), int(rows), 50.0, radius, (-70.0, 20.0), ground)


def random_crowd(random, world):
    """Some spread out, some in a clump, and a few off the grid."""
    spread = random.uniform(-0.05, 1.05, (random.integers(0, 120), 2))
    clump = random.normal(random.random(2), 0.08, (random.integers(0, 80), 2))
    return np.vstack([spread, clump]) * world.size + world.origin


def random_owners(random, world, servers):
    """A shattered plan with some cells unowned."""
    return np.where(world.open, random.integers(-1, servers, world.cells), -1).astype(np.int32)


def as_dict(pairs):
    rows = zip(pairs.first.tolist(), pairs.second.tolist(), pairs.values.tolist(), strict=True)
    return {(first, second): value for first, second, value in rows}
