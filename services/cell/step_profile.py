"""Finding in which cells a kind's `step` spends its time.

A tick steps all of a kind's entities in one call, which tells only their total. So once a second
the `step` is tried on the entities of a few cells, one cell a call, and the results are dropped.
"""

import statistics
from collections import deque
from collections.abc import Callable

import numpy as np

from zonemesh.arrays import FloatArray, Int32Array, Int64Array

_BUDGET = 0.5
"""The trials of one second take at most this share of one tick's `step`, or one cell."""
_MOST_ROWS = 128
_TRIALS_KEPT = 3
_OVERHEAD_NOISE = 0.5
"""A trial's time is uncertain by about this share of a call's overhead."""


class StepProfile:
    """The cost of an entity of one kind in each cell."""

    def __init__(self, time_step: Callable[[Int64Array], float]) -> None:
        """`time_step` gives the processor seconds of a trial on some rows of the kind's table."""
        self._time_step, self._random = time_step, np.random.default_rng(0)
        self._trials: dict[int, deque[float]] = {}
        """By cell, the latest seconds for one entity. The cell tried longest ago comes first."""
        self._lone_calls: deque[float] = deque(maxlen=2 * _TRIALS_KEPT)

    @property
    def overhead(self) -> float:
        """Seconds that a call takes however few entities it has."""
        return min(self._lone_calls, default=0.0)

    def shares(self, cells: Int32Array, step_seconds: float) -> FloatArray:
        """Runs some trials, and returns each entity's relative cost, with a mean of 1.

        Args:
            cells: The cell of each entity in the table.
            step_seconds: What the `step` of them all takes.
        """
        held, index = np.unique(cells, return_inverse=True)
        present = set(held.tolist())
        self._trials = {cell: times for cell, times in self._trials.items() if cell in present}
        self._lone_calls.append(self._time_step(self._random.integers(len(cells), size=1)))
        usual = (step_seconds - self.overhead) / len(cells)
        if step_seconds < 2 * self.overhead or usual <= 0:
            return np.ones(len(cells))
        # Few entities say little beside the overhead's noise, so their cost leans to the usual.
        trust, spent = _OVERHEAD_NOISE * self.overhead / usual, 0.0
        untried = self._random.permutation(list(present - self._trials.keys())).tolist()
        for cell in [*untried, *self._trials]:
            rows = np.sort(self._random.permutation(np.flatnonzero(cells == cell))[:_MOST_ROWS])
            spent += (seconds := self._time_step(rows))
            times = self._trials[cell] = self._trials.pop(cell, deque(maxlen=_TRIALS_KEPT))
            times.append((max(seconds - self.overhead, 0) + trust * usual) / (len(rows) + trust))
            if spent > _BUDGET * step_seconds:
                break
        each = np.array(
            [statistics.median_low(self._trials.get(cell, [np.nan])) for cell in held.tolist()]
        )[index]
        # The cells not yet tried share what the others leave unexplained.
        if unknown := np.isnan(each).sum():
            each[np.isnan(each)] = max(usual * len(each) - np.nansum(each), usual) / unknown
        return each / each.mean() if each.any() else np.ones(len(cells))
