"""How long before the cell servers' tick a gateway sends inputs on.

An input that comes during the lead waits for the next tick, so the lead adds to every player's
latency. But a batch that misses the tick delays all its inputs by a whole one.
"""

from collections import deque

_MARGIN = 0.002
"""Seconds, for timers that fire up to a millisecond early or late at either end."""
_SAMPLES = 20


class Lead:
    """Follows the time that the gateway has lately needed, ignoring its two slowest ticks."""

    def __init__(self, period: float) -> None:
        self.seconds = _MARGIN
        self._longest = period / 2
        self._needed: deque[float] = deque([0.0] * _SAMPLES, _SAMPLES)

    def update(self, work_seconds: float, network_delay: float) -> None:
        """Takes the time from when a tick was due until its batches were sent."""
        self._needed.append(work_seconds)
        needed = sorted(self._needed)[-3] + max(0.0, network_delay)
        self.seconds = min(needed + _MARGIN, self._longest)
