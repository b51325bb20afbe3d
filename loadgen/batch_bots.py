"""Bots that read a cell server's batch of views directly, with no gateway in between."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np

from zonemesh.arrays import EntityIds
from zonemesh.client.records import RecordType
from zonemesh.client.view import Entity, View
from zonemesh.errors import InputError
from zonemesh.game.catalog import catalog_of
from zonemesh.game.contract import Game
from zonemesh.services.protocol.description import describe_game
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch
from zonemesh.services.protocol.views import HEAD_WORDS, ViewLayout


class BatchBots:
    """Plays a whole crowd with one function from a view to an input."""

    def __init__(self, game: Game, bot: Callable[..., Any]) -> None:
        self._bot, self._random = bot, random.Random(0)
        self._layout, types = ViewLayout(catalog_of(type(game))), describe_game(game)
        self._input, self._own = RecordType(types["input"]), RecordType(types["own"])
        self._kinds = [RecordType(kind) for kind in types["kinds"]]

    def choose_inputs(self, batch: FrameBatch, avatars: EntityIds) -> dict[int, bytes]:
        """The inputs that the players of these avatars send, given their views in `batch`."""
        views, inputs = self._layout.read(batch), {}
        entities = [self._entity(row, self._kinds[row["kind"]]) for row in views.entities]
        for player in np.flatnonzero(np.isin(views.heads["avatar"], avatars)).tolist():
            view, members = View(), views.members[views.firsts[player] : views.firsts[player + 1]]
            view.me = self._entity(views.own[player], self._own)
            view.entities = {entities[index].id: entities[index] for index in members.tolist()}
            try:
                if (fields := self._bot(view, self._random)) is not None:
                    inputs[view.me.id] = self._input.encode(fields)
            except Exception as error:
                raise InputError(f"the bot failed: {error!r}") from error
        return inputs

    def _entity(self, row: np.void, fields: RecordType) -> Entity:
        entity = Entity(int(row["id"]), self._kinds[row["kind"]].name)
        entity.x, entity.y = float(row["x"]), float(row["y"])
        entity.fields = fields.decode(row.tobytes(), 8 * HEAD_WORDS)
        return entity
