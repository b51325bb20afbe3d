"""A cell server with a made-up crowd and no network: for compiling, and for measuring capacity."""

import logging
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from zonemesh.arrays import EntityIds, Positions
from zonemesh.errors import InputError
from zonemesh.game.contract import Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.game.scene import Scene
from zonemesh.rows import take_rows
from zonemesh.services.cell.borders import warm_up_rule
from zonemesh.services.cell.calls import GAME_ERRORS
from zonemesh.services.cell.server import CellServer, Limits, Output
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.records import FIRST_PLAYER_ID
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch, PlayerBatch
from zonemesh.services.store.batches import Written
from zonemesh.services.store.creation import new_records
from zonemesh.world.grid import World

GATEWAY = _ME = 1
_INPUT_SECONDS = 0.5
"""The time between a made-up player's inputs."""
_WARM_UP_PLAYERS = 10

ChooseInputs = Callable[[FrameBatch, EntityIds], Mapping[int, bytes]]
"""Given the last views and some avatars, returns inputs by avatar."""


class WarmUpServer:
    """A server that owns the whole world, with a player at each of the places `xy`."""

    def __init__(
        self,
        game: Game,
        limits: Limits,
        xy: Positions,
        bots: ChooseInputs | None = None,
        **options: Any,
    ) -> None:
        """Without `bots`, the players send inputs of all zeros. `options` go to `CellServer`."""
        plan = Plan(1, (pb.Server(incarnation=_ME),), np.zeros(game.world.cells, np.int32), "")
        self.server, self._bots = CellServer(game, limits, _ME, plan, **options), bots
        records = new_records(game, plan, Rulebook(game).spawn(xy, [""] * len(xy)))
        records["id"], records["slot"] = FIRST_PLAYER_ID + np.arange(len(xy)), np.arange(len(xy))
        records["gateway"], records["version"] = GATEWAY, 1
        self.server.table.add(records)
        self._ticks, self._views = 0, FrameBatch()
        self._next_number = FIRST_PLAYER_ID + len(xy)
        """For new entities' ids and messages' stamps."""

    def next_inputs(self) -> PlayerBatch:
        """What the gateway would send before the next tick."""
        layout = self.server.layout
        every = layout.ticks(_INPUT_SECONDS)
        records = self.server.table.records[self._ticks % every :: every]
        records = take_rows(records, records["gateway"] == GATEWAY)
        inputs = np.zeros(len(records), layout.input)
        inputs["avatar"], inputs["message"]["number"] = records["id"], records["applied"] + 1
        if self._bots:
            chosen = self._bots(self._views, records["id"])
            inputs = inputs[np.isin(inputs["avatar"], list(chosen))]
            bodies, packed = inputs["message"]["input"], map(chosen.get, inputs["avatar"].tolist())
            bodies[:] = np.frombuffer(b"".join(filter(None, packed)), bodies.dtype)
        heard = max((block.sequence for block in self._views.events), default=0)
        return PlayerBatch(inputs=inputs.tobytes(), events_heard=heard)

    def tick(self, inputs: PlayerBatch | None = None) -> Output:
        """Runs a tick, by default with `next_inputs`."""
        self.server.on_gateway_batch(GATEWAY, inputs or self.next_inputs())
        self._ticks += 1
        output = self.server.tick(self._ticks, [GATEWAY])
        [self._views] = output.frames.get(GATEWAY, [FrameBatch()])
        return output

    def write(self) -> None:
        """Stands in for Redis: confirms the batch that is due, with its entities and messages."""
        if not (batch := self.server.next_batch()):
            return
        batch.arguments()
        created, mail = [], []
        for action, rows, _ in batch.effects:
            numbers = self._next_number + np.arange(len(rows), dtype=np.uint64)
            self._next_number += len(rows)
            if action == "create":
                rows["id"], rows["version"] = np.where(rows["id"], rows["id"], numbers), 1
                created += [row.tobytes() for row in rows]
            elif action == "send":
                rows["stamp"] |= numbers
                mail += [row.tobytes() for row in rows]
        self.server.on_store_reply(Written(pending=created, mail=mail))


def even_crowd(players: int, in_view: int) -> tuple[World, Positions]:
    """A world just large enough that each player sees about `in_view` others, and their places."""
    side = World.view_radius * math.sqrt(math.pi * players / in_view)
    cells = math.ceil(side / World.cell_size)
    return World(cells, cells), np.random.default_rng(0).uniform(0, side, (players, 2))


def warm_up(game: Game, limits: Limits) -> None:
    """Runs every kernel once, the game's too, as compiling one later would stall the server.

    Raises:
        InputError: The game's `step` fails on fresh entities.
    """
    logging.disable(logging.ERROR)  # Failures on made-up inputs and entities mean nothing.
    try:
        made_up = WarmUpServer(game, limits, np.full((_WARM_UP_PLAYERS, 2), np.nan))
        for _ in range(2):
            made_up.write()
            made_up.tick()
            made_up.server.load()
        warm_up_rule(game.world)
    finally:
        logging.disable(logging.NOTSET)
    if error := made_up.server.rules.culprits.broken:
        logging.getLogger(__name__).error("the game's step raised", exc_info=error)
        raise InputError(f"the game's step fails on fresh avatars or entities: {error!r}")
    _call_every_rule(Rulebook(game), made_up.server)


def _call_every_rule(rulebook: Rulebook, server: CellServer) -> None:
    """Calls each kind's step, handlers and queries on a row of zeros, and keeps nothing."""
    layouts, messages = server.layout.kinds, rulebook.catalog.messages
    one = np.ones(1, np.uint32)
    for kind, layout in enumerate(layouts):
        states = np.zeros(1, layout.state)
        setting = 0.0, one.copy(), lambda other: np.zeros(2, layouts[other].seen), one
        scene = Scene(rulebook, kind, states, one, np.zeros(1, bool), *setting)
        scene.near(layout.name, 0)
        scene.nearest(layout.name, 0)
        with suppress(*GAME_ERRORS), np.errstate(all="ignore"):
            if kind:
                rulebook.kinds[kind].step(states, scene)
        for index, returned in np.ndindex(len(messages), 2):
            if handler := rulebook.handler(kind, index, bool(returned)):
                with suppress(*GAME_ERRORS), np.errstate(all="ignore"):
                    handler(states, np.zeros(1, messages[index].dtype), scene)
