"""The types of messages and events, and the decorators that mark a kind's methods."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])


class Payload:
    """A name and typed fields: what messages and events have in common."""

    def __init__(
        self, name: str, /, defaults: Mapping[str, Any] | None = None, **fields: Any
    ) -> None:
        self.name, self.defaults = name, dict(defaults or {})
        self.dtype: np.dtype = np.dtype(list(fields.items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Message(Payload):
    """A type of message from one entity to another, such as `Message("hit", damage="i2")`.

    Args:
        name: Identifies the type in stored data and in the REST API.
        defaults: Values for the fields that a sender leaves out, in place of zero.
        **fields: A NumPy type for each field. "S80" holds 80 bytes of text, in UTF-8.
    """


class Event(Payload):
    """A type of event for players' clients, such as `Event("said", text="S80")`.

    It takes the same arguments as `Message`. Clients know it by its name. List it in
    `Game.events`.
    """


def on(message: Message, *, returned: bool = False) -> Callable[[Method], Method]:
    """Marks a kind's method `(self, states, messages, scene)` as the handler of a message.

    Row i of `states` received row i of `messages`, from `scene.senders[i]`. An entity that
    received several gets them in separate calls, in order.

    Args:
        message: The type that it handles.
        returned: Handle the messages that came back instead, because the receiver was gone or
            has no handler. `scene.senders` then holds those receivers.
    """
    if not isinstance(message, Message):
        raise TypeError(f"@on takes a Message, not {message!r}")

    def mark(method: Any) -> Any:
        method.handles = (*getattr(method, "handles", ()), (message, returned))
        return method

    return mark


def migrates(*fields: str, of: Message | str | None = None) -> Callable[[Method], Method]:
    """Marks a kind's method `(self, old, new)` as the migration of stored fields.

    It runs at the start of a patched game, if one of `fields` is stored and the game now lacks
    it or gives it another type. `old` holds stored rows. `new` holds the same rows in today's
    type, with the other fields copied by name; change it in place.

    Args:
        *fields: The old fields that it reads, or that may be dropped.
        of: The message, or "gift", that has these fields. By default they are the kind's own.
    """

    def mark(method: Any) -> Any:
        method.migrates = (fields, of.name if isinstance(of, Message) else of)
        return method

    return mark
