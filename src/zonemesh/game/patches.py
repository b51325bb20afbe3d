"""Converting rows that an earlier version of a game stored into today's types."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import StructArray
from zonemesh.errors import InputError
from zonemesh.game.catalog import GIFT, marked_methods
from zonemesh.game.fields import build_rows
from zonemesh.game.rulebook import Rulebook

Migration = tuple[tuple[str, ...], Callable[[StructArray, StructArray], None]]
"""The old fields that a method marked with `@migrates` takes care of, and the method."""


class Conversion:
    """Converts rows of one kind or message: by field name, then by the game's migrations."""

    def __init__(
        self,
        name: str,
        old: np.dtype,
        new: np.dtype,
        defaults: Mapping[str, Any],
        migrations: list[Migration],
    ) -> None:
        self.name, self._defaults = name, defaults
        self.old, self.new = _as_struct(old), _as_struct(new)
        stored, kept = self.old.names or (), self.new.names or ()
        changed = {f for f in stored if f not in kept or self.new[f] != self.old[f]}
        due = [(fields, method) for fields, method in migrations if changed.intersection(fields)]
        self._methods = [method for _, method in due]
        migrated = {field for fields, _ in due for field in fields}
        self._losses = [why for field, why in _losses(self.old, self.new) if field not in migrated]

    @classmethod
    def of_kind(cls, rulebook: Rulebook, index: int, old: np.dtype) -> "Conversion":
        kind = rulebook.catalog.kinds[index]
        migrations = list(_migrations(rulebook.kinds[index], None))
        return cls(kind.name, old, kind.state, kind.defaults, migrations)

    @classmethod
    def of_message(cls, rulebook: Rulebook, index: int, old: np.dtype) -> "Conversion":
        message = rulebook.catalog.messages[index]
        migrations = [found for kind in rulebook.kinds for found in _migrations(kind, message.name)]
        return cls(message.name, old, message.dtype, message.defaults, migrations)

    def check(self) -> None:
        """Raises InputError if converting would lose what no migration takes care of."""
        if self._losses:
            raise InputError(
                f"this game would lose part of each stored {self.name}: {'; '.join(self._losses)}. "
                "Nothing was changed. Add a method marked with @migrates for these fields or, if "
                "the data is of another game, start afresh with another --data folder or Redis"
            )

    def convert(self, old: StructArray) -> StructArray:
        self.check()
        new = build_rows(self.name, self.new, len(old), self._defaults)
        _copy_by_name(old, new)
        for method in self._methods:
            try:
                method(old, new)
            except Exception as error:
                raise InputError(
                    f"the migration {method.__qualname__} failed with {error!r}; "
                    "nothing was changed"
                ) from error
        return new


def _migrations(kind: Any, of: str | None) -> Iterator[Migration]:
    for name, (fields, target) in marked_methods(type(kind), "migrates"):
        if target == of:
            yield fields, getattr(kind, name)


def _as_struct(dtype: np.dtype) -> np.dtype:
    """Only a gift can be a plain value."""
    return np.dtype([(GIFT, dtype)]) if dtype.names is None else dtype


def _losses(old: np.dtype, new: np.dtype) -> Iterator[tuple[str, str]]:
    """(field, why) for each field of `old` whose values `new` cannot all hold."""
    for field in old.names or ():
        if field not in (new.names or ()):
            yield field, f"{field} is dropped"
        elif not _same_form(old[field], new[field]):
            yield field, f"{field} changes from {old[field]} to {new[field]}"
        elif old[field].base.names is not None:
            for _, why in _losses(old[field].base, new[field].base):
                yield field, f"{field}.{why}"


def _same_form(old: np.dtype, new: np.dtype) -> bool:
    """Whether `new` has room for each value of `old`. Records within are not looked into."""
    if old.ndim != new.ndim or any(a > b for a, b in zip(old.shape, new.shape, strict=True)):
        return False
    old, new = old.base, new.base
    if old.names is not None or new.names is not None:
        return old.names is not None and new.names is not None
    if old.kind == new.kind:
        return np.can_cast(old, new)
    # NumPy also calls it safe to turn numbers into text, and int64 into float64.
    has_room = old.kind == "b" or new.itemsize > old.itemsize
    return old.kind in "bui" and new.kind in "uif" and has_room and np.can_cast(old, new)


def _copy_by_name(old: NDArray[Any], new: NDArray[Any]) -> None:
    for field in set(old.dtype.names or ()) & set(new.dtype.names or ()):
        if _same_form(old.dtype[field], new.dtype[field]):
            source = old[field]
            target = new[field][tuple(map(slice, source.shape))]
            if source.dtype.names is None:
                target[...] = source
            else:
                _copy_by_name(source, target)
