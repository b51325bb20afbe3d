"""The half of `Scene` that only reads: other entities, time and random numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zonemesh.arrays import EntityIds, FloatArray, Int64Array, Mask, StructArray
from zonemesh.errors import InputError
from zonemesh.game.contract import Kind
from zonemesh.game.hashing import mix
from zonemesh.game.neighbours import find_pairs
from zonemesh.game.rulebook import Rulebook
from zonemesh.rows import positions_of, take_rows

ALL = slice(None)

KindName = type[Kind] | str
"""A kind's class, or its name in `Game.kinds`. The game's class, or "avatar", is the avatars."""


class Found(NamedTuple):
    """The result of a query, as pairs: `states[rows[i]]` found `others[i]`."""

    rows: Int64Array
    others: StructArray
    """`id`, `x`, `y` and the visible and secret fields."""


class Queries:
    """What the entities of one call can learn. See `Scene`."""

    def __init__(
        self,
        rulebook: Rulebook,
        kind: int,
        states: StructArray,
        ids: EntityIds,
        driven: Mask,
        now: float,
        draws: NDArray[np.uint32],
        surroundings: Callable[[int], StructArray],
        senders: EntityIds | None = None,
    ) -> None:
        self.ids = ids
        """Each entity's id."""
        self.driven = driven
        """Whether a player is connected to each. Only ever true for a player's avatar."""
        self.seconds = rulebook.tick_seconds
        """The length of a tick."""
        self.now = now
        """The tick's Unix time, in seconds. Keep it in an "f8" field; "f4" is too coarse."""
        self._rulebook, self._catalog, self._kind = rulebook, rulebook.catalog, kind
        self._states, self._draws, self._senders = states, draws, senders
        self._surroundings = surroundings
        self._known: dict[int, StructArray] = {}

    @property
    def senders(self) -> EntityIds:
        """In a handler, the id of each message's sender. It is 0 for the REST API."""
        if self._senders is None:
            raise InputError("only a method marked with @on has senders to reply to")
        return self._senders

    @property
    def seen(self) -> StructArray:
        """The same as `entities("avatar")`."""
        return self.entities(self._catalog.game)

    def entities(self, kind: KindName) -> StructArray:
        """Returns all of a kind that the entities here might see, on any server.

        The rows have `id`, `x`, `y` and the visible and secret fields, as they were before this
        call. Those of other servers are up to two ticks old. The callers are among them.
        """
        index = self._catalog.kind_index(kind)
        if index not in self._known:
            self._known[index] = self._surroundings(index)
        return self._known[index]

    def near(
        self,
        kind: KindName,
        radius: Any,
        *,
        who: Any = ALL,
        where: Callable[[StructArray], Mask] | None = None,
        skip: Any = 0,
    ) -> Found:
        """Finds all of a kind within a radius of each entity, on any server. None finds itself.

        Args:
            kind: What to look for.
            radius: At most the world's view radius. One for all, or one for each.
            who: A mask or index of the entities that look; by default all.
            where: Given the rows of `entities(kind)`, returns a mask of those that count.
            skip: An id that each does not find, such as an arrow's shooter.

        Returns:
            (rows, others): an index into `states`, and what that entity found, for each pair.
        """
        return self._search(kind, radius, who, where, skip, nearest_only=False)

    def nearest(
        self,
        kind: KindName,
        radius: Any,
        *,
        who: Any = ALL,
        where: Callable[[StructArray], Mask] | None = None,
        skip: Any = 0,
    ) -> Found:
        """The same as `near`, but each entity finds at most one: the nearest."""
        return self._search(kind, radius, who, where, skip, nearest_only=True)

    def find(self, kind: KindName, ids: EntityIds) -> Found:
        """Looks up an id for each entity, such as its target, within the view radius.

        Returns:
            (rows, others): the indexes into `states` of those that found theirs, and the found.
        """
        return self._look_up(self._states, self.entities(kind), ids)

    def in_view(self, states: StructArray, others: EntityIds) -> Mask:
        """Returns whether each of `states` is within the view radius of the avatar in `others`."""
        found = np.zeros(len(states), bool)
        found[self._look_up(states, self.seen, others).rows] = True
        return found & (others != self.ids)

    def random(self, who: Any = ALL, count: int | None = None) -> FloatArray:
        """Draws numbers from 0 up to 1, each from its entity's own stream.

        A stream depends on `Game.random_seed` and the entity's id, and goes with the entity from
        server to server.

        Args:
            who: A mask or index of the entities that draw; by default all.
            count: How many each draws, as a row. By default one, with no row.

        Returns:
            A number, or a row, for each that `who` picks.
        """
        rows, width = self._rows(who), 1 if count is None else count
        # An index can pick one entity several times, and each time it must draw anew.
        order, repeats = np.argsort(rows, kind="stable"), np.empty(len(rows), np.int64)
        repeats[order] = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
        draws = (self._draws[rows] + repeats * width)[:, None] + np.arange(width)
        np.add.at(self._draws, rows, np.uint32(width))
        streams = mix(mix(self._catalog.game.random_seed % 2**64) ^ self.ids[rows])
        bits = mix(streams[:, None] ^ mix(draws))
        numbers = (bits >> np.uint64(11)) * 2.0**-53
        return numbers[:, 0] if count is None else numbers

    def count_down(self, timer: str) -> Mask:
        """Takes one tick off a timer. Call it once in `step`.

        Args:
            timer: A float field of the state that holds the seconds left. 0 is stopped.

        Returns:
            Whether each entity's timer ran out just now.
        """
        left = self._states[timer]
        if left.dtype.kind != "f":
            raise InputError(f"the timer {timer} must be a float field, which holds seconds")
        # Rounding to the nearest tick keeps float errors from adding one.
        ends = left < 1.5 * self.seconds
        ran_out = ends & (left > 0)
        left -= self.seconds
        left[ends] = 0
        return ran_out

    def _rows(self, who: Any) -> Int64Array:
        if isinstance(who, list) and not who:
            who = slice(0)
        elif isinstance(who, np.ndarray) and who.dtype.kind not in "bi":
            # A field of flags would pass for an index, and the wrong entities would act.
            raise InputError(f"who is a mask or a signed index, not {who.dtype}; write who != 0")
        return np.atleast_1d(np.arange(len(self.ids))[who])

    def _picked(self, who: Any, value: Any, dimensions: int = 1) -> Any:
        """With a mask, a value may also be given for every state. This keeps the picked ones."""
        is_mask = isinstance(who, np.ndarray) and who.dtype == bool
        if not is_mask or isinstance(value, tuple):  # A tuple is one value with several parts.
            return value
        if np.ndim(value) == dimensions and len(value) == len(who):
            return np.asarray(value)[who]
        return value

    def _search(
        self, kind: KindName, radius: Any, who: Any, where: Any, skip: Any, nearest_only: bool
    ) -> Found:
        rows, others = self._rows(who), self.entities(kind)
        radii = np.full(len(rows), self._picked(who, radius), float)
        if (radii > (reach := self._rulebook.game.world.view_radius) * (1 + 1e-6)).any():
            raise InputError(f"a query reaches at most the view radius, {reach}; not {radii.max()}")
        if where is not None and len(rows):
            others = take_rows(others, np.asarray(where(others), bool))
        if not (len(rows) and len(others)):
            return Found(rows[:0], others[:0])
        skipped = np.empty((len(rows), 2), np.int64)
        skipped[:, 0], skipped[:, 1] = self.ids[rows], self._picked(who, skip)
        seekers, ids = positions_of(self._states)[rows], others["id"].astype(np.int64)
        pairs = find_pairs(seekers, radii, skipped, positions_of(others), ids, nearest_only)
        return Found(rows[pairs[:, 0]], take_rows(others, pairs[:, 1]))

    def _look_up(self, states: StructArray, known: StructArray, ids: EntityIds) -> Found:
        if not len(known):
            return Found(np.zeros(0, np.int64), known)
        order = np.argsort(known["id"])
        at = np.searchsorted(known["id"], np.broadcast_to(ids, len(states)), sorter=order)
        others = take_rows(known, order[np.minimum(at, len(order) - 1)])
        squared = ((positions_of(others) - positions_of(states)) ** 2).sum(axis=1)
        rows = np.flatnonzero(
            (squared <= self._rulebook.game.world.view_radius**2) & (others["id"] == ids)
        )
        return Found(rows, take_rows(others, rows))
