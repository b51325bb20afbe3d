"""Converting stored records and messages from one schema to a game's own."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from zonemesh.errors import InputError
from zonemesh.game.patches import Conversion
from zonemesh.game.rulebook import Rulebook
from zonemesh.services.protocol.mail import RETURNED
from zonemesh.services.protocol.records import HEAD, record_row, upgraded
from zonemesh.services.store.schema import Schema, StoredType

KIND_AT = HEAD.fields["kind"][1]  # type: ignore[index]
TYPE_AT, BODY_AT = 7, 16
"""Where a stored message has its type and its body."""
_AFRESH = "If the data is of another game, start afresh with another --data folder or Redis"


class RowConverter:
    """Matches kinds and messages by name, as their numbers may have changed."""

    def __init__(self, stored: Schema, rulebook: Rulebook) -> None:
        self._stored, self._rulebook = stored, rulebook
        wanted = Schema.of(rulebook.catalog)
        self._kinds = {
            old: (new, Conversion.of_kind(rulebook, new, stored.kinds[old].dtype))
            for old, new in _matches(stored.kinds, wanted.kinds).items()
        }
        self._messages = {
            old: (new, Conversion.of_message(rulebook, new, stored.messages[old].dtype))
            for old, new in _matches(stored.messages, wanted.messages).items()
        }

    def check(self) -> None:
        """Raises InputError for what can be refused without reading any row."""
        for old, (new, conversion) in self._kinds.items():
            conversion.check()
            if old != new and self._rulebook.overrides(new, "characters"):
                raise InputError(
                    f"the ids of {conversion.name}'s characters follow from its place among the "
                    f"saved kinds, so it must stay number {old} of them. Nothing was changed"
                )

    def records(self, records: Sequence[bytes]) -> list[bytes]:
        records = list(map(upgraded, records))
        return _convert_by_type(records, KIND_AT, self._convert_records)

    def messages(self, entries: Sequence[bytes]) -> list[bytes]:
        return _convert_by_type(entries, TYPE_AT, self._convert_messages)

    def _convert_records(self, kind: int, records: list[bytes]) -> list[bytes]:
        if kind not in self._kinds:
            raise InputError(
                f"entities of the kind {self._stored.kinds[kind].name!r} are stored, but this game "
                f"saves no such kind. Nothing was changed. Keep the kind until its step() has "
                f"removed them all. {_AFRESH}"
            )
        new_kind, conversion = self._kinds[kind]
        old = np.frombuffer(bytearray().join(records), record_row(conversion.old))
        new, head = np.zeros(len(old), record_row(conversion.new)), list(HEAD.names or ())
        new[head], new["state"] = old[head], conversion.convert(old["state"])
        new["kind"] = new_kind
        return new.view(f"V{new.itemsize}").tolist()

    def _convert_messages(self, type_byte: int, entries: list[bytes]) -> list[bytes]:
        returned, message = divmod(type_byte, RETURNED)
        if message not in self._messages:
            raise InputError(
                f"messages of the type {self._stored.messages[message].name!r} are waiting, but "
                f"this game has no handler for it. Nothing was changed. Keep a handler. {_AFRESH}"
            )
        new_message, conversion = self._messages[message]
        bodies = conversion.convert(stored_bodies(entries, conversion.old))
        new_type = bytes([new_message + returned * RETURNED])
        return [
            entry[:TYPE_AT] + new_type + entry[TYPE_AT + 1 : BODY_AT] + bodies[i : i + 1].tobytes()
            for i, entry in enumerate(entries)
        ]


def stored_bodies(entries: Sequence[bytes], body: np.dtype) -> np.ndarray:
    """The bodies of stored messages of one type."""
    if not (size := body.itemsize):
        return np.zeros(len(entries), body)
    return np.frombuffer(bytearray().join(e[BODY_AT : BODY_AT + size] for e in entries), body)


def _matches(old: Sequence[StoredType], new: Sequence[StoredType]) -> dict[int, int]:
    """The new index of each old one whose name is still there."""
    indexes = {stored.name: index for index, stored in enumerate(new)}
    return {i: indexes[stored.name] for i, stored in enumerate(old) if stored.name in indexes}


def _convert_by_type(
    rows: Sequence[bytes], type_at: int, convert: Callable[[int, list[bytes]], list[bytes]]
) -> list[bytes]:
    """Converts together the rows that have the same byte at `type_at`, and keeps their order."""
    places, converted = defaultdict(list), list(rows)
    for place, row in enumerate(rows):
        places[row[type_at]].append(place)
    for type_byte, same in places.items():
        for place, row in zip(same, convert(type_byte, [rows[at] for at in same]), strict=True):
            converted[place] = row
    return converted
