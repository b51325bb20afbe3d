"""All of a tick's calls to the game, in order: logins, messages, inputs, steps and logouts."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, StructArray
from zonemesh.game.fields import are_finite
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import take_rows
from zonemesh.services.cell.actions import Actions
from zonemesh.services.cell.calls import Calls, Rule
from zonemesh.services.cell.culprits import Culprits
from zonemesh.services.cell.delivery import Delivery
from zonemesh.services.cell.input_order import assign_turns
from zonemesh.services.cell.metering import Metering
from zonemesh.services.cell.probation import Probation
from zonemesh.services.cell.routing import Router
from zonemesh.services.cell.table import ALL, Table
from zonemesh.services.protocol.layout import Layout


class Rules:
    """Calls the game's methods for the entities that are due."""

    def __init__(
        self,
        rulebook: Rulebook,
        layout: Layout,
        tables: Sequence[Table],
        calls: Calls,
        actions: Actions,
        router: Router,
        metering: Metering,
        vets_suspects: bool,
    ) -> None:
        self._rulebook, self._tables, self._avatars = rulebook, tables, tables[0]
        self._calls, self._metering, self._vets_suspects = calls, metering, vets_suspects
        self.culprits = Culprits(rulebook, tables, calls, actions.set_aside)
        self.delivery = Delivery(rulebook, layout, tables, calls, actions, router)
        self.probation = Probation(tables, calls, self.culprits, actions, self.delivery)
        self._steps = [rulebook.overrides(kind, "step") for kind in range(len(rulebook.kinds))]
        self._has_notices = rulebook.overrides(0, "on_login") or rulebook.overrides(0, "on_logout")

    def play(self, inputs: StructArray, absent: Int64Array) -> EntityIds:
        """Plays one tick.

        Args:
            inputs: Those that have come from the gateways.
            absent: The rows of the avatars whose grace period is over.

        Returns:
            The ids of the avatars that now log out.
        """
        play = partial(self._play, inputs, absent)
        if self._vets_suspects:
            self.probation.vet(play)
        logouts = play()
        self.probation.count_down(round(1000 * self._rulebook.tick_seconds))
        for table in filter(len, self._tables):
            frozen = table.rows["frozen"]
            frozen -= frozen > 0
        return logouts

    def _play(self, inputs: StructArray, absent: Int64Array) -> EntityIds:
        avatars = self._avatars
        if self._has_notices:
            self._announce(np.flatnonzero(avatars.rows["driven"]), logged_in=True)
        self.delivery.deliver()
        if len(inputs) and len(avatars):
            self._apply(inputs)
            self._metering.count_inputs(len(inputs))
        for table in self._tables:
            with self._metering.timing(table.kind.index):
                self._step(table)
        if self._has_notices and len(absent):
            self._announce(absent, logged_in=False)
            absent = absent[~avatars.records["logged_in"][absent]]
        return avatars.ids[absent]

    def _apply(self, inputs: StructArray) -> None:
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
        turns[~are_finite(bodies)] = -1
        # The last inputs of a player who has just left still count as a player's.
        driven, table.rows["driven"] = table.rows["driven"].copy(), True
        for turn in range(turns.max() + 1):
            now = np.flatnonzero(turns == turn)
            rule = Rule(self._rulebook.game.apply, take_rows(bodies, now))
            for index, error in self._calls.run_each(table, rows[now], rule).items():
                problem = "the game failed on an input of avatar %d; such inputs are skipped"
                self._calls.report(problem, error, table.ids[rows[now[index]]])
        table.rows["driven"] = driven

    def _step(self, table: Table) -> None:
        if not self._steps[table.kind.index] or not (active := table.active()).any():
            return
        rule = Rule(self._rulebook.kinds[table.kind.index].step)
        rows = ALL if active.all() else np.flatnonzero(active)
        self.culprits.step(table, rows, rule)

    def _announce(self, rows: Int64Array, logged_in: bool) -> None:
        table, name = self._avatars, "on_login" if logged_in else "on_logout"
        rows = rows[(table.records["logged_in"][rows] != logged_in) & table.active()[rows]]
        table.records["logged_in"][rows] = logged_in
        rule = Rule(getattr(self._rulebook.game, name))
        for index, error in self._calls.run_each(table, rows, rule).items():
            self._calls.report(f"the game's {name} failed on %d", error, table.ids[rows[index]])
