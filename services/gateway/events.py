"""Delivering events to the players who follow their topics.

A player follows its avatar, its channels and the entities in its view. Every gateway gets every
event and finds the recipients itself, so it does not matter which server a recipient is on.
"""

from typing import NamedTuple

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.services.gateway.event_kernels import find_deliveries, follow_views, write_events
from zonemesh.services.gateway.event_order import EventOrder
from zonemesh.services.gateway.outgoing import (
    ByteArray,
    Outgoing,
)
from zonemesh.services.gateway.players import grown
from zonemesh.services.protocol.stubs.mesh_pb2 import EventBlock, FrameBatch
from zonemesh.services.protocol.views import Audience, ViewLayout, Views, topics


class _Block(NamedTuple):
    """One server's events of one tick, and their recipients as of when they arrived."""

    heads: StructArray
    bodies: ByteArray
    deliveries: Int64Array
    """Each is slot << 32 | the event's index."""
    sessions: StructArray
    """The session that was in each delivery's slot."""


class Events:
    """A gateway's events, from cell servers' batches to EVENTS messages."""

    def __init__(self, layout: ViewLayout, slots: StructArray, wait_ticks: int) -> None:
        self.order: EventOrder[_Block] = EventOrder(wait_ticks)
        self.delivered = 0
        self._layout, self._slots = layout, slots
        self._followed = np.zeros((0, 2), np.int64)
        """By slot: the number of topics that its player follows, then those topics."""

    def start(self, slot: int, avatar: int) -> None:
        """Until its first view, a player gets only the events addressed to it."""
        self._followed = grown(self._followed, slot + 1)
        self._followed[slot, :2] = 1, topics(Audience.PLAYER, np.array([avatar]))[0]

    def stop(self, slot: int) -> None:
        self._followed[slot : slot + 1, 0] = 0

    def hear(self, batch: FrameBatch) -> None:
        """Takes in a batch's events. Call it before `follow`, which forgets sources that left."""
        for block in self.order.new_blocks(batch):
            heads, bodies = self._layout.read_events(block)
            deliveries = find_deliveries(heads["topic"].copy(), self._followed)
            sessions = self._slots["session"][deliveries >> 32]
            self.order.hold(block.clock, _Block(heads, bodies, deliveries, sessions))

    def follow(self, views: Views, chosen: Int64Array) -> None:
        """Has the players of the `chosen` views follow what these hold."""
        width = 3 + views.channels.shape[1] + int(views.heads["count"].max(initial=0))
        self._followed = grown(self._followed, width, axis=1)
        own, others = (topics(Audience.VIEW, rows["id"]) for rows in (views.own, views.entities))
        rows = views.heads, views.firsts, views.members, views.channels
        follow_views(self._followed, chosen, *rows, own, others)

    def take_due(self) -> list[Outgoing]:
        """The messages that are ready. They must be sent in this order, and none skipped."""
        due = []
        for block in self.order.take_due():
            slots = block.deliveries >> 32
            is_present = (self._slots["session"][slots] == block.sessions) & (
                self._followed[slots, 0] > 0
            )
            now = find_deliveries(block.heads["topic"].copy(), self._followed)
            deliveries = np.union1d(block.deliveries[is_present], now)
            self.delivered += len(deliveries)
            due.append(Outgoing(*write_events(deliveries, block.heads, block.bodies)))
        return due

    def warm_up(self, views: Views) -> None:
        """Runs every kernel on nothing."""
        heads, bodies = self._layout.read_events(EventBlock())
        deliveries = find_deliveries(heads["topic"].copy(), self._followed)
        self.follow(views, deliveries)
        write_events(deliveries, heads, bodies)
