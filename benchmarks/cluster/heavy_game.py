"""The built-in game, with made-up work in place of AI and physics."""

import os
import time

import numpy as np

from zonemesh import Kind, Walkers

WORK = 150e-6
"""Processor seconds for each avatar and tick."""
MONSTERS, MONSTER_WORK, CORNER = 900, 15e-6, 200


def work_for(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Monster(Kind):
    """Costs CORNER_COST times the usual in one corner, and never says so."""

    state = np.dtype([("x", "f4"), ("y", "f4")])

    def characters(self):
        return self.new_states(np.random.default_rng(0).uniform(0, self.world.size, (MONSTERS, 2)))

    def step(self, states, scene):
        in_corner = (states["x"] < CORNER) & (states["y"] < CORNER)
        costs = np.where(in_corner, float(os.environ["CORNER_COST"]), 1)
        work_for(MONSTER_WORK * costs.sum() * float(os.environ.get("SLOWNESS", 1)))


class WithMonsters(Walkers):
    kinds = {"monster": Monster}


class Heavy(Walkers):
    """Sleeps in each step until the whole process has used only its share of a core."""

    def __init__(self, world):
        super().__init__(world)
        self._share = float(os.environ["CORE_SHARE"])
        self._used = time.process_time()

    def cost(self, states):
        return 1.0

    def step(self, states, scene):
        super().step(states, scene)
        work_for(WORK * len(states))
        before, self._used = self._used, time.process_time()
        # Compiling before the first tick is no part of play.
        time.sleep(min(self._used - before, 0.05) * (1 / self._share - 1))
