"""A cell server's load reports: weights by the formula and, if asked for, measured costs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import EntityIds, FloatArray, Int64Array
from zonemesh.balancer.model.ids import rows_of
from zonemesh.balancer.model.load import Load, Meter, count_split_pairs
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.cell.calls import GAME_ERRORS, Calls, Rule
from zonemesh.services.cell.census import Census
from zonemesh.services.cell.step_profile import StepProfile
from zonemesh.services.cell.table import ALL, Table
from zonemesh.services.cell.tick_costs import Sample, TickCosts

_MILLISECONDS = 1000


class Costs(NamedTuple):
    """Processor time, in milliseconds a second."""

    by_cell: FloatArray
    fixed: float
    """What the server spends however few entities it has."""


class Metering:
    """Measures the load of a server's entities, of all kinds."""

    def __init__(
        self,
        rulebook: Rulebook,
        tables: Sequence[Table],
        calls: Calls,
        view_limit: int,
        cpu_clock: Callable[[], float] | None,
    ) -> None:
        """Costs are measured only if there is a `cpu_clock`, which gives processor seconds."""
        self._rulebook, self._tables, self._calls = rulebook, tables, calls
        self._world, self._rate = rulebook.game.world, rulebook.game.tick_rate
        self._meter, self._metered_at = Meter(self._world, view_limit), 0
        self._cpu_clock, self._tick_costs = cpu_clock, TickCosts()
        self._profiles = [StepProfile(partial(self._time_step, table)) for table in tables]
        self._seconds = np.zeros(len(tables) + 1)
        """Since the last report: in each kind's `step`, and last in whole ticks."""
        self._ticks = self._inputs = 0
        self._entity_costs: tuple[EntityIds, FloatArray] = np.empty(0, np.uint32), np.empty(0)
        self.split_pairs = 0.0
        """In the last load, half of the pairs in view with one own entity and one ghost."""
        self.costs: Costs | None = None
        """Those of the last load."""

    @contextmanager
    def timing(self, kind: int | None = None) -> Iterator[None]:
        """Times a kind's `step`, or with no kind a whole tick."""
        began = self._cpu_clock() if self._cpu_clock else 0.0
        yield
        if self._cpu_clock:
            self._seconds[-1 if kind is None else kind] += self._cpu_clock() - began
            self._ticks += kind is None

    def count_inputs(self, count: int) -> None:
        self._inputs += count

    def load(self, tick: int, census: Census) -> Load:
        """The load by cell. It also brings `split_pairs` and `costs` up to date."""
        # Entities move by the tick, however long ticks take. No two loads may share a time.
        self._metered_at = max(tick, self._metered_at + 1)
        load = self._meter.load(self._metered_at / self._rate, census.ids, census.xy, census.own)
        self.split_pairs = count_split_pairs(self._world, census.xy, census.own)
        if self._cpu_clock:
            self._measure_costs(census)
        return load

    def costs_of(self, ids: EntityIds) -> FloatArray:
        """Own entities' costs as of the last load. One that has come since gets the mean."""
        known, costs = self._entity_costs
        return np.append(costs, costs.mean() if len(costs) else 0)[rows_of(ids, known)]

    def _measure_costs(self, census: Census) -> None:
        ticks, counts = max(self._ticks, 1), [len(table) for table in self._tables]
        steps, whole = self._seconds[:-1] / ticks, self._seconds[-1] / ticks
        sample = Sample(
            self._meter.weights - 1, counts, self._inputs / ticks, steps, whole - steps.sum()
        )
        self._seconds[:] = self._ticks = self._inputs = 0
        shares = [self._shares(table, steps[table.kind.index]) for table in self._tables]
        overheads = np.array([profile.overhead for profile in self._profiles])
        scale = _MILLISECONDS * self._rate
        costs = scale * self._tick_costs.update(sample, shares, overheads)
        cells = self._world.cell_of(census.xy[: census.own])
        by_cell = np.bincount(cells, costs, self._world.cells).astype(np.float64)
        self._entity_costs = census.ids[: census.own], costs
        self.costs = Costs(by_cell, scale * self._tick_costs.fixed)

    def _shares(self, table: Table, step_seconds: float) -> FloatArray:
        """Each entity's relative cost in `step`: as the game states it, or else as measured."""
        kind = table.kind.index
        # The game may hang or crash on an entity on probation, so only a vetted tick may run it.
        has_suspects = table.records["probation"].any()
        if has_suspects or not (len(table) and self._rulebook.overrides(kind, "step")):
            return np.ones(len(table))
        if self._rulebook.overrides(kind, "cost"):
            try:
                stated = self._rulebook.kinds[kind].cost(table.read_states(ALL))
                stated = np.broadcast_to(stated, len(table)).astype(np.float64)
                if not (np.isfinite(stated).all() and stated.min() >= 0):
                    raise ValueError("a cost must be a finite number, and 0 or more")
                return stated / stated.mean() if stated.any() else np.ones(len(table))
            except GAME_ERRORS as error:
                self._calls.report("the game's `cost` failed, so costs are measured", error)
        return self._profiles[kind].shares(table.records["cell"], step_seconds)

    def _time_step(self, table: Table, rows: Int64Array) -> float:
        assert self._cpu_clock is not None
        rule, began = Rule(self._rulebook.kinds[table.kind.index].step), self._cpu_clock()
        with suppress(*GAME_ERRORS):  # A tick will meet the same error, and deal with it.
            self._calls.call(table, rows, rule, self._calls.surroundings)
        return self._cpu_clock() - began
