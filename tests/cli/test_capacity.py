import re

import numpy as np
import pytest
from click.testing import CliRunner

from zonemesh.cli.commands.capacity import command
from zonemesh.game import walkers_codec as codec
from zonemesh.game.walkers import Walkers
from zonemesh.loadgen.batch_bots import BatchBots
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.warm_up import WarmUpServer
from zonemesh.world.grid import World


def generous(view, random):
    """The player on the left gives coins to the one on its right."""
    others = [entity.id for entity in view.entities.values() if entity.x > view.me.x]
    return {"action": codec.GIVE, "target": others[0]} if others and view.me.coins > 98 else None


def broken(view, random):
    return {"jump": 1}


def test_a_bot_plays_the_made_up_crowd_from_its_views():
    game, places = Walkers(World()), np.array([(5.0, 5), (9, 5), (500, 5)])
    made_up = WarmUpServer(game, Limits(100, 30), places, BatchBots(game, generous).choose_inputs)
    for _ in range(30):
        made_up.tick()
        made_up.write()
    assert made_up.server.table.states["coins"].tolist() == [98, 102, 100]


@pytest.mark.slow
def test_capacity_prints_the_option_to_set():
    result = CliRunner().invoke(command, ["--share", "0.05", "--in-view", "200"])
    assert int(re.search(r"zonemesh cell --capacity (\d+)", result.stdout)[1]) > 0


@pytest.mark.slow
def test_a_bot_that_fails_is_named_as_the_cause():
    result = CliRunner().invoke(command, ["--bot", f"{__name__}:broken"])
    assert re.search("the bot failed.*jump", str(result.exception))
