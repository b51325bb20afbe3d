"""Giving messages to their receivers' handlers, at the start of a tick.

A message from a mailbox is read exactly once: the receiver's record holds the stamp of the last one
that it read, so handling a message and moving that cursor survive or rewind together.
"""

from collections.abc import Sequence

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import concat_rows, take_rows
from zonemesh.services.cell.actions import Actions
from zonemesh.services.cell.calls import Calls, Rule
from zonemesh.services.cell.routing import Router
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mail import RETURNED

MESSAGES_A_TICK = 256
"""For one receiver. Any more wait for the next tick."""


class Delivery:
    """Runs handlers on the messages from Redis's mailboxes and from the router."""

    def __init__(
        self,
        rulebook: Rulebook,
        layout: Layout,
        tables: Sequence[Table],
        calls: Calls,
        actions: Actions,
        router: Router,
    ) -> None:
        self._rulebook, self._mail, self._tables = rulebook, layout.mail, tables
        self._calls, self._actions, self._router = calls, actions, router
        self._stored = self._none = np.zeros(0, layout.mail.row)
        self._fatal: dict[tuple[int, int], str] = {}

    def on_mailboxes(self, entries: Sequence[bytes]) -> None:
        """Takes the messages in Redis's latest answer, which has all that an earlier one had."""
        self._stored = self._mail.from_stored(entries) if entries else self._none

    def refuse_next(self, receiver: int, cursor: int, reason: str) -> None:
        """Sets aside the message that follows `cursor` in a mailbox, without handling it."""
        self._fatal[receiver, cursor] = reason

    def deliver(self) -> None:
        direct = self._router.take()
        if direct is None and not len(self._stored):
            return
        mail = self._stored if direct is None else concat_rows([self._stored, direct])
        waiting = np.ones(len(mail), bool)
        for table in self._tables:
            rows, held = table.find(mail["receiver"])
            if len(due := np.flatnonzero(held)):
                stamps, cursors = mail["stamp"][due], table.records["cursor"][rows[due]]
                waiting[due] = (stamps == 0) | (stamps > cursors)
                due = due[waiting[due]]
                waiting[due[self._deliver_to(table, rows[due], take_rows(mail, due))]] = False
        self._stored = take_rows(mail, waiting & (mail["stamp"] != 0))
        self._router.add_first(take_rows(mail, waiting & (mail["stamp"] == 0)))

    def _deliver_to(self, table: Table, rows: Int64Array, mail: StructArray) -> Int64Array:
        """Handles each receiver's messages in order. Returns the indexes of those handled."""
        turns, handled = _turns(rows), [np.zeros(0, np.int64)]
        for turn in range(min(turns.max(initial=-1) + 1, MESSAGES_A_TICK)):
            now = np.flatnonzero(turns == turn)
            handled.append(now := now[table.active()[rows[now]]])
            for message_type in sorted(set(mail["type"][now].tolist())):
                same = now[mail["type"][now] == message_type]
                self._handle(table, rows[same], take_rows(mail, same))
        return np.concatenate(handled)

    def _handle(self, table: Table, rows: Int64Array, mail: StructArray) -> None:
        """Handles messages of one type, each for a different receiver."""
        returned, message = divmod(int(mail["type"][0]), RETURNED)
        failures: dict[int, BaseException | str] = {}
        if handler := self._rulebook.handler(table.kind.index, message, bool(returned)):
            failures.update(self._refused(table, rows, mail))
            safe = np.delete(np.arange(len(rows)), list(failures))
            rule = Rule(handler, self._mail.bodies_of(message, mail), mail["sender"]).part(safe)
            for index, error in self._calls.run_each(table, rows[safe], rule).items():
                failures[safe[index]] = error
        else:
            self._actions.send(table, self._mail.returned(mail))
        for index, cause in failures.items():
            if mail["stamp"][index]:
                self._actions.set_aside_message(table, mail[index : index + 1], cause)
            elif not isinstance(cause, str):
                problem = "the game failed on a message from %d to %d, which is dropped"
                self._calls.report(problem, cause, mail["sender"][index], mail["receiver"][index])
        stored = mail["stamp"] != 0
        table.records["cursor"][rows[stored]] = mail["stamp"][stored]
        table.rows["unsettled"][rows[stored]] = True  # so that Redis stops repeating them

    def _refused(self, table: Table, rows: Int64Array, mail: StructArray) -> dict[int, str]:
        if not self._fatal:
            return {}
        keys = zip(mail["receiver"].tolist(), table.records["cursor"][rows].tolist(), strict=True)
        return {i: self._fatal.pop(key) for i, key in enumerate(keys) if key in self._fatal}


def _turns(rows: Int64Array) -> Int64Array:
    """For each item, how many equal ones come before it."""
    order, turns = rows.argsort(kind="stable"), np.empty(len(rows), np.int64)
    turns[order] = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
    return turns
