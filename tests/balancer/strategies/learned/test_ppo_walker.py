import numpy as np
import pytest

from zonemesh.arrays import NOBODY
from zonemesh.balancer.learning.evaluation import divisions
from zonemesh.balancer.model.scores import fragments
from zonemesh.balancer.strategies.learned.ppo_walker import PpoWalker
from zonemesh.balancer.strategies.learned.walk import Walk, view_of
from zonemesh.world.grid import EAST, NORTH, WEST, World


def test_the_shipped_walker_halves_the_papers_fragments():
    means = divisions(PpoWalker().network)
    assert means.fragments <= 13.85 / 2
    assert means.fragment_groups <= 6.1 / 2
    assert means.peak <= 1.25
    assert means.unused_servers == 0


def test_a_walk_fills_the_strongest_server_first_and_each_to_its_share():
    world = World(12, 1)
    walk = next(
        walk
        for seed in range(100)
        if (walk := Walk(world, np.ones(12), np.array([1.0, 3, 2]), "features", seed)).owners[0]
        >= 0
    )
    assert not walk.act(WEST) and not walk.act(NORTH)
    while not walk.done:
        assert walk.act(EAST)
    assert walk.owners.tolist() == [1] * 6 + [2] * 4 + [0] * 2
    assert walk.jumps == 0


@pytest.mark.parametrize("observation", ["features", "planes", "crop"])
@pytest.mark.parametrize("seed", range(5))
def test_any_walk_within_the_mask_covers_the_open_cells(observation, seed):
    random = np.random.default_rng(seed)
    world = World(9, 7, ground=random.random((7, 9)) < 0.8)
    weights = random.poisson(3, world.cells) * world.open
    walk = Walk(world, weights, np.array([1.0, 2, 3]), observation, seed)
    while not walk.done:
        seen = walk.observe()
        assert seen.shape == (view_of(observation, world).size,)
        assert not any(walk.act(int(way)) for way in np.flatnonzero(seen[:4] == 0))
        assert walk.act(int(random.choice(np.flatnonzero(seen[:4]))))
    assert ((walk.owners != NOBODY) == world.open).all()
    assert fragments(world, walk.owners)[1] <= walk.jumps


def test_the_crop_is_the_planes_about_the_agent():
    world, weights = World(), np.random.default_rng(0).poisson(3, 225)
    whole, near = (Walk(world, weights, np.ones(4), kind, 3) for kind in ("planes", "crop"))
    for _ in range(100):
        planes = whole.observe()[4:-1].reshape(4, 15, 15)
        (row,), (column,) = planes[2].nonzero()
        around = np.pad(planes, ((0, 0), (3, 3), (3, 3)))[:, row : row + 7, column : column + 7]
        assert (near.observe()[4:-1] == around.ravel()).all()
        way = int(near.observe()[:4].argmax())
        assert whole.act(way) and near.act(way)
