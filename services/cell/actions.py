"""Carrying out what the game asks for: messages, events, records, creations and removals."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from traceback import format_exception_only

import numpy as np

from zonemesh.arrays import EntityIds, StructArray
from zonemesh.game.effects import Effects
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import concat_rows
from zonemesh.services.cell.frames import Frames
from zonemesh.services.cell.ownership import Ownership
from zonemesh.services.cell.routing import Router
from zonemesh.services.cell.table import Selection, Table
from zonemesh.services.cell.unsaved import UnsavedEntities
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.records import REMOVED, SET_ASIDE, is_unsaved
from zonemesh.services.protocol.views import Audience
from zonemesh.services.store.batches import Action, Effect
from zonemesh.services.store.creation import character_records, new_records
from zonemesh.services.store.scripts import REASON_SIZE

log = logging.getLogger(__name__)


class Actions:
    """Passes each effect of a call on: to Redis, to other servers, or to the gateways.

    Tables keep their rows until `end_tick`, so that indexes hold for the whole tick.
    """

    def __init__(
        self,
        rulebook: Rulebook,
        layout: Layout,
        tables: Sequence[Table],
        ownership: Ownership,
        unsaved: UnsavedEntities,
        router: Router,
        frames: Frames,
        counts: Counter[str],
    ) -> None:
        self._rulebook, self._mail, self._tables = rulebook, layout.mail, tables
        self._ownership, self._unsaved, self._router = ownership, unsaved, router
        self._frames, self._counts = frames, counts
        self._created: dict[int, list[tuple[StructArray, StructArray]]] = defaultdict(list)
        """By unsaved kind: this tick's new states, each with its creator's time of probation."""
        self._any_ended = False
        self.plan: Plan

    def carry_out(self, table: Table, rows: Selection, effects: Effects) -> None:
        """`rows` are those that the call was given."""
        ids = table.ids[rows]
        for message, who, receivers, bodies in effects.sent:
            self.send(table, self._mail.build(message, ids[who], receivers, bodies))
        for kind, who, states in effects.created:
            if self._tables[kind].kind.saved:
                records = new_records(self._rulebook.game, self.plan, states, kind)
                self._commit(table, "create", records, ids[who])
            else:
                self._created[kind].append((states, table.records["probation"][rows][who]))
        for event, who, audience, targets, bodies in effects.emitted:
            self._frames.emit(event, Audience[audience.upper()], ids[who], targets, bodies)
        for who, texts in effects.recorded:
            self._commit(table, "publish", np.array(texts), ids[who])
        for who in effects.removed:
            self._end(table, table.find(ids[who])[0], REMOVED)

    def send(self, table: Table, mail: StructArray) -> None:
        """Sends messages from entities of `table`: through Redis if both ends are saved."""
        if table.kind.saved and not (direct := is_unsaved(mail["receiver"])).all():
            durable, mail = mail[~direct], mail[direct]
            self._commit(table, "send", self._mail.to_stored(durable), durable["sender"].copy())
        self._router.add(mail)

    def create_characters(self) -> None:
        """Has Redis create those that do not exist, and have not been removed."""
        for table in self._tables:
            if table.kind.saved:
                records = character_records(self._rulebook, self.plan, table.kind.index)
                if len(records):
                    authors = np.zeros(len(records), np.uint32)
                    self._ownership.add_effect(Effect("create", records, authors))

    def set_aside(self, table: Table, row: int, cause: BaseException | str) -> None:
        """Takes an entity out of the world, and keeps its state. An unsaved one is removed."""
        error = None if isinstance(cause, str) else cause
        fate = "set aside" if table.kind.saved else "removed"
        name, entity, reason = table.kind.name, table.ids[row], _reason(cause)
        log.error(
            "%s %d is %s, as the game fails on it: %r", name, entity, fate, reason, exc_info=error
        )
        self._end(table, np.array([row]), SET_ASIDE)
        if table.kind.saved:
            self._counts["avatar_set_aside"] += 1
            self._commit(table, "set_aside_entity", _reason_row(reason), np.array([entity]))

    def set_aside_message(
        self, table: Table, mail: StructArray, cause: BaseException | str
    ) -> None:
        """Keeps one message from a mailbox for an operator, in place of delivering it."""
        error = None if isinstance(cause, str) else cause
        sender, receiver, reason = mail["sender"][0], mail["receiver"][0], _reason(cause)
        problem = "a message from %d to %d is set aside, as the game fails on it: %r"
        log.error(problem, sender, receiver, reason, exc_info=error)
        self._counts["message_set_aside"] += 1
        row = _reason_row(reason).tobytes() + self._mail.to_stored(mail).tobytes()
        rows = np.frombuffer(row, f"V{len(row)}")
        self._commit(table, "set_aside_message", rows, np.array([receiver]))

    def end_tick(self, tick: int) -> None:
        """Takes the ended entities out of the tables, and puts the new unsaved ones in."""
        for table in self._tables if self._any_ended else ():
            if len(rows := np.flatnonzero(table.rows["ended"])):
                self._router.note_ended(table.ids[rows], tick)
                if table.kind.saved:
                    self._ownership.end(table, rows)
                else:
                    table.remove(rows)
        self._any_ended = False
        while self._created:
            kind, created = self._created.popitem()
            states, probations = zip(*created, strict=True)
            records = new_records(self._rulebook.game, self.plan, concat_rows(states), kind)
            records["probation"] = np.concatenate(probations)
            self._unsaved.create(self._tables[kind], records)

    def _end(self, table: Table, rows: Selection, target: int) -> None:
        table.rows["ended"][rows], table.rows["target"][rows] = True, target
        self._any_ended = True

    def _commit(self, table: Table, action: Action, rows: StructArray, authors: EntityIds) -> None:
        """Has Redis carry out an effect together with the next write of its authors."""
        self._ownership.add_effect(Effect(action, rows, authors))
        table.rows["unsettled"][table.find(authors)[0]] = True


def _reason(cause: BaseException | str) -> str:
    text = cause if isinstance(cause, str) else "".join(format_exception_only(cause)).strip()
    return text[:REASON_SIZE]


def _reason_row(reason: str) -> StructArray:
    return np.array([reason.encode(errors="replace")], f"S{REASON_SIZE}")
