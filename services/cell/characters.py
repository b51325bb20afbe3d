"""Creating the avatars that no player drives."""

import numpy as np

from services.control.messages import Plan
from services.game.contract import Game
from services.mesh_rows import places
from services.store.avatars import HEAD, Claims, record_row
from services.store.sweep import incarnations


def character_claims(game: Game, plan: Plan) -> Claims:
    """Claims that create the game's characters. Any server may send them, any number of times."""
    states = game.characters()
    records = np.zeros(len(states), record_row(game.state))
    records["id"], records["state"] = np.arange(len(states)) + 1, states
    records["cell"] = game.world.cell_of(places(states))
    records["owner"] = incarnations(plan)[plan.owners[records["cell"]]]
    return Claims(plan.generation, np.zeros(0, HEAD), records)
