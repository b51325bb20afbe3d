"""The limits on a game's types, and on what one entity may do in one call."""

TICK_RATES = range(5, 61)
KINDS = 32
MESSAGE_TYPES = 120
EVENT_TYPES = 120
CHANNELS = 8
"""That one player listens to."""
POSITION_STEPS = 2**48
"""Steps of `Game.precision` from 0 to the world's farthest edge. A DELTA holds a few times more."""

STATE_BYTES = 65_536
MESSAGE_BYTES = 1024
EVENT_BYTES = 2048
RECORD_BYTES = 4096
"""Of one record of the outbox, as JSON."""

PER_CALL = {"messages": 1024, "new entities": 256, "events": 64, "outbox records": 16}
"""What one entity may send, create, emit and record in one call."""
