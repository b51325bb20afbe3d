"""The checks must be able to fail."""

from tests.loadgen.frames import delta, enter, welcome
from zonemesh.loadgen.chaos.walker_witnesses import WalkerWitnesses
from zonemesh.world.grid import World


def crowd_shown(*frames):
    """Avatars 0, 1, …, each given one frame: its x, its coins and whom it sees."""
    crowd = WalkerWitnesses(World(), ["ws://unused"], len(frames))
    xs = {avatar: x for avatar, (x, _, _) in enumerate(frames)}
    for avatar, (witness, (x, coins, seen)) in enumerate(zip(crowd.all, frames, strict=True)):
        witness.session.receive(welcome(avatar=avatar))
        others = (enter(1 + n, other, xs.get(other, 0)) for n, other in enumerate(seen))
        witness.session.receive(delta(enter(0, avatar, x, coins, 0), *others))
    return crowd


def test_a_sound_world_draws_no_complaint():
    crowd = crowd_shown((0, 99, [1]), (20, 101, [0]), (90, 100, []))
    assert (crowd.check_coins(), crowd.check_views(), crowd.take_violations()) == (None, None, [])


def test_a_coin_made_or_lost_is_noticed():
    assert "201 coins" in crowd_shown((0, 100, []), (90, 101, [])).check_coins()


def test_an_invisible_avatar_and_a_stale_ghost_are_noticed():
    assert "does not see avatar 0" in crowd_shown((0, 100, [1]), (20, 100, [])).check_views()
    assert "sees avatar 1" in crowd_shown((0, 100, [1]), (90, 100, [])).check_views()
    assert "nobody plays" in crowd_shown((0, 100, [5])).check_views()


def test_a_doubled_avatar_is_noticed():
    assert len(crowd_shown((0, 100, [1]), (20, 100, [0, 1])).take_violations()) == 1
