"""Imports examples/rpg as its own folder would."""

import sys
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "examples" / "rpg"
sys.path.append(str(FOLDER))

import rpg as rpg  # noqa: E402
import rpg_bots as rpg_bots  # noqa: E402


def with_monsters_at(*places):
    """The RPG with only these monsters."""

    class Placed(rpg.Monster):
        def characters(self):
            return self.new_states(places, home=places) if places else super().characters()[:0]

    return type("Arena", (rpg.Rpg,), {"kinds": {**rpg.Rpg.kinds, "monster": Placed}})
