"""The example RPG as rpg_ticks.py runs it. Its rules are the same; only numbers differ."""

import os

import numpy as np
import rpg


class ManyMonsters(rpg.Monster):
    count = int(os.environ.get("RPG_MONSTERS", 5000))


class ThinArrow(rpg.Arrow):
    reach = 0.85  # so that about a tenth hit


class Crowded(rpg.Rpg):
    """Heroes also count their shots."""

    state = np.dtype([*rpg.Rpg.state.descr, ("shots", "u4")])
    own = (*rpg.Rpg.own, "shots")
    kinds = rpg.Rpg.kinds | {"monster": ManyMonsters, "arrow": ThinArrow}

    def apply(self, states, inputs, scene):
        was_ready = states["next_shot"] == 0
        super().apply(states, inputs, scene)
        states["shots"] += was_ready & (states["next_shot"] > 0)
