import math

import numpy as np
import pytest

from zonemesh.balancer.offline.scenarios.crowds import EVENT, ROAM, TOWNS
from zonemesh.balancer.offline.scenarios.walking import SPEED
from zonemesh.loadgen.behaviour import STUCK_SECONDS, Behaviour, BotScenario, State
from zonemesh.world.grid import World
from zonemesh.world.ground import ground_of


def walk(bot, seconds, step=0.25):
    """Each moment's state, place and target, for a bot whose avatar does as it is told."""
    at = bot.start
    for now in np.arange(0, seconds, step).tolist():
        target = bot.target(now, at)
        yield bot.state, at, target
        share = min(1, SPEED * step / max(math.dist(at, target), 1e-9))
        at = tuple(a + (b - a) * share for a, b in zip(at, target, strict=True))


@pytest.mark.parametrize("number", range(4))
def test_a_bot_visits_the_waypoints_of_the_simulators_avatar(number):
    scenario = BotScenario(TOWNS, World(4, 4), servers=3, seed=5)
    moments = walk(Behaviour(scenario, number), 300)
    targets = list(dict.fromkeys(to for state, _, to in moments if state is not State.IDLE))
    assert len(targets) > 3
    assert targets == [scenario.crowd.waypoint(number, n + 1, 0) for n in range(len(targets))]


def test_drawn_bots_travel_and_gather_while_the_others_wander():
    scenario = BotScenario(EVENT, World(), servers=8)
    states = [{state for state, *_ in walk(Behaviour(scenario, n), 900, step=1)} for n in range(20)]
    assert set().union(*states[0::2]) == {State.WANDER, State.IDLE}
    assert set().union(*states[1::2]) == {State.TRAVEL, State.GATHER, State.IDLE}


def test_a_bot_walks_around_a_wall():
    tiles = np.ones((20, 20), bool)
    tiles[:17, 10] = False
    world = World(2, 2, ground=tiles)
    places = np.array([at for _, at, _ in walk(Behaviour(BotScenario(ROAM, world, 2), 0), 600)])
    assert places[:, 0].min() < 45 and places[:, 0].max() > 60
    assert (ground_of(world).island_at(places) >= 0).all()


def test_a_bot_that_cannot_move_tries_another_waypoint():
    bot = Behaviour(BotScenario(ROAM, World(), 2), 0)
    targets = {bot.target(now * STUCK_SECONDS, bot.start) for now in range(8)}
    assert len(targets - {bot.start}) > 1
