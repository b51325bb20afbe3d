"""Loading a game by name, and the rows that follow from its types."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from zonemesh.errors import InputError
from zonemesh.game.catalog import KindInfo, catalog_of
from zonemesh.game.contract import Game
from zonemesh.game.fields import state_in
from zonemesh.plugins import load_subclass
from zonemesh.services.protocol.mail import MailLayout
from zonemesh.services.protocol.mesh_rows import input_row
from zonemesh.services.protocol.player import INPUT_HEAD, MAX_MESSAGE
from zonemesh.services.protocol.records import record_row
from zonemesh.world.grid import World

_MESH_VERSION = 2
"""Rises whenever mesh.proto or its rows change."""
_FRAME_HEAD = [
    ("kind", "<u2"),
    ("in_view", "<u2"),
    *((name, "<u4") for name in ("tick", "version", "applied", "durable")),
]


def load_game(name: str) -> type[Game]:
    """The class that `module:Class` names. Raises InputError if it is no valid game."""
    found = load_subclass(name, Game, "game")  # type: ignore[type-abstract]
    if inspect.isabstract(found):
        raise InputError(f"the game {name} lacks {', '.join(sorted(found.__abstractmethods__))}")
    Layout(found)
    return found


class KindLayout:
    """The rows of one kind of entity."""

    def __init__(self, index: int, kind: KindInfo, world: World | None) -> None:
        self.index, self.name, self.saved = index, kind.name, kind.saved
        self.record = record_row(kind.state)
        self.state = state_in(world, kind.state) if world else kind.state
        """The states that the game is given."""
        self.widened = self.state != kind.state
        """Whether the game gets x and y as float64, although its state declares less."""
        self.shared_fields = ("x", "y", *kind.visible, *kind.secret)
        self.seen = np.dtype([("id", "<u4"), *((f, self.state[f]) for f in self.shared_fields)])
        """What other entities and servers can see."""
        self.ghost = np.dtype([("version", "<u4"), ("owner", "<u4"), ("seen", self.seen)])


class Layout:
    """A game's rows in Redis and in the mesh, and the length of its tick."""

    def __init__(self, game: type[Game], world: World | None = None) -> None:
        """Only the kinds' states and ghosts depend on `world`."""
        catalog = catalog_of(game)
        if game.input.itemsize > (most := MAX_MESSAGE - INPUT_HEAD.size):
            raise InputError(f"{game.__name__}.input is over {most} bytes")
        self.kinds = [KindLayout(*kind, world) for kind in enumerate(catalog.kinds)]
        self.record = self.kinds[0].record
        """An avatar's record."""
        self.input = input_row(game.input)
        self.mail = MailLayout([message.dtype for message in catalog.messages])
        self.tick = 1 / catalog.tick_rate
        """Seconds from one tick to the next."""
        own, visible = (
            [(name, game.state[name]) for name in ("x", "y", *shown)]
            for shown in (game.own, game.visible)
        )
        # The parts of a frame in version 1 of the player protocol.
        self.own, self.visible = _whole_words(own), _whole_words(visible)
        self.seen = _whole_words([("id", "<u4"), *visible])
        self.frame_head = np.dtype([*_FRAME_HEAD, ("own", self.own)])

        self.parts = {
            "mesh version": str(_MESH_VERSION),
            "tick_rate": str(catalog.tick_rate),
            "input": str(game.input),
            "own": str(tuple(game.own)),
            "kinds": str([kind.name for kind in catalog.kinds[1:]]),
            "messages": str({message.name: str(message.dtype) for message in catalog.messages}),
            "events": str({event.name: str(event.dtype) for event in catalog.events}),
        }
        """What all gateways and cell servers must agree on, by name, as readable text."""
        for index, kind in enumerate(catalog.kinds):
            for part in ("state", "visible", "secret", "saved"):
                self.parts[f"{kind.name}.{part}" if index else part] = str(getattr(kind, part))
        self.sent = "; ".join(f"{name} {text}" for name, text in self.parts.items())
        """The same as one text."""

    def ticks(self, seconds: float) -> int:
        """The number of ticks that last at least this long."""
        return math.ceil(seconds / self.tick - 1e-6)


def _whole_words(fields: Sequence[tuple[str, Any]]) -> np.dtype:
    """The fields with no gaps, padded to a multiple of 4 bytes."""
    tight = np.dtype(list(fields))
    names, formats = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "itemsize": -(-tight.itemsize // 4) * 4})
