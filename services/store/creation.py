"""The records of new avatars: players', and those of the characters that no player drives."""

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.game.contract import Game
from zonemesh.rows import positions_of
from zonemesh.services.protocol.plans import Plan, incarnations
from zonemesh.services.protocol.records import HEAD, record_row
from zonemesh.services.store.avatars import Claims


def new_records(game: Game, plan: Plan, states: StructArray) -> StructArray:
    """Each names the owner of its cell, and has no id yet."""
    records = np.zeros(len(states), record_row(game.state))
    records["state"], world = states, game.world
    for axis, middle in zip("xy", np.add(world.origin, np.divide(world.size, 2)), strict=True):
        records["state"][axis][~np.isfinite(states[axis])] = middle
    records["cell"] = world.cell_of(positions_of(records["state"]))
    records["owner"] = incarnations(plan)[plan.owners[records["cell"]]]
    return records


def character_claims(game: Game, plan: Plan) -> Claims:
    """Claims that create the game's characters. Any server may send them, any number of times."""
    records = new_records(game, plan, game.characters())
    records["id"] = np.arange(len(records)) + 1
    return Claims(plan.generation, np.zeros(0, HEAD), records)
