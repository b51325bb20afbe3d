"""A cell server with a made-up crowd and no network: for compiling, and for measuring capacity."""

import math

import numpy as np

from zonemesh.arrays import FloatArray, Positions
from zonemesh.game.contract import Game
from zonemesh.services.cell.server import CellServer, Limits, Output
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.records import FIRST_PLAYER_ID
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import PlayerBatch
from zonemesh.services.store.avatars import Written
from zonemesh.world.grid import World

GATEWAY = _ME = 1
_INPUT_EVERY = 5
"""Ticks between a player's inputs."""


class WarmUpServer:
    def __init__(self, game: Game, limits: Limits, xy: Positions) -> None:
        self._layout = layout = Layout(type(game))
        owners = np.zeros(game.world.cells, np.int32)
        plan = Plan(1, (pb.Server(incarnation=_ME),), owners, "")
        self.server, self._ticks = CellServer(game, limits, _ME, plan), 0
        records = np.zeros(len(xy), layout.record)
        records["id"], records["slot"] = FIRST_PLAYER_ID + np.arange(len(xy)), np.arange(len(xy))
        records["owner"], records["gateway"], records["version"] = _ME, GATEWAY, 1
        records["state"] = game.spawn(xy)
        self.server.table.add(records)

    def tick(self) -> Output:
        """A tick in which some players send an input of all zeros."""
        records = self.server.table.records[self._ticks % _INPUT_EVERY :: _INPUT_EVERY]
        inputs = np.zeros(len(records), self._layout.input)
        inputs["avatar"], inputs["message"]["number"] = records["id"], records["applied"] + 1
        self.server.on_gateway_batch(GATEWAY, PlayerBatch(inputs=inputs.tobytes()))
        self._ticks += 1
        return self.server.tick(self._ticks, [GATEWAY])

    def write(self) -> None:
        """Makes the batch that is due, if any, and takes it as written."""
        if batch := self.server.next_batch():
            batch.arguments()
            nobody = np.zeros(0, np.uint32)
            self.server.on_store_reply(Written(False, 0, nobody, nobody, batch.records[:0], nobody))


def even_crowd(players: int, in_view: int) -> tuple[World, FloatArray]:
    """A world just large enough that each player sees about `in_view` others, and their places."""
    side = World.view_radius * math.sqrt(math.pi * players / in_view)
    cells = math.ceil(side / World.cell_size)
    return World(cells, cells), np.random.default_rng(0).uniform(0, side, (players, 2))


def warm_up(game: Game, limits: Limits) -> None:
    """Runs every kernel once."""
    rehearsal = WarmUpServer(game, limits, np.full((2 * _INPUT_EVERY, 2), np.nan))
    for _ in range(2):
        rehearsal.tick()
        rehearsal.server.load()
