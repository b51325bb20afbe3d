"""Faulty builds of the game under test. Only the processes of a chaos cluster import this."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from zonemesh.arrays import StructArray
from zonemesh.game.scene import Scene
from zonemesh.services.protocol.layout import load_game

_Game: Any = load_game(os.environ["ZONEMESH_CHAOS_GAME"])
_POISONED = Path(os.environ["ZONEMESH_CHAOS_POISONED"])


class Poisonable(_Game):
    """The game, but its `step` raises for the avatar whose id is in a file."""

    def step(self, states: StructArray, scene: Scene) -> None:
        if (avatar := _POISONED.read_text()) and np.any(scene.ids == int(avatar)):
            raise RuntimeError(f"chaos has poisoned avatar {avatar}")
        super().step(states, scene)


_UNSHOWN = [name for name in _Game.state.names if name not in ("x", "y", *_Game.visible)]


class NewerBuild(_Game):
    """The game with the same `state`, and other `visible` fields."""

    visible = (*_Game.visible, _UNSHOWN[0]) if _UNSHOWN else _Game.visible[:-1]
