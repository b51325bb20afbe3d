"""A game's kinds, messages and events: checked, and numbered alike in every process."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from zonemesh.errors import InputError
from zonemesh.game import limits
from zonemesh.game.contract import Game, Kind
from zonemesh.game.fields import build_rows
from zonemesh.game.messages import Event, Message, Payload

AVATAR = "avatar"
"""The name of kind 0, which is the game itself."""
GIFT = "gift"
"""The name of message 0, whose type is `Game.gift`."""


@dataclass(frozen=True, eq=False)
class KindInfo:
    """What a kind declares."""

    name: str
    type: type[Kind]
    state: np.dtype
    visible: tuple[str, ...]
    secret: tuple[str, ...]
    defaults: Mapping[str, Any]
    saved: bool


class Catalog:
    """The types of one game. Making it raises InputError if they are wrong."""

    def __init__(self, game: type[Game]) -> None:
        self.game, self.tick_rate = game, game.tick_rate
        _check_game(game)
        others = [_describe_kind(name, kind) for name, kind in game.kinds.items()]
        others.sort(key=lambda kind: not kind.saved)
        self.kinds = (_describe_kind(AVATAR, game), *others)
        """The avatars, the other saved kinds, then the unsaved ones."""
        gift = Message(GIFT)
        gift.dtype = np.dtype(game.gift)
        handled = {m for kind in self.kinds for (m, _), _ in handlers_of(kind.type)}
        self.messages = (gift, *sorted(handled, key=lambda message: message.name))
        """The gift, then every message that has a handler."""
        self.events = tuple(game.events)
        _check_payloads("messages", self.messages, limits.MESSAGE_TYPES, limits.MESSAGE_BYTES)
        _check_payloads("events", self.events, limits.EVENT_TYPES, limits.EVENT_BYTES)
        if both := {kind.name for kind in self.kinds} & {m.name for m in self.messages}:
            raise InputError(f"a kind and a message are both named {min(both)!r}")
        # A base class stands for its one subclass here, so that a subclass can patch a kind.
        bases = [(base, i) for i, kind in enumerate(self.kinds) for base in kind.type.__mro__]
        uses = Counter(base for base, _ in bases)
        self._kinds: dict[Any, int] = {base: i for base, i in bases if uses[base] == 1}
        for index, kind in enumerate(self.kinds):
            self._kinds[kind.name] = self._kinds[kind.type] = index
        self._messages = {message: index for index, message in enumerate(self.messages)}
        self._events = {event: index for index, event in enumerate(self.events)}

    def kind_index(self, kind: type[Kind] | str) -> int:
        """The number of a kind, given as its class or its name."""
        if kind not in self._kinds:
            name = getattr(kind, "__name__", repr(kind))
            raise InputError(f"{name} is not in {self.game.__name__}.kinds")
        return self._kinds[kind]

    def message_index(self, message: Message) -> int:
        if message not in self._messages:
            raise InputError(f"no kind handles {message!r}; mark a method with @on")
        return self._messages[message]

    def event_index(self, event: Event) -> int:
        if event not in self._events:
            raise InputError(f"{event!r} is not in {self.game.__name__}.events")
        return self._events[event]


@functools.cache
def catalog_of(game: type[Game]) -> Catalog:
    """The one catalog of a game's class."""
    return Catalog(game)


def marked_methods(kind: type[Kind], mark: str) -> Iterator[tuple[str, Any]]:
    """(name, the mark's value) of each marked method. An override inherits the mark."""
    found = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items():
            if callable(member) and hasattr(member, mark):
                found[name] = getattr(member, mark)
    return iter(found.items())


def handlers_of(kind: type[Kind]) -> list[tuple[tuple[Message, bool], str]]:
    """((message, returned), the method's name) for each use of `@on`."""
    return [(key, name) for name, keys in marked_methods(kind, "handles") for key in keys]


