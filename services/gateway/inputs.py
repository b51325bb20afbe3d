"""Players' inputs: checked in batches, kept until they are durable, and sent again on a stall."""

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.kernels import kernel
from zonemesh.rows import concat_rows, put_rows, take_rows
from zonemesh.services.protocol.player import INPUT, MAX_KEPT_INPUTS, Refusal, input_limits

_STALL_SECONDS = 0.4
"""Inputs that have not been applied for so long are sent again."""
_RESENT_AT_ONCE = 64

OVER_RATE, _OVER_KEPT, _NO_INPUT, _SKIPPED = range(4)
_NEXT, _IGNORED = -1, -2
REDIS_AWAY = f"Redis has been away for {MAX_KEPT_INPUTS:,} inputs, the most that a gateway keeps"


class Inputs:
    """The inputs of all of a gateway's players that are not yet known to be durable."""

    def __init__(self, slots: StructArray, row: np.dtype, tick_rate: float) -> None:
        self._slots, self._kept = slots, np.zeros(0, row)
        self._rate, burst = input_limits(tick_rate)
        self._limits = self._rate / tick_rate, burst
        self._stall_ticks = round(_STALL_SECONDS * tick_rate)
        self._count = self._sent = 0
        """Of `_kept`, so many rows are in use, and so many of those have gone out."""
        self.refusals = (
            (Refusal.TOO_FAST, f"over {self._rate} messages a second"),
            (Refusal.RESUME, REDIS_AWAY),
            (Refusal.MALFORMED, "expected an INPUT"),
            (Refusal.OUT_OF_ORDER, "an input's number skipped one"),
        )
        """The close code and reason for each offence."""
        _spend(slots[:1].copy(), 0, 0, *self._limits)  # compiled now, not at the first ping

    def is_within_rate(self, slot: int, tick: int) -> bool:
        """Counts one message that is no input."""
        return bool(_spend(self._slots, slot, tick, *self._limits))

    def allow_for_stall(self, slots: StructArray, seconds: float) -> None:
        """Credits players with the messages that they may have sent while no ticks were counted."""
        credit, spent = seconds * self._rate, slots["spent"]
        spent[:] = np.minimum(spent, np.maximum(spent - credit, -credit))

    def admit(self, senders: Int64Array, messages: StructArray, tick: int) -> list[tuple[int, int]]:
        """Keeps those that are next in turn. Returns (slot, index in `refusals`) for the bad."""
        slots, heads = self._slots, (messages["kind"].copy(), messages["number"].copy())
        verdicts = _judge_inputs(slots, senders, *heads, tick, *self._limits)
        offences = []
        if (verdicts != _NEXT).any():
            offences = np.column_stack([senders, verdicts])[verdicts >= 0].tolist()
            senders, messages = senders[verdicts == _NEXT], take_rows(messages, verdicts == _NEXT)
        rows = self._add_rows(len(senders))
        rows["session"], rows["avatar"] = slots["session"][senders], slots["avatar"][senders]
        rows["slot"] = senders
        put_rows(rows["message"], slice(None), messages)
        return offences

    def outgoing(self, slots: StructArray, tick: int) -> dict[int, bytes]:
        """By server, the stalled inputs of these first so many slots, then all that are new."""
        rows = self._kept[self._sent : self._count]
        stalled = slots["progressed"] <= tick - self._stall_ticks
        if (stalled := stalled & (slots["received"] > slots["applied"])).any():
            last = slots["applied"][stalled] + _RESENT_AT_ONCE
            slots["progressed"][stalled] = tick
            slots["resent"][stalled] = np.where(slots["received"][stalled] > last, last, 0)
            sent = self._kept[: self._sent]
            again = take_rows(sent, stalled[sent["slot"]])
            ahead = again["message"]["number"] - slots["applied"][again["slot"]].astype(np.int64)
            wanted = self._is_current(again) & (ahead > 0) & (ahead <= _RESENT_AT_ONCE)
            rows = concat_rows([take_rows(again, wanted), rows])
        self._sent = self._count
        servers = slots["server"][rows["slot"]]
        return {
            server: take_rows(rows, servers == server).tobytes() for server in set(servers.tolist())
        }

    def _is_current(self, rows: StructArray) -> StructArray:
        return self._slots["session"][rows["slot"]] == rows["session"]

    def _add_rows(self, count: int) -> StructArray:
        if self._count + count > len(self._kept):
            sent, unsent = self._kept[: self._sent], self._kept[self._sent : self._count]
            undurable = sent["message"]["number"] > self._slots["durable"][sent["slot"]]
            needed = concat_rows([take_rows(sent, undurable & self._is_current(sent)), unsent])
            self._count, self._sent = len(needed), len(needed) - len(unsent)
            self._kept = concat_rows([needed, np.zeros(len(needed) + count + 256, needed.dtype)])
        self._count += count
        return self._kept[self._count - count : self._count]


@kernel
def _spend(slots: StructArray, index: int, tick: int, rate_a_tick: float, burst: int) -> bool:
    """Counts one message, and says whether it is within the rate. Only a stall gives credit."""
    slot = slots[index]
    slot.spent = max(slot.spent - (tick - slot.spent_at) * rate_a_tick, min(slot.spent, 0)) + 1
    slot.spent_at = tick
    return slot.spent <= burst


@kernel
def _judge_inputs(
    slots: StructArray,
    senders: Int64Array,
    kinds: StructArray,
    numbers: StructArray,
    tick: int,
    rate: float,
    burst: int,
) -> Int64Array:
    """For each input _NEXT, which raises its slot's `received`; or _IGNORED; or its offence."""
    verdicts = np.full(len(senders), _IGNORED)
    for i, sender in enumerate(senders):
        slot = slots[sender]
        if not _spend(slots, sender, tick, rate, burst):
            verdicts[i] = OVER_RATE
        elif kinds[i] != INPUT:
            verdicts[i] = _NO_INPUT
        elif numbers[i] > slot.received + 1:
            verdicts[i] = _SKIPPED
        elif numbers[i] > slot.durable + MAX_KEPT_INPUTS:
            verdicts[i] = _OVER_KEPT
        elif numbers[i] > slot.received:
            verdicts[i], slot.received = _NEXT, numbers[i]
    return verdicts
