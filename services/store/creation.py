"""The records of new entities."""

import functools

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.errors import InputError
from zonemesh.game.catalog import catalog_of
from zonemesh.game.contract import Game
from zonemesh.game.rulebook import Rulebook
from zonemesh.game.walls import needs_double_positions
from zonemesh.rows import positions_of
from zonemesh.services.protocol.plans import Plan, incarnations
from zonemesh.services.protocol.records import is_coordinate, record_row

_AVATAR_IDS, _KIND_IDS = 1 << 22, 1 << 17
"""How many ids the game's own characters have, and those of each other kind."""


def new_records(game: Game, plan: Plan, states: StructArray, kind: int = 0) -> StructArray:
    """Records for these states. Each names the owner of its cell, and has no id yet."""
    records = np.zeros(len(states), _record_of(type(game), kind))
    records["state"], records["kind"], world = states, kind, game.world
    for axis, middle in zip("xy", np.add(world.origin, np.divide(world.size, 2)), strict=True):
        records["state"][axis][~is_coordinate(states[axis])] = middle
    xy = positions_of(records["state"])
    if needs_double_positions(world):
        exact = positions_of(states)
        records["remainder"] = np.where(is_coordinate(exact), exact - xy, 0)
    records["cell"] = world.cell_of(xy + records["remainder"])
    records["owner"] = incarnations(plan)[plan.owners[records["cell"]]]
    return records


def character_records(rulebook: Rulebook, plan: Plan, kind: int) -> StructArray:
    """The records of a saved kind's characters, with the ids that they have on every server."""
    records = new_records(rulebook.game, plan, rulebook.kinds[kind].characters(), kind)
    if len(records) > (most := _KIND_IDS if kind else _AVATAR_IDS):
        name = type(rulebook.kinds[kind]).__name__
        raise InputError(f"{name}.characters() gave {len(records):,}; the limit is {most:,}")
    first = 1 + _AVATAR_IDS + (kind - 1) * _KIND_IDS if kind else 1
    records["id"] = first + np.arange(len(records))
    return records


@functools.cache
def _record_of(game: type[Game], kind: int) -> np.dtype:
    return record_row(catalog_of(game).kinds[kind].state)
