"""Learning what a server's entities cost, from the processor time of its ticks.

Each kind's `step` is timed by itself. The rest of a tick is fitted as a fixed part, plus a price
for each entity, each entity in view, and each input.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zonemesh.arrays import FloatArray

_FIRST_PRICES = np.array([400e-6, 0.5e-6, 0.03e-6, 1e-6])
"""Seconds for a tick, an entity, an entity in view and an input, until measurements say more."""
_DRIFT = 0.02
"""How far a price may change in a second, as a share of its first value."""
_NOISE = 0.2
"""How far a measurement may be off, as a share of itself."""
_SAMPLES = 5
"""Seconds whose median counts, so that a garbage collection or a short burst changes nothing."""


class Sample(NamedTuple):
    """What the mean tick of one second held, and the processor seconds that it took."""

    in_view: FloatArray
    """For each own entity, how many others it sees."""
    counts: Sequence[int]
    """The entities of each kind. Kind 0, the avatars, sends the inputs."""
    inputs: float
    steps: FloatArray
    """Seconds in each kind's `step`."""
    rest: float
    """Seconds in all else."""


class TickCosts:
    """Turns a sample each second into a cost for each entity, in processor seconds a tick."""

    def __init__(self) -> None:
        self._prices, self._doubt = np.ones(len(_FIRST_PRICES)), np.eye(len(_FIRST_PRICES))
        """A Kalman filter's state and covariance, in units of the first prices."""
        self._misfits: deque[float] = deque(maxlen=_SAMPLES)
        self._steps_each: deque[FloatArray] = deque(maxlen=_SAMPLES)
        self.fixed = float(_FIRST_PRICES[0])
        """What a tick costs however few entities it has."""

    def update(
        self, sample: Sample, shares: Sequence[FloatArray], overheads: FloatArray
    ) -> FloatArray:
        """Learns from a sample, and returns each own entity's cost.

        Args:
            sample: The last second.
            shares: For each kind, its entities' relative costs in `step`, with a mean of 1.
            overheads: For each kind, the seconds that a call to `step` takes with no entity.
        """
        counts, seen = np.array(sample.counts), sample.in_view
        terms = _FIRST_PRICES * [1, len(seen), seen.sum(), sample.inputs]
        if len(seen):
            self._learn(terms, sample.rest)
        # What the prices leave unexplained is spread over this server's entities.
        misfit = float(np.median(self._misfits)) if self._misfits else 1.0
        fixed, per_entity, per_seen, per_input = _FIRST_PRICES * self._prices * misfit
        costs = per_entity + per_seen * seen
        costs[: counts[0]] += per_input * sample.inputs / max(counts[0], 1)

        overheads = np.minimum(overheads, sample.steps)
        each = (sample.steps - overheads) / np.maximum(counts, 1)
        self._steps_each.append(np.where(counts > 0, each, np.nan))
        history = np.array(self._steps_each)
        steps = [
            share * np.nanmedian(history[:, kind]) if len(share) else share
            for kind, share in enumerate(shares)
        ]
        self.fixed = float(fixed + overheads.sum())
        return costs + np.concatenate(steps)

    def _learn(self, terms: FloatArray, seconds: float) -> None:
        """One step of the filter. A sample far above the fit counts as twice the fit."""
        expected = float(terms @ self._prices)
        measured = min(seconds, 2 * expected)
        doubt = self._doubt + _DRIFT**2 * np.eye(len(terms))
        gain = doubt @ terms / (terms @ doubt @ terms + (_NOISE * expected) ** 2)
        self._prices = np.maximum(self._prices + gain * (measured - expected), 0.05)
        self._doubt = doubt - np.outer(gain, terms @ doubt)
        self._misfits.append(seconds / float(terms @ self._prices))
