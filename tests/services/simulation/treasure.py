"""The built-in game with kinds: coins also lie in drifting purses, which sparks can hit."""

import itertools
import struct

import numpy as np

from zonemesh.game.contract import Kind
from zonemesh.game.messages import Event, Message, on
from zonemesh.game.walkers import Walkers

DROP, GRAB, PAY, SHOOT = range(10, 14)
FIRST_COINS = 7
"""In the one purse that the world begins with."""

Grab = Message("grab")
Pay = Message("pay", coins="u4")
Hit = Message("hit", serial="u4")
Paid = Event("paid", coins="u4")


def act(action, target=0, speed=0.0):
    return struct.pack("<IfffI", action, 0, 0, speed, target)


def drift(states, scene):
    """Moves along x, and turns round near the ends of the strip."""
    x, speed = states["x"], states["speed"]
    states["speed"] = np.where(x < 10, abs(speed), np.where(x > 50, -abs(speed), speed))
    states["x"] += states["speed"] * scene.seconds


def make_game():
    """A game class with its own `hits`, the serials of sparks that hit, and `poisoned` ids."""
    hits, poisoned, serials = [], set(), itertools.count(1)

    class Purse(Kind):
        state = np.dtype([("x", "f4"), ("y", "f4"), ("speed", "f4"), ("coins", "u4")])
        secret = ("coins",)

        def characters(self):
            return self.new_states(np.array([[19.0, 5.0]]), coins=FIRST_COINS)

        def step(self, states, scene):
            assert poisoned.isdisjoint(scene.ids.tolist()), "poison"
            drift(states, scene)

        @on(Grab)
        def grabbed(self, states, grabs, scene):
            scene.reply(Pay, coins=states["coins"])
            scene.record("grabbed", coins=states["coins"])
            scene.remove()

        @on(Pay)
        def paid(self, states, payments, scene):
            states["coins"] += payments["coins"]

        @on(Hit)
        def hit(self, states, messages, scene):
            hits.extend(messages["serial"].tolist())

    class Spark(Kind):
        state = np.dtype([("x", "f4"), ("y", "f4"), ("speed", "f4"), ("serial", "u4")])
        saved = False

        def step(self, states, scene):
            drift(states, scene)
            rows, purses = scene.nearest(Purse, 3)
            scene.send(Hit, rows, purses, serial=states["serial"][rows])
            scene.remove(rows)

        @on(Grab)
        def grabbed(self, states, grabs, scene):
            scene.reply(Pay, coins=0)
            scene.remove()

    class Treasure(Walkers):
        state = np.dtype([*Walkers.state.descr, ("misses", "u4"), ("wins", "u4")])
        own = (*Walkers.own, "misses", "wins")
        kinds = {"purse": Purse, "spark": Spark}
        events = (Paid,)

        def apply(self, states, inputs, scene):
            super().apply(states, inputs, scene)
            action, can_pay = inputs["action"], states["coins"] > 0
            drops, pays = (action == DROP) & can_pay, (action == PAY) & can_pay
            states["coins"] -= drops | pays
            scene.create(Purse, drops, coins=1, speed=inputs["speed"])
            scene.send(Pay, pays, inputs["target"], coins=1)
            scene.send(Grab, action == GRAB, inputs["target"])
            shots = np.flatnonzero(action == SHOOT)
            numbers = [next(serials) for _ in shots]
            scene.create(Spark, shots, speed=inputs["speed"][shots], serial=numbers)

        @on(Pay)
        @on(Pay, returned=True)
        def paid(self, states, payments, scene):
            states["coins"] += payments["coins"]
            states["wins"] += 1
            scene.emit(Paid, to=scene.ids, coins=payments["coins"])

        @on(Grab, returned=True)
        def missed(self, states, grabs, scene):
            states["misses"] += 1

    Treasure.hits, Treasure.poisoned = hits, poisoned
    return Treasure
