import math

import numpy as np
import pytest

from zonemesh.errors import InputError
from zonemesh.game.rulebook import Rulebook
from zonemesh.game.walkers import Walkers
from zonemesh.services.cell.frames import Frames
from zonemesh.services.cell.visibility import find_views
from zonemesh.world.grid import World

RNG = np.random.default_rng(0)
CROWDS = {
    "alone": np.array([[5.0, 5.0]]),
    "spread": RNG.uniform(0, 750, (300, 2)),
    "packed": RNG.normal(300, 15, (300, 2)),
    "on one point": np.full((60, 2), 100.0),
    "on a lattice with ties, at the very radius": np.mgrid[0:150:10, 0:150:10].reshape(2, -1).T,
}


@pytest.mark.parametrize("limit", [1, 7, 1000])
@pytest.mark.parametrize("crowd", CROWDS)
def test_each_view_holds_the_nearest_within_the_radius(crowd, limit):
    xy = np.ascontiguousarray(CROWDS[crowd], float)
    viewers = np.arange(0, len(xy), 2)
    starts, stops, members = find_views(xy, viewers, 30.0, limit)
    assert (starts[1::2] == stops[1::2]).all()
    for viewer in viewers:
        shown = members[starts[viewer] : stops[viewer]].tolist()
        away = [math.dist(xy[viewer], there) for there in xy.tolist()]
        wanted = sorted(d for other, d in enumerate(away) if d <= 30 and other != viewer)[:limit]
        assert viewer not in shown and len(set(shown)) == len(shown)
        assert sorted(away[other] for other in shown) == wanted


def test_a_view_limit_that_no_frame_could_hold_is_refused():
    with pytest.raises(InputError, match="at most 65535 others"):
        Frames(Rulebook(Walkers(World())), 1, 70_000)
