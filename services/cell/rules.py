"""Running the game over the tables: inputs, steps, and notices of logins and logouts."""

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import take_rows
from zonemesh.services.cell.calls import Calls, Rule
from zonemesh.services.cell.culprits import Culprits
from zonemesh.services.cell.input_order import assign_turns
from zonemesh.services.cell.table import ALL, Table


class Rules:
    """Calls the game's methods for the entities that are due."""

    def __init__(
        self, rulebook: Rulebook, avatars: Table, calls: Calls, culprits: Culprits
    ) -> None:
        self._rulebook, self._avatars = rulebook, avatars
        self._calls, self._culprits = calls, culprits
        fields = rulebook.game.input
        self._floats = [name for name in fields.names or () if fields[name].base.kind == "f"]
        self._steps = [rulebook.overrides(kind, "step") for kind in range(len(rulebook.kinds))]
        self._has_notices = rulebook.overrides(0, "on_login") or rulebook.overrides(0, "on_logout")

    def apply(self, inputs: StructArray) -> None:
        """Applies each input that is its avatar's next, and comes from its present session.

        One on which the game fails is skipped, as it would fail again on any server.
        """
        table = self._avatars
        rows, wanted = table.find(inputs["avatar"])
        wanted &= (table.records["session"][rows] == inputs["session"]) & table.active()[rows]
        applied = table.records["applied"].copy()
        turns = assign_turns(rows, wanted, inputs["message"]["number"].copy(), applied)
        table.records["applied"] = applied
        bodies = inputs["message"]["input"]
        for name in self._floats:
            if not (finite := np.isfinite(bodies[name])).all():
                turns[~finite.reshape(len(bodies), -1).all(axis=1)] = -1
        # The last inputs of a player who has just left still count as a player's.
        driven, table.rows["driven"] = table.rows["driven"].copy(), True
        for turn in range(turns.max() + 1):
            now = np.flatnonzero(turns == turn)
            rule = Rule(self._rulebook.game.apply, take_rows(bodies, now))
            for index, error in self._calls.run_each(table, rows[now], rule).items():
                problem = "the game failed on an input of avatar %d; such inputs are skipped"
                self._calls.report(problem, error, table.ids[rows[now[index]]])
        table.rows["driven"] = driven

    def step(self, table: Table) -> None:
        if not self._steps[table.kind.index] or not (active := table.active()).any():
            return
        rule = Rule(self._rulebook.kinds[table.kind.index].step)
        rows = ALL if active.all() else np.flatnonzero(active)
        self._culprits.step(table, rows, rule)

    def announce_logins(self) -> None:
        if self._has_notices:
            table = self._avatars
            self._announce(np.flatnonzero(table.rows["driven"]), logged_in=True)

    def announce_logouts(self, rows: Int64Array) -> Int64Array:
        """Returns those of `rows` that the game has now heard are leaving."""
        if self._has_notices and len(rows):
            self._announce(rows, logged_in=False)
            return rows[~self._avatars.records["logged_in"][rows]]
        return rows

    def _announce(self, rows: Int64Array, logged_in: bool) -> None:
        table, name = self._avatars, "on_login" if logged_in else "on_logout"
        rows = rows[(table.records["logged_in"][rows] != logged_in) & table.active()[rows]]
        table.records["logged_in"][rows] = logged_in
        rule = Rule(getattr(self._rulebook.game, name))
        for index, error in self._calls.run_each(table, rows, rule).items():
            self._calls.report(f"the game's {name} failed on %d", error, table.ids[rows[index]])
