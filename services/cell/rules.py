"""Running the game over the table: inputs once and in order, steps, and gifts as they come."""

import logging
from collections.abc import Callable

import numpy as np

from zonemesh.arrays import Int64Array, Mask, StructArray
from zonemesh.game.contract import Game, Scene
from zonemesh.kernels import kernel
from zonemesh.rows import copy_rows, put_rows, take_rows
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.player import TICK

log = logging.getLogger(__name__)

INPUTS_A_TICK = 64
"""Of one avatar. Its gateway sends any more again."""


class Rules:
    def __init__(
        self,
        game: Game,
        layout: Layout,
        table: Table,
        look: Callable[[], StructArray],
        post: Callable[[StructArray, StructArray, StructArray], None],
    ) -> None:
        self._game, self._layout, self._table = game, layout, table
        self._look, self._post = look, post
        self._floats = [
            name for name in game.input.names or () if game.input[name].base.kind == "f"
        ]
        self._has_failed = False

    def apply(self, packed_inputs: bytes) -> None:
        """Apply each input that is its avatar's next, and comes from its present session."""
        table, inputs = self._table, np.frombuffer(packed_inputs, self._layout.input)
        rows, wanted = table.find(inputs["avatar"])
        rows[~wanted] = 0
        wanted &= table.records["session"][rows] == inputs["session"]
        wanted &= table.rows["frozen"][rows] == 0
        applied = table.records["applied"].copy()
        turns = _turns(rows, wanted, inputs["message"]["number"].copy(), applied)
        table.records["applied"] = applied
        bodies = inputs["message"]["input"]
        for name in self._floats:
            if not (finite := np.isfinite(bodies[name])).all():
                turns[~finite.reshape(len(bodies), -1).all(axis=1)] = -1
        for turn in range(turns.max() + 1):
            now = np.flatnonzero(turns == turn)
            self._apply_each(rows[now], take_rows(bodies, now))

    def step(self, driven: Mask) -> None:
        frozen = self._table.rows["frozen"]
        rows = np.flatnonzero(frozen == 0) if frozen.any() else slice(None)
        self._run(rows, driven[rows], self._game.step)
        frozen[frozen > 0] -= 1

    def receive(self, mail: StructArray) -> None:
        """Take in each gift that is past its receiver's cursor. A receiver's come in order."""
        table = self._table
        rows = table.find(mail["receiver"])[0]
        while len(unread := np.flatnonzero(mail["stamp"] > table.records["cursor"][rows])):
            now = unread[np.unique(rows[unread], return_index=True)[1]]
            self._receive_each(rows[now], mail["gift"][now])
            table.records["cursor"][rows[now]] = mail["stamp"][now]

    def _receive_each(self, rows: Int64Array, gifts: StructArray) -> None:
        self._run(
            rows, np.ones(len(rows), bool), lambda states, _: self._game.receive(states, gifts)
        )

    def _apply_each(self, rows: Int64Array, inputs: StructArray) -> None:
        """An input that breaks the game is skipped: replayed, it would end server after server."""

        def apply(states: StructArray, scene: Scene) -> None:
            self._game.apply(states, inputs, scene)

        try:
            self._run(rows, np.ones(len(rows), bool), apply)
        except Exception:
            if len(rows) > 1:
                for half in np.array_split(np.arange(len(rows)), 2):
                    self._apply_each(rows[half], take_rows(inputs, half))
            elif not self._has_failed:
                self._has_failed = True
                log.exception("the game failed on the input %s; all such are skipped", inputs)

    def _run(
        self, rows: Int64Array | slice, driven: Mask, rule: Callable[[StructArray, Scene], None]
    ) -> None:
        """Run a rule on a copy. Its changes and its gifts count together, or not at all."""
        before = take_rows(self._table.states, rows)
        if not len(before):
            return
        states, gifts = copy_rows(before), []
        ids, radius = self._table.ids[rows], self._game.world.view_radius
        rule(states, Scene(ids, driven, radius, self._look, lambda *gift: gifts.append(gift), TICK))
        for axis in "xy":
            if not (finite := np.isfinite(states[axis])).all():
                states[axis][~finite] = before[axis][~finite]
        put_rows(self._table.states, rows, states)
        for gift in gifts:
            self._post(*gift)


@kernel
def _turns(
    rows: Int64Array, wanted: Mask, numbers: StructArray, applied: StructArray
) -> Int64Array:
    """Each input's place among those that its avatar takes now, or −1. Raises `applied`."""
    turns, counts = np.full(len(rows), -1), np.zeros(len(applied), np.int64)
    for i, row in enumerate(rows):
        if wanted[i] and numbers[i] == applied[row] + 1 and counts[row] < INPUTS_A_TICK:
            turns[i] = counts[row]
            counts[row] += 1
            applied[row] += 1
    return turns
