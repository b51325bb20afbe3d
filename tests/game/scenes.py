"""Scenes made by hand, for tests that need no server."""

import numpy as np

from zonemesh import Event, Kind, Message, Scene, Walkers, World, on
from zonemesh.game.rulebook import Rulebook
from zonemesh.game.scene import FIRST_PLAYER_ID

Hit = Message("hit", damage="i2", push=("f4", 2), defaults={"damage": 7})
Said = Event("said", text="S5")


class Arrow(Kind):
    state = np.dtype([("x", "f4"), ("y", "f4"), ("power", "u1")])
    defaults = {"power": 3}
    saved = False


class Archers(Walkers):
    kinds = {"arrow": Arrow}
    events = (Said,)

    @on(Hit)
    def take_hit(self, states, hits, scene):
        pass


def scene_at(xy, others=None, game=Archers, draws=None, ids=None):
    """(states, scene) of avatars at `xy`, who see themselves, or else entities at `others`."""
    rulebook = Rulebook(game(World()))
    states = np.zeros(len(xy), game.state)
    states["x"], states["y"] = np.transpose(xy)
    ids = np.arange(len(xy), dtype="u4") + FIRST_PLAYER_ID if ids is None else np.uint32(ids)
    seen = np.zeros(len(xy if others is None else others), [("id", "u4"), ("x", "f4"), ("y", "f4")])
    seen["x"], seen["y"] = np.reshape(xy if others is None else others, (-1, 2)).T
    seen["id"] = ids if others is None else np.arange(len(seen)) + 1
    draws = np.zeros(len(xy), "u4") if draws is None else draws
    driven = np.ones(len(xy), bool)
    return states, Scene(rulebook, 0, states, ids, driven, 100.0, draws, lambda kind: seen)
