import math

import numpy as np
import pytest

from tests.services.simulation.nodes import payload_of
from zonemesh.errors import InputError
from zonemesh.game import walkers_codec as codec
from zonemesh.game.walkers import Walkers
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.warm_up import WarmUpServer
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.mesh_rows import ADDRESS
from zonemesh.world.grid import World

RNG = np.random.default_rng(0)
CROWDS = {
    "alone": np.array([[5.0, 5.0]]),
    "spread": RNG.uniform(0, 750, (300, 2)),
    "packed": RNG.normal(300, 15, (300, 2)),
    "on one point": np.full((60, 2), 100.0),
    "on a lattice with ties, at the very radius": np.mgrid[0:150:10, 0:150:10].reshape(2, -1).T
    * 1.0,
}


@pytest.mark.parametrize("limit", [1, 7, 1000])
@pytest.mark.parametrize("crowd", CROWDS)
def test_each_frame_shows_the_nearest_in_view(crowd, limit):
    rehearsal = WarmUpServer(Walkers(World()), Limits(limit, 30), CROWDS[crowd])
    [[batch]] = rehearsal.tick().frames.values()
    ids, xy = rehearsal.server.positions()
    places = dict(zip(ids.tolist(), map(tuple, xy.tolist()), strict=True))
    addresses = np.frombuffer(batch.addresses, ADDRESS).tolist()
    assert sorted(address[2] for address in addresses) == sorted(places)
    for _, _, avatar, start, stop in addresses:
        frame = protocol.decode(payload_of(batch.frames[start:stop]))
        here, shown = places[avatar], {other: (x, y) for other, x, y in codec.others(frame)}
        away = sorted(math.dist(here, there) for other, there in places.items() if other != avatar)
        assert codec.own(frame)[:2] == here
        assert shown.items() <= places.items() and avatar not in shown
        assert frame.in_view == len(shown)
        wanted = [distance for distance in away if distance <= 30][:limit]
        assert sorted(math.dist(here, there) for there in shown.values()) == wanted


def test_a_view_limit_that_no_frame_could_hold_is_refused():
    with pytest.raises(InputError, match="holds 5458 others"):
        WarmUpServer(Walkers(World()), Limits(6000, 30), CROWDS["alone"])
