"""Finding a game by name, and the rows that follow from its types."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from zonemesh.errors import InputError
from zonemesh.game.contract import Game
from zonemesh.plugins import load_subclass
from zonemesh.services.protocol.mesh_rows import input_row
from zonemesh.services.protocol.player import INPUT_HEAD, MAX_MESSAGE
from zonemesh.services.protocol.records import gift_row, record_row

_FRAME_HEAD = [
    ("kind", "<u2"),
    ("in_view", "<u2"),
    *((name, "<u4") for name in ("tick", "version", "applied", "durable")),
]


def load_game(name: str) -> type[Game]:
    """The class that `module:Class` names."""
    found = load_subclass(name, Game, "game")  # type: ignore[type-abstract]
    if inspect.isabstract(found):
        raise InputError(f"the game {name} lacks {', '.join(sorted(found.__abstractmethods__))}")
    Layout(found)
    return found


class Layout:
    """A game's rows in Redis, in the mesh and in frames."""

    def __init__(self, game: type[Game]) -> None:
        _check(game)
        self.own = _whole_words([(name, game.state[name]) for name in ("x", "y", *game.own)])
        visible = [(name, game.state[name]) for name in ("x", "y", *game.visible)]
        self.visible = _whole_words(visible)
        self.seen = _whole_words([("id", "<u4"), *visible])
        self.ghost = np.dtype([("version", "<u4"), ("seen", self.seen)])
        self.frame_head = np.dtype([*_FRAME_HEAD, ("own", self.own)])
        self.input = input_row(game.input)
        self.record = record_row(game.state)
        self.gift = gift_row(game.gift)
        self.stored = f"state {game.state}, gift {game.gift}"
        """What must stay the same for stored avatars to be read."""
        self.sent = f"{self.stored}, input {game.input}, own {game.own}, visible {game.visible}"
        """What gateways and cell servers must agree on."""


def _whole_words(fields: Sequence[tuple[str, Any]]) -> np.dtype:
    tight = np.dtype(list(fields))
    names, formats = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "itemsize": -(-tight.itemsize // 4) * 4})


def _check(game: type[Game]) -> None:
    name = game.__name__
    for part in ("state", "input"):
        dtype = getattr(game, part, None)
        if not isinstance(dtype, np.dtype) or not dtype.names or dtype.hasobject:
            raise InputError(f"{name}.{part} must be a NumPy dtype with named fields of fixed size")
    fields = game.state.names or ()
    if not all(axis in fields and game.state[axis].kind == "f" for axis in "xy"):
        raise InputError(f"{name}.state needs the float fields x and y")
    for field in (*game.own, *game.visible):
        if field not in fields or field in ("x", "y", "id"):
            raise InputError(
                f"{name} shows {field!r}; own and visible list fields of state, but not x, y or id"
            )
    if game.input.itemsize > MAX_MESSAGE - INPUT_HEAD.size:
        raise InputError(f"{name}.input is over {MAX_MESSAGE - INPUT_HEAD.size} bytes")
