"""Players' inputs: checked in batches, kept until they are durable, and sent again on a stall."""

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.kernels import kernel
from zonemesh.rows import concat_rows, put_rows, take_rows
from zonemesh.services.protocol.player import (
    INPUT,
    INPUT_BURST,
    INPUT_RATE,
    MAX_KEPT_INPUTS,
    TICK,
    Refusal,
)

_STALL_TICKS = 4
"""Inputs that have not been applied for so long are sent again."""
_RESENT_AT_ONCE = 64

REFUSALS = (
    (Refusal.TOO_FAST, f"over {INPUT_RATE} messages a second"),
    (Refusal.TOO_FAST, "too many inputs are not yet durable"),
    (Refusal.MALFORMED, "expected an INPUT"),
    (Refusal.OUT_OF_ORDER, "an input's number skipped one"),
)
OVER_RATE, _OVER_KEPT, _NO_INPUT, _SKIPPED = range(len(REFUSALS))
_NEXT, _IGNORED = -1, -2


class Inputs:
    def __init__(self, seats: StructArray, row: np.dtype) -> None:
        self._seats, self._kept = seats, np.zeros(0, row)
        within_rate(seats[:1].copy(), 0, 0)  # so that it is compiled before the first ping
        self._count = self._sent = 0
        """Of `_kept`, so many rows are in use, and so many of those have gone out."""

    def admit(self, slots: Int64Array, messages: StructArray, tick: int) -> list[tuple[int, int]]:
        """Keeps those that are next in turn. Gives (slot, index in REFUSALS) for each offence."""
        seats = self._seats
        found = _verdicts(seats, slots, messages["kind"].copy(), messages["number"].copy(), tick)
        offences = []
        if (found != _NEXT).any():
            offences = np.column_stack([slots, found])[found >= 0].tolist()
            slots, messages = slots[found == _NEXT], take_rows(messages, found == _NEXT)
        rows = self._room_for(len(slots))
        rows["session"], rows["avatar"] = seats["session"][slots], seats["avatar"][slots]
        rows["slot"] = slots
        put_rows(rows["message"], slice(None), messages)
        return offences

    def outgoing(self, seats: StructArray, tick: int) -> dict[int, bytes]:
        """By server, the stalled inputs of these first so many seats, then all that are new."""
        rows = self._kept[self._sent : self._count]
        stalled = seats["progressed"] <= tick - _STALL_TICKS
        if (stalled := stalled & (seats["received"] > seats["applied"])).any():
            seats["progressed"][stalled] = tick
            sent = self._kept[: self._sent]
            again = take_rows(sent, stalled[sent["slot"]])
            ahead = again["message"]["number"] - seats["applied"][again["slot"]].astype(np.int64)
            wanted = self._is_current(again) & (ahead > 0) & (ahead <= _RESENT_AT_ONCE)
            rows = concat_rows([take_rows(again, wanted), rows])
        self._sent = self._count
        servers = seats["server"][rows["slot"]]
        return {
            server: take_rows(rows, servers == server).tobytes() for server in set(servers.tolist())
        }

    def _is_current(self, rows: StructArray) -> StructArray:
        return self._seats["session"][rows["slot"]] == rows["session"]

    def _room_for(self, count: int) -> StructArray:
        if self._count + count > len(self._kept):
            sent, unsent = self._kept[: self._sent], self._kept[self._sent : self._count]
            undurable = sent["message"]["number"] > self._seats["durable"][sent["slot"]]
            needed = concat_rows([take_rows(sent, undurable & self._is_current(sent)), unsent])
            self._count, self._sent = len(needed), len(needed) - len(unsent)
            self._kept = concat_rows([needed, np.zeros(len(needed) + count + 256, needed.dtype)])
        self._count += count
        return self._kept[self._count - count : self._count]


@kernel
def within_rate(seats: StructArray, slot: int, tick: int) -> bool:
    """Counts one message against a player's rate."""
    seat = seats[slot]
    seat.spent = max(seat.spent - (tick - seat.spent_at) * INPUT_RATE * TICK, 0) + 1
    seat.spent_at = tick
    return seat.spent <= INPUT_BURST


@kernel
def _verdicts(
    seats: StructArray, slots: Int64Array, kinds: StructArray, numbers: StructArray, tick: int
) -> Int64Array:
    """For each input _NEXT, which raises its seat's `received`; or _IGNORED; or its offence."""
    found = np.full(len(slots), _IGNORED)
    for i, slot in enumerate(slots):
        seat = seats[slot]
        if not within_rate(seats, slot, tick):
            found[i] = OVER_RATE
        elif kinds[i] != INPUT:
            found[i] = _NO_INPUT
        elif numbers[i] > seat.received + 1:
            found[i] = _SKIPPED
        elif numbers[i] > seat.durable + MAX_KEPT_INPUTS:
            found[i] = _OVER_KEPT
        elif numbers[i] > seat.received:
            found[i], seat.received = _NEXT, numbers[i]
    return found
