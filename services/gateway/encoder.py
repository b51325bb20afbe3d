"""Turning cell servers' batches into the messages that each player asked for."""

import json

import numpy as np

from zonemesh.arrays import Int64Array, StructArray
from zonemesh.game.catalog import catalog_of
from zonemesh.game.contract import Game
from zonemesh.services.gateway.deltas import EMPTY_DELTA, DeltaEncoder
from zonemesh.services.gateway.event_order import WAIT_SECONDS
from zonemesh.services.gateway.events import Events
from zonemesh.services.gateway.outgoing import Outgoing
from zonemesh.services.gateway.players import (
    ABOVE_ALL_VERSIONS,
    DELTA_VIEW,
    STALE,
    WHOLE_VIEW,
    Player,
)
from zonemesh.services.gateway.whole_views import encode_whole_views
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.description import describe_game
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.stubs.mesh_pb2 import FrameBatch
from zonemesh.services.protocol.views import ViewLayout, Views

_SIGN_OF_LIFE_SECONDS = 1.0


class Encoder:
    """All that a gateway sends its players: WELCOMEs, whole views, deltas and events."""

    def __init__(self, game: Game, layout: Layout, slots: StructArray) -> None:
        self.view_layout = ViewLayout(catalog_of(type(game)))
        self.events = Events(self.view_layout, slots, round(WAIT_SECONDS * game.tick_rate))
        self._layout, self._slots, self._has_events = layout, slots, bool(game.events)
        self._deltas, self._description = DeltaEncoder(game, self.view_layout), describe_game(game)
        self._quiet_ticks = round(_SIGN_OF_LIFE_SECONDS * game.tick_rate)
        self._early_events: dict[int, list[Outgoing]] = {}
        """By slot, the events that came before the player's first view."""

    def warm_up(self) -> None:
        """Runs every kernel that this game needs, on nothing."""
        views, none = self.view_layout.read(FrameBatch()), np.zeros(0, np.int64)
        encode_whole_views(self._layout, views, none, 0)
        self._deltas.encode(views, none, 0)
        if self._has_events:
            self.events.warm_up(views)

    def start(self, player: Player) -> None:
        """The player has been given a session."""
        if self._slots["deltas"][player.slot]:
            self._deltas.start(player.slot)
            self.events.start(player.slot, player.avatar)

    def stop(self, player: Player) -> None:
        self.events.stop(player.slot)
        self._early_events.pop(player.slot, None)

    def welcome(self, player: Player) -> bytes:
        layout, applied = self._layout, int(self._slots["applied"][player.slot])
        if not self._slots["deltas"][player.slot]:
            parts = layout.input["message"]["input"], layout.own, layout.visible
            fields = *(part.itemsize for part in parts), player.avatar, applied, player.token
            return protocol.WELCOME_BODY.pack(protocol.WELCOME, *fields)
        own = {
            "avatar": player.avatar,
            "applied": applied,
            "token": player.token.hex(),
            "account": player.account or None,
        }
        text = json.dumps(own | self._description, separators=(",", ":"))
        return bytes([protocol.JSON_WELCOME]) + text.encode()

    def encode(
        self, batch: FrameBatch, views: Views, verdicts: Int64Array, tick: int
    ) -> list[Outgoing]:
        """Takes in a batch's events, and returns the frames for its views."""
        if self._has_events:
            self.events.hear(batch)  # first, as it may raise, and an encoded delta must be sent
            current = np.flatnonzero(verdicts < STALE)
            self.events.follow(views, current[self._slots["deltas"][views.heads["slot"][current]]])
        frames = []
        if len(whole := np.flatnonzero(verdicts == WHOLE_VIEW)):
            frames.append(encode_whole_views(self._layout, views, whole, batch.clock))
        if len(changes := np.flatnonzero(verdicts == DELTA_VIEW)):
            frames.append(self._deltas.encode(views, changes, batch.clock))
            self._slots["written"][frames[-1].slots] = tick
        return frames

    def take_events(self) -> list[Outgoing]:
        """The events that are due, for those who have had their first view."""
        versions, frames = self._slots["version"], []
        for slot in [slot for slot in self._early_events if versions[slot]]:
            frames += self._early_events.pop(slot)
        for events in self.events.take_due():
            is_early = versions[events.slots] == 0
            for i in np.flatnonzero(is_early):
                own = events.data[events.starts[i] : events.stops[i]].copy()
                copy = Outgoing(events.slots[[i]], np.array([0]), np.array([len(own)]), own)
                self._early_events.setdefault(int(events.slots[i]), []).append(copy)
            frames.append(events.select(~is_early))
        return frames

    def signs_of_life(self, slots: StructArray, tick: int) -> list[Outgoing]:
        """An empty DELTA for those in these first so many slots who have had none for a second."""
        quiet = np.flatnonzero((slots["written"] <= tick - self._quiet_ticks) & slots["deltas"])
        if not len(quiet):
            return []
        versions = slots["version"][quiet]
        quiet = quiet[(versions > 0) & (versions < ABOVE_ALL_VERSIONS) & ~slots["blocked"][quiet]]
        slots["written"][quiet] = tick
        starts = np.zeros_like(quiet)
        return [Outgoing(quiet, starts, starts + len(EMPTY_DELTA), EMPTY_DELTA)]
