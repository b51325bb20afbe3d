"""Messages from or to unsaved entities. They go straight from server to server, at most once.

A message follows its receiver's ghost to the owner. If there is no ghost, it visits every server
in turn, and goes back to its sender if none has the receiver.
"""

import logging
from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from zonemesh.arrays import EntityIds, StructArray
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import concat_rows, take_rows
from zonemesh.services.cell.ghosts import Ghosts
from zonemesh.services.cell.table import Table
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mail import RETURNED

log = logging.getLogger(__name__)

MOST_WAITING = 100_000
"""Messages on one server. Any more are dropped."""
_MOST_FORWARDS = 4
"""Stale ghosts can point at each other, so a message follows only so many."""
_ENDED_SECONDS = 0.5
"""How long ended entities are remembered, to save a search for them."""


class Router:
    """Holds direct messages until they are delivered here or passed to a peer."""

    def __init__(
        self,
        me: int,
        rulebook: Rulebook,
        layout: Layout,
        tables: Sequence[Table],
        ghosts: Sequence[Ghosts],
    ) -> None:
        self._me, self._mail, self._tables, self._ghosts = me, layout.mail, tables, ghosts
        self._waiting: list[StructArray] = []
        self._ended: deque[tuple[int, EntityIds]] = deque()
        self._ended_ticks, self._was_full = layout.ticks(_ENDED_SECONDS), False
        self._is_wanted = np.arange(2 * RETURNED) < RETURNED
        """By type. A returned message is of no use unless some kind has a handler for it."""
        for message in range(len(layout.mail.bodies)):
            handlers = (rulebook.handler(kind, message, True) for kind in range(len(tables)))
            self._is_wanted[message + RETURNED] = any(handlers)

    def add(self, mail: StructArray) -> None:
        if len(mail):
            self._waiting.append(mail)

    def add_first(self, mail: StructArray) -> None:
        """Puts back messages that `take` gave, ahead of newer ones."""
        if len(mail):
            self._waiting.insert(0, mail)

    def take(self) -> StructArray | None:
        """Takes out all that waits, oldest first."""
        if not self._waiting:
            return None
        mail, self._waiting = concat_rows(self._waiting), []
        if len(mail) > MOST_WAITING and not self._was_full:
            self._was_full = True
            log.error(
                "over %d unsaved messages wait on this server; more are dropped", MOST_WAITING
            )
        return take_rows(mail, self._is_wanted[mail["type"]])[:MOST_WAITING]

    def note_ended(self, ids: EntityIds, tick: int) -> None:
        self._ended.append((tick, ids))

    def route(self, peers: Collection[int], tick: int) -> list[tuple[int, StructArray]]:
        """Keeps the messages whose receivers are here. Returns the others, each with a peer."""
        while self._ended and self._ended[0][0] < tick - self._ended_ticks:
            self._ended.popleft()
        if (mail := self.take()) is None:
            return []
        outgoing, homeless = self._pass_on(mail, peers)
        if len(homeless):
            returned = self._mail.returned(homeless)
            outgoing += self._pass_on(returned[self._is_wanted[returned["type"]]], peers)[0]
        return outgoing

    def _pass_on(
        self, mail: StructArray, peers: Collection[int]
    ) -> tuple[list[tuple[int, StructArray]], StructArray]:
        """Returns the messages for peers, and those whose receiver is nowhere."""
        here = np.zeros(len(mail), bool)
        for table in self._tables:
            here |= table.find(mail["receiver"])[1]
        self.add(take_rows(mail, here))
        if not len(mail := take_rows(mail, ~here)):
            return [], mail
        servers = np.maximum.reduce([ghosts.owners(mail["receiver"]) for ghosts in self._ghosts])
        known = np.isin(servers, list(peers)) & (mail["forwards"] < _MOST_FORWARDS)
        mail["forwards"] += known
        mail["searcher"][~known & (mail["searcher"] == 0)] = self._me
        mail["searcher"][known] = 0
        for searcher in np.unique(mail["searcher"][~known]).tolist():
            servers[mail["searcher"] == searcher] = self._next_to_search(searcher, peers)
        if self._ended and not known.all():
            ended = np.concatenate([ids for _, ids in self._ended])
            servers[~known & np.isin(mail["receiver"], ended)] = 0
        targets = sorted(set(servers.tolist()) - {0})
        return [(to, take_rows(mail, servers == to)) for to in targets], mail[servers == 0]

    def _next_to_search(self, searcher: int, peers: Collection[int]) -> int:
        """The peer after this server, in a ring that begins at `searcher`; 0 at its end."""
        place = {server: (server - searcher) % 2**32 for server in (self._me, *peers)}
        later = [peer for peer in peers if place[peer] > place[self._me]]
        return min(later, key=place.__getitem__, default=0)
