"""A game with a message, a second kind, and states and messages that it fails on."""

import numpy as np

from zonemesh import Game, Kind, Message, on

Credit = Message("Credit", coins="i4", spoil="?")


class Statue(Kind):
    state = np.dtype([("x", "f4"), ("y", "f4"), ("height", "u1")])

    def characters(self):
        return self.new_states(np.array([[100.0, 100.0]]), height=3)


class Shop(Game):
    state = np.dtype([("x", "f4"), ("y", "f4"), ("coins", "i4"), ("spoilt", "?")])
    input = np.dtype([("unused", "u4")])
    own = ("coins",)
    kinds = {"statue": Statue}

    def login(self, credentials):
        return credentials.decode()

    def spawn(self, wishes):
        return self.new_states(wishes)

    def apply(self, states, inputs, scene):
        pass

    def step(self, states, scene):
        if states["spoilt"].any():
            raise ValueError("a spoilt avatar")

    @on(Credit)
    def credit(self, states, credits, scene):
        if (credits["coins"] < 0).any():
            raise ValueError("a negative credit")
        states["coins"] += credits["coins"]
        states["spoilt"] = credits["spoil"]
