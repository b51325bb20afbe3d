"""Calling a game's rules. A call's changes and effects count together, or not at all."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from zonemesh.arrays import EntityIds, Int64Array, StructArray
from zonemesh.game.effects import Effects
from zonemesh.game.rulebook import Rulebook
from zonemesh.game.scene import Scene
from zonemesh.rows import take_rows
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.table import Selection, Table

log = logging.getLogger(__name__)

GAME_ERRORS = (Exception, SystemExit)
_LOG_SECONDS = 10.0
"""A failure that repeats is logged once in this time."""

Surroundings = Callable[[int], StructArray]
"""Gives what can be seen of all entities of a kind."""


class Rule(NamedTuple):
    """One of the game's methods. It takes the states, then `given` if there is any, and a scene."""

    method: Callable[..., None]
    given: StructArray | None = None
    """An input or a message for each state."""
    senders: EntityIds | None = None

    def part(self, index: Any) -> "Rule":
        """The same rule for some of the states."""
        columns = (None if column is None else column[index] for column in self[1:])
        return Rule(self.method, *columns)


class Calls:
    """Runs rules on copies of the tables' states, and keeps the results of those that succeed."""

    def __init__(
        self,
        rulebook: Rulebook,
        tables: Sequence[Table],
        ghosts: Sequence[Ghosts],
        carry_out: Callable[[Table, Selection, Effects], None],
        counts: Counter[str],
    ) -> None:
        self._rulebook, self._tables, self._ghosts = rulebook, tables, ghosts
        self._carry_out, self._counts = carry_out, counts
        self._now = 0.0
        self._seen: dict[int, StructArray] = {}
        self._logged: dict[str, float] = {}
        self.on_suspect: Callable[[np.void | None, Rule], None] | None = None
        """If set, each entity on probation gets a call of its own, and this is told before it."""

    def begin_tick(self, now: float) -> None:
        self._now = now
        self._seen.clear()

    def surroundings(self, kind: int) -> StructArray:
        if kind not in self._seen:
            table = self._tables[kind]
            own, ended = table.as_ghosts(), table.rows["ended"]
            own = take_rows(own, ~ended) if ended.any() else own
            self._seen[kind] = self._ghosts[kind].with_own(own)
        return self._seen[kind]

    def run(self, table: Table, rows: Selection, rule: Rule) -> BaseException | None:
        """Runs a rule in one call. Returns what it raised, if anything."""
        if self.on_suspect:
            self._run_suspects_alone(table, np.arange(len(table))[rows], rule)
            return None
        try:
            states, draws, scene = self.call(table, rows, rule, self.surroundings)
        except GAME_ERRORS as error:
            return error
        table.write_states(rows, states)
        table.records["draws"][rows] = draws
        self._seen.pop(table.kind.index, None)
        if "effects" in vars(scene):
            self._carry_out(table, rows, scene.effects)
        return None

    def run_each(self, table: Table, rows: Int64Array, rule: Rule) -> dict[int, BaseException]:
        """Runs a rule for all the rows that it works on, by halving a call that fails.

        Returns:
            What the rule raised for the other rows, by their index in `rows`.
        """
        if not len(rows) or not (error := self.run(table, rows, rule)):
            return {}
        if len(rows) == 1:
            self.count_error()
            return {0: error}
        half = len(rows) // 2
        first = self.run_each(table, rows[:half], rule.part(slice(half)))
        second = self.run_each(table, rows[half:], rule.part(slice(half, None)))
        return first | {half + index: error for index, error in second.items()}

    def call(
        self, table: Table, rows: Selection, rule: Rule, surroundings: Surroundings
    ) -> tuple[StructArray, Any, Scene]:
        """Calls a rule, and keeps nothing. Returns the new states, counts of draws, and scene."""
        states, draws = table.read_states(rows), table.records["draws"][rows].copy()
        ids, driven = table.ids[rows].copy(), table.rows["driven"][rows].copy()
        setting = self._now, draws, surroundings, rule.senders
        scene = Scene(self._rulebook, table.kind.index, states, ids, driven, *setting)
        if rule.given is None:
            rule.method(states, scene)
        else:
            rule.method(states, rule.given.copy(), scene)
        return states, draws, scene

    def count_error(self) -> None:
        self._counts["game_error"] += 1

    def report(self, problem: str, error: BaseException | None, *values: object) -> None:
        """Logs a problem, which may hold placeholders for `values`, unless it did just now."""
        if abs(self._now - self._logged.get(problem, -np.inf)) >= _LOG_SECONDS:
            self._logged[problem] = self._now
            log.error(problem, *values, exc_info=error)

    def _run_suspects_alone(self, table: Table, rows: Int64Array, rule: Rule) -> None:
        on_suspect, self.on_suspect = self.on_suspect, None
        assert on_suspect is not None
        suspect = table.records["probation"][rows] > 0
        for index in np.flatnonzero(suspect).tolist():
            on_suspect(table.records[rows[index]], rule)
            self.run(table, rows[index : index + 1], rule.part(slice(index, index + 1)))
        on_suspect(None, rule)
        self.run_each(table, rows[~suspect], rule.part(~suspect))
        self.on_suspect = on_suspect
