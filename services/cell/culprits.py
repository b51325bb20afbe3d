"""When a `step` raises: finding the entities that cause it, so that all the others play on."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import concat_rows, take_rows
from zonemesh.services.cell.calls import GAME_ERRORS, Calls, Rule, Surroundings
from zonemesh.services.cell.table import Selection, Table
from zonemesh.services.protocol.records import FIRST_PLAYER_ID

_SAMPLES = 4
"""So many fresh entities are tried, in case one of them happens to be a bad case."""
_SAMPLE_IDS = FIRST_PLAYER_ID - 1 - np.arange(_SAMPLES)


class Culprits:
    """Steps entities, and tells a bad entity from a broken game by also trying fresh ones."""

    def __init__(
        self,
        rulebook: Rulebook,
        tables: Sequence[Table],
        calls: Calls,
        set_aside: Callable[[Table, int, BaseException], None],
    ) -> None:
        self._rulebook, self._tables, self._calls = rulebook, tables, calls
        self._set_aside = set_aside
        self._samples: dict[int, Table] = {}
        self.broken: BaseException | None = None
        """What the game last raised on fresh entities."""

    def step(self, table: Table, rows: Selection, rule: Rule) -> None:
        kind = table.kind.index
        # Only avatars can be made on demand. For other kinds, states that once stepped well serve.
        before = (
            table.records[rows][:_SAMPLES].copy() if kind and kind not in self._samples else None
        )
        if not (error := self._calls.run(table, rows, rule)):
            if before is not None:
                self._keep_samples(table, before["state"])
            return
        rows = np.arange(len(table))[rows]
        if on_fresh := self._try_fresh(table, self._nobody):
            self._report_broken(table, on_fresh)
        elif self._try_fresh(table, self._calls.surroundings):
            self._calls.count_error()
            self._calls.report("a step fails on what its entities see, so they wait", error)
            for other in self._tables:
                self._blame_seen(table, other, np.flatnonzero(~other.rows["ended"]))
        elif not (failures := self._calls.run_each(table, rows, rule)):
            self._calls.count_error()
            self._calls.report("a step failed, but on no single entity", error)
        elif table.kind.saved and len(failures) == len(rows) > 1 and kind not in self._samples:
            self._report_broken(table, error)
        else:
            for index, failure in failures.items():
                self._set_aside(table, rows[index], failure)

    def step_fresh(self) -> None:
        """Steps fresh entities of every kind, and keeps nothing."""
        for table in self._tables:
            self._try_fresh(table, self._nobody)

    def _try_fresh(self, table: Table, others: Surroundings) -> BaseException | None:
        """Steps fresh entities of the table's kind among `others`, alone and together.

        Returns:
            An error if they fail in a way that none of them can be blamed for.
        """
        kind = table.kind.index
        if kind not in self._samples:
            with suppress(*GAME_ERRORS):
                self._keep_samples(table, self._fresh_states(kind))
        if not (samples := self._samples.get(kind)):
            return None
        rows = np.arange(len(samples))
        alone = [self._try_step(samples, row, others) for row in rows[:, None]]
        if any(alone):
            return alone[0] if all(alone) else None
        return self._try_step(samples, rows, others)

    def _try_step(
        self, table: Table, rows: Int64Array, others: Surroundings
    ) -> BaseException | None:
        kind, own = table.kind.index, take_rows(table.as_ghosts()["seen"], rows)

        def surroundings(of: int) -> StructArray:
            return concat_rows([own, others(of)]) if of == kind else others(of)

        try:
            self._calls.call(table, rows, Rule(self._rulebook.kinds[kind].step), surroundings)
        except GAME_ERRORS as error:
            return error
        return None

    def _fresh_states(self, kind: int) -> StructArray:
        if kind:
            return self._rulebook.kinds[kind].characters()[:_SAMPLES]
        world = self._rulebook.game.world
        shares = (np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES
        return self._rulebook.spawn(world.origin + shares * world.size, [""] * _SAMPLES)

    def _keep_samples(self, table: Table, states: StructArray) -> None:
        if len(states):
            records = np.zeros(len(states), table.kind.record)
            records["id"], records["state"] = _SAMPLE_IDS[: len(states)], states
            samples = self._samples[table.kind.index] = Table(table.kind)
            samples.add(records)
            samples.rows["driven"] = table.kind.index == 0

    def _nobody(self, kind: int) -> StructArray:
        return np.zeros(0, self._tables[kind].kind.seen)

    def _blame_seen(self, failing: Table, table: Table, rows: Int64Array) -> None:
        """Sets aside those of `rows` at whose sight a fresh entity of `failing` fails."""

        def only_these(kind: int) -> StructArray:
            if kind == table.kind.index:
                return take_rows(table.as_ghosts()["seen"], rows)
            return self._nobody(kind)

        if not len(rows) or not (error := self._try_fresh(failing, only_these)):
            return
        if len(rows) == 1:
            self._set_aside(table, rows[0], error)
        else:
            for half in np.array_split(rows, 2):
                self._blame_seen(failing, table, half)

    def _report_broken(self, table: Table, error: BaseException) -> None:
        self.broken = error
        self._calls.count_error()
        problem = (
            "the game's step fails on a fresh %s too, so the fault is in the game and nobody is "
            "set aside; all of that kind stand still until it is fixed"
        )
        self._calls.report(problem, error, table.kind.name)
