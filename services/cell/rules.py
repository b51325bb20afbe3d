"""Running the game over the table: inputs once and in order, steps, and gifts as they come."""

import logging
from collections.abc import Callable

import numpy as np
from numba import njit

from balancer.arrays import Bools, Keys
from services.cell.table import Table
from services.game.contract import Game, Scene
from services.game.layout import Layout
from services.mesh_rows import Rows, packed, put, taken

log = logging.getLogger(__name__)

INPUTS_A_TICK = 64
"""Of one avatar. Its gateway sends any more again."""


class Rules:
    def __init__(
        self,
        game: Game,
        layout: Layout,
        table: Table,
        look: Callable[[], Rows],
        post: Callable[[Rows, Rows, Rows], None],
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
            self._apply_each(rows[now], taken(bodies, now))

    def step(self, driven: Bools) -> None:
        frozen = self._table.rows["frozen"]
        rows = np.flatnonzero(frozen == 0) if frozen.any() else slice(None)
        self._run(rows, driven[rows], self._game.step)
        frozen[frozen > 0] -= 1

    def receive(self, mail: Rows) -> None:
        """Take in each gift that is past its receiver's cursor. A receiver's come in order."""
        table = self._table
        rows = table.find(mail["receiver"])[0]
        while len(unread := np.flatnonzero(mail["stamp"] > table.records["cursor"][rows])):
            now = unread[np.unique(rows[unread], return_index=True)[1]]
            self._receive_each(rows[now], mail["gift"][now])
            table.records["cursor"][rows[now]] = mail["stamp"][now]

    def _receive_each(self, rows: Keys, gifts: Rows) -> None:
        self._run(
            rows, np.ones(len(rows), bool), lambda states, _: self._game.receive(states, gifts)
        )

    def _apply_each(self, rows: Keys, inputs: Rows) -> None:
        """An input that breaks the game is skipped: replayed, it would end server after server."""

        def apply(states: Rows, scene: Scene) -> None:
            self._game.apply(states, inputs, scene)

        try:
            self._run(rows, np.ones(len(rows), bool), apply)
        except Exception:
            if len(rows) > 1:
                for half in np.array_split(np.arange(len(rows)), 2):
                    self._apply_each(rows[half], taken(inputs, half))
            elif not self._has_failed:
                self._has_failed = True
                log.exception("the game failed on the input %s; all such are skipped", inputs)

    def _run(self, rows: Keys | slice, driven: Bools, rule: Callable[[Rows, Scene], None]) -> None:
        """Run a rule on a copy. Its changes and its gifts count together, or not at all."""
        before = taken(self._table.states, rows)
        if not len(before):
            return
        states, gifts = packed(before), []
        ids, radius = self._table.ids[rows], self._game.world.view_radius
        rule(states, Scene(ids, driven, radius, self._look, lambda *gift: gifts.append(gift)))
        for axis in "xy":
            if not (finite := np.isfinite(states[axis])).all():
                states[axis][~finite] = before[axis][~finite]
        put(self._table.states, rows, states)
        for gift in gifts:
            self._post(*gift)


@njit(cache=True)
def _turns(rows: Keys, wanted: Bools, numbers: Rows, applied: Rows) -> Keys:
    """Each input's place among those that its avatar takes now, or −1. Raises `applied`."""
    turns, counts = np.full(len(rows), -1), np.zeros(len(applied), np.int64)
    for i, row in enumerate(rows):
        if wanted[i] and numbers[i] == applied[row] + 1 and counts[row] < INPUTS_A_TICK:
            turns[i] = counts[row]
            counts[row] += 1
            applied[row] += 1
    return turns
