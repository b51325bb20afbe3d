"""A running game: an instance of each kind, and the methods that the services call."""

import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import Mask, Positions, StructArray
from zonemesh.errors import InputError
from zonemesh.game import limits
from zonemesh.game.catalog import catalog_of, handlers_of
from zonemesh.game.channels import channel_keys
from zonemesh.game.contract import Game, Kind

Handler = Callable[[StructArray, StructArray, Any], None]
"""Takes states, messages and a scene."""


class Rulebook:
    """Holds a game's rules by the numbers of its catalog."""

    def __init__(self, game: Game) -> None:
        self.game, self.catalog = game, catalog_of(type(game))
        _check_precision(game)
        self.tick_seconds = 1 / self.catalog.tick_rate
        self.kinds: list[Kind] = [game, *(kind.type(game.world) for kind in self.catalog.kinds[1:])]
        self._handlers: dict[tuple[int, int, bool], Handler] = {
            (index, self.catalog.message_index(message), returned): getattr(kind, name)
            for index, kind in enumerate(self.kinds)
            for (message, returned), name in handlers_of(type(kind))
        }
        self._handlers[0, 0, False] = lambda states, gifts, _: game.receive(states, gifts)
        self._handlers[0, 0, True] = lambda states, gifts, _: game.receive_returned(states, gifts)
        self._spawn_takes_accounts = "accounts" in inspect.signature(game.spawn).parameters

    def overrides(self, kind: int, method: str) -> bool:
        """Whether a kind has its own version of an optional method, such as "step" or "login"."""
        base = Kind if kind else Game
        return getattr(type(self.kinds[kind]), method) is not getattr(base, method)

    def handler(self, kind: int, message: int, returned: bool) -> Handler | None:
        """The kind's handler of a message, or of one that came back; None if it has none."""
        return self._handlers.get((kind, message, returned))

    def spawn(self, wishes: Positions, accounts: list[str]) -> StructArray:
        """The states of new players' avatars."""
        extra = {"accounts": accounts} if self._spawn_takes_accounts else {}
        states = self.game.spawn(wishes, **extra)
        if len(states) != len(wishes):
            raise InputError(f"spawn() gave {len(states)} states for {len(wishes)} wishes")
        return states

    def hidden(self, kind: int, entities: StructArray, watchers: StructArray) -> Mask:
        """For each pair of rows, whether the entity is hidden from the watcher."""
        hidden = np.asarray(self.kinds[kind].hidden(entities, watchers), bool)
        return np.broadcast_to(hidden, len(entities))

    def channels(self, states: StructArray) -> NDArray[np.uint64]:
        """For each avatar, a row with the keys of its channels; 0 is none."""
        columns = self.game.channels(states)
        if not isinstance(columns, list | tuple) or len(columns) > limits.CHANNELS:
            raise InputError(f"channels() must return a list of up to {limits.CHANNELS} items")
        keys = np.zeros((len(states), len(columns)), np.uint64)
        for column, names in enumerate(columns):
            keys[:, column] = channel_keys(names)
        return keys


def _check_precision(game: Game) -> None:
    finest = max(map(abs, game.world.box)) / limits.POSITION_STEPS
    step: Any = game.precision
    if step and not (isinstance(step, numbers.Real) and finest <= float(step) < math.inf):
        raise InputError(
            f"{type(game).__name__}.precision must be None or, in this world, at least {finest:.2g}"
        )
