"""Measuring the load that one cell server sustains on this machine."""

import math
import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from zonemesh.game.contract import Game
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.streams import Streams
from zonemesh.services.cell.warm_up import GATEWAY, ChooseInputs, WarmUpServer, even_crowd, warm_up
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import PlayerBatch
from zonemesh.services.runtime.clock import ticks, warming_up
from zonemesh.services.runtime.links import Links
from zonemesh.services.runtime.settings import LOOPBACK, Settings, address
from zonemesh.world.grid import World

_FIRST_PLAYERS = 500
_MOST_PLAYERS = 200_000
_MOST_TRIALS = 8


class Trial(NamedTuple):
    """The cost of one crowd."""

    players: int
    load: float
    share: float
    """Of one core."""

    def capacity(self, share: float) -> float:
        return self.load * share / self.share


async def measure_capacity(
    game: type[Game],
    view_limit: int,
    in_view: int,
    share: float,
    bots: ChooseInputs | None,
    tell: Callable[[Trial], None],
) -> Trial:
    """The trial whose crowd took about `share` of a core. Its frames really go over TCP."""
    limits, settings = Limits(view_limit, math.inf), Settings(secrets.token_hex())
    with warming_up():
        warm_up(game(World()), limits)
    streams = Streams("", lambda *_: None, lambda _: None)
    async with streams.serving(settings, 0) as port:
        links = Links(settings, lambda: None, greeting=PlayerBatch(gateway=GATEWAY))
        server = pb.Server(incarnation=1, address=address(LOOPBACK, port))
        links.follow(Plan(1, (server,), np.zeros(0, np.int32), ""))
        links.open(1)
        try:
            players = max(_FIRST_PLAYERS, 4 * in_view)
            for _ in range(_MOST_TRIALS):
                tell(trial := await _trial(game, limits, players, in_view, bots, streams))
                if abs(trial.share / share - 1) < 0.15 or players in (1, _MOST_PLAYERS):
                    break
                players = round(np.clip(players * min(share / trial.share, 8), 1, _MOST_PLAYERS))
            return trial
        finally:
            await links.close()


async def _trial(
    game: type[Game],
    limits: Limits,
    players: int,
    in_view: int,
    bots: ChooseInputs | None,
    streams: Streams,
) -> Trial:
    world, xy = even_crowd(players, in_view)
    made_up, beat = WarmUpServer(game(world), limits, xy, bots), ticks(period=1 / game.tick_rate)
    made_up.write()
    made_up.tick()
    while GATEWAY not in streams.gateways:
        await anext(beat)
    began = time.process_time()
    # One second, so that one checkpoint and one report of the load are in the trial.
    for _ in range(game.tick_rate):
        paused = time.process_time()
        inputs = made_up.next_inputs()
        began += time.process_time() - paused
        streams.gateways[GATEWAY].put(*made_up.tick(inputs).frames[GATEWAY])
        made_up.write()
        await anext(beat)
    load = float(made_up.server.load().weights.sum())
    return Trial(players, load, time.process_time() - began)
