"""The DELTAs of protocol version 2: how each view differs from its player's baseline.

A baseline is what the player will hold once it has read all that was written to its socket. It is
kept here, so it outlives handoffs and cell servers, and ends with the connection.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.contract import Game
from zonemesh.services.gateway.delta_kernels import (
    COUNTERS,
    room_for_deltas,
    round_to_steps,
    write_deltas,
)
from zonemesh.services.gateway.lookup import make_lookup
from zonemesh.services.gateway.outgoing import (
    FINAL_BINARY,
    Outgoing,
)
from zonemesh.services.gateway.players import grown
from zonemesh.services.protocol.description import position_type
from zonemesh.services.protocol.player import DELTA
from zonemesh.services.protocol.views import HEAD_WORDS, ViewLayout, Views

EMPTY_DELTA = np.array([FINAL_BINARY, 3, DELTA, 0, 0], np.uint8)
"""A sign of life, as a WebSocket frame."""


class Baselines(NamedTuple):
    """By slot: the head of the last DELTA, the own avatar, and the others by handle - 1."""

    counters: Int64Array
    own: Int64Array
    others: Int64Array


class DeltaEncoder:
    """Holds the baselines of a gateway's players."""

    def __init__(self, game: Game, layout: ViewLayout) -> None:
        self._precision = game.precision
        self._position_size = {"varint": 0, "f4": 4, "f8": 8}[position_type(game)]
        self._bounds = _field_bounds([*layout.kind_fields, layout.own_fields])
        self._baselines = Baselines(
            np.zeros((0, COUNTERS), np.int64),
            np.zeros((0, layout.own.itemsize // 8), np.int64),
            np.zeros((0, 0, layout.kinds[0].itemsize // 8), np.int64),
        )

    def start(self, slot: int) -> None:
        """Gives a new connection an empty baseline."""
        self._baselines = Baselines(*(grown(table, slot + 1) for table in self._baselines))
        for table in self._baselines:
            table[slot] = 0

    def encode(self, views: Views, chosen: Int64Array, clock: int) -> Outgoing:
        """A DELTA for each of the `chosen` views that has changed. All must then be sent."""
        largest = int(views.heads["count"].max(initial=0))
        if largest > self._baselines.others.shape[1]:
            self._baselines = self._baselines._replace(
                others=grown(self._baselines.others, largest, axis=1)
            )
        own, entities = self._as_words(views.own), self._as_words(views.entities)
        sizes = self._baselines.counters, own.shape[1], entities.shape[1]
        out = np.empty(room_for_deltas(chosen, views.heads, *sizes), np.uint8)
        sent, keys = np.empty((3, len(chosen)), np.int64), entities[:, 0].copy()
        count = write_deltas(
            *(out, sent, chosen, clock, views.heads, views.firsts, views.members, own, entities),
            *(keys, make_lookup(keys), np.full(len(keys), -1), *self._baselines),
            *(self._bounds, self._position_size),
        )
        return Outgoing(sent[0, :count], sent[1, :count], sent[2, :count], out)

    def _as_words(self, entities: StructArray) -> Int64Array:
        """With each coordinate as it is sent: in steps, or as a float's bits."""
        words = entities.view(np.int64).reshape(len(entities), entities.itemsize // 8).copy()
        xy = words[:, 1:HEAD_WORDS]
        if self._precision:
            round_to_steps(words, words.view(np.float64), float(self._precision))
        elif self._position_size == 4:
            xy[:] = xy.view(np.float64).astype(np.float32).view(np.uint32)
        return words


def _field_bounds(records: list[np.dtype]) -> Int64Array:
    """A row for each record: its number of fields, then the byte at which each begins or ends."""
    sizes = [[record[name].itemsize for name in record.names or ()] for record in records]
    bounds = np.zeros((len(records), 2 + max(map(len, sizes))), np.int64)
    for row, fields in zip(bounds, sizes, strict=True):
        row[: len(fields) + 2] = len(fields), *np.cumsum([8 * HEAD_WORDS, *fields])
    return bounds