def _check_game(game: type[Game]) -> None:
    name = game.__name__
    _check_struct(f"{name}.input", getattr(game, "input", None))
    if not isinstance(game.tick_rate, int) or game.tick_rate not in limits.TICK_RATES:
        raise InputError(f"{name}.tick_rate must be a whole number from 5 to 60")
    if not game.saved:
        raise InputError(f"{name}.saved must be true: avatars are always saved")
    if not isinstance(game.kinds, Mapping):
        raise InputError(f'{name}.kinds must give each kind a name, as in {{"monster": Monster}}')
    if len(game.kinds) >= limits.KINDS:
        raise InputError(f"{name}.kinds has over {limits.KINDS - 1} kinds")
    for key, kind in game.kinds.items():
        if not (isinstance(kind, type) and issubclass(kind, Kind)) or issubclass(kind, Game):
            raise InputError(f"{name}.kinds[{key!r}] must be a subclass of zonemesh.Kind")
        if key == AVATAR or not (isinstance(key, str) and key):
            raise InputError(f"{name}.kinds cannot use the name {key!r}")
    if len(set(game.kinds.values())) < len(game.kinds):
        raise InputError(f"{name}.kinds lists a class twice")
    if not (isinstance(game.events, tuple | list) and all(type(e) is Event for e in game.events)):
        raise InputError(f"{name}.events must be a tuple of zonemesh.Event")


def _describe_kind(name: str, kind: type[Kind]) -> KindInfo:
    title = kind.__name__
    _check_struct(f"{title}.state", getattr(kind, "state", None))
    fields = kind.state.names or ()
    if not all(axis in fields and kind.state[axis].kind == "f" for axis in "xy"):
        raise InputError(f"{title}.state needs the float fields x and y")
    if kind.state.itemsize > limits.STATE_BYTES:
        raise InputError(f"{title}.state is over {limits.STATE_BYTES} bytes")
    for part in ("visible", "secret", "own"):
        listed = getattr(kind, part, ())
        if isinstance(listed, str):
            raise InputError(f"{title}.{part} must be a tuple, such as ({listed!r},)")
        for field in listed:
            if field not in fields or field in ("x", "y", "id"):
                raise InputError(
                    f"{title} shows {field!r}; {part} lists fields of state, but not x, y or id"
                )
    if both := set(kind.visible) & set(kind.secret):
        raise InputError(f"{title} has {min(both)!r} both visible and secret")
    if not kind.saved and kind.characters is not Kind.characters:
        raise InputError(f"{title} is not saved, so it can have no characters()")
    keys = [key for key, _ in handlers_of(kind)]
    if twice := [key[0] for key in keys if keys.count(key) > 1]:
        raise InputError(f"{title} has two handlers of {twice[0]!r}")
    build_rows(f"{title}.state", kind.state, 1, kind.defaults)
    shown = tuple(kind.visible), tuple(kind.secret)
    return KindInfo(name, kind, kind.state, *shown, kind.defaults, bool(kind.saved))


def _check_struct(title: str, dtype: Any) -> None:
    if not isinstance(dtype, np.dtype) or not dtype.names or dtype.hasobject:
        raise InputError(f"{title} must be a NumPy dtype with named fields of fixed size")


def _check_payloads(what: str, payloads: tuple[Payload, ...], most: int, size: int) -> None:
    if len(payloads) > most:
        raise InputError(f"the game has over {most} types of {what}")
    names = [payload.name for payload in payloads]
    for payload in payloads:
        if names.count(payload.name) > 1:
            raise InputError(f"two {what} are named {payload.name!r}")
        dtype = payload.dtype
        if dtype.hasobject or any(not dtype[field].itemsize for field in dtype.names or ()):
            raise InputError(f'{payload!r} needs fields of fixed size, such as "S80" for text')
        if dtype.itemsize > size:
            raise InputError(f"{payload!r} has {dtype.itemsize} bytes; the limit is {size}")
        build_rows(repr(payload), dtype, 1, payload.defaults)
