"""A game that uses everything that the wire carries."""

import numpy as np

from zonemesh.game.contract import Game, Kind
from zonemesh.game.messages import Event

Said = Event("said", number="u4", text="S200")
Blinked = Event("blinked")


class Monster(Kind):
    state = np.dtype(
        [("x", "f4"), ("y", "f4"), ("name", "S13"), ("loot", "u2", 3)]
        + [(f"trait_{n}", "i1") for n in range(9)]
    )
    visible = state.names[2:]


class Arena(Game):
    state = np.dtype(
        [
            ("x", "f4"),
            ("y", "f4"),
            ("health", "i2"),
            ("gold", "u8"),
            ("party", "u4"),
            ("sneaks", "?"),
        ]
    )
    input = np.dtype([("action", "u4")])
    visible, own, secret = ("health",), ("gold", "health"), ("party", "sneaks")
    kinds, events = {"monster": Monster}, (Said, Blinked)
    precision = 0.05

    def spawn(self, wishes, accounts):
        if (wishes[:, 0] == 13).any():
            raise ValueError("an unlucky place")
        return self.new_states(wishes, gold=[len(account) for account in accounts])

    def apply(self, states, inputs, scene):
        pass

    def hidden(self, entities, watchers):
        return entities["sneaks"] & (entities["party"] != watchers["party"])

    def channels(self, states):
        return [states["party"]]
