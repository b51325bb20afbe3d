"""The built-in game made heavy, on servers that each get a fixed share of a core."""

import os
import time
from pathlib import Path

from zonemesh import Walkers

WORK = 150e-6
"""Processor seconds for each avatar and tick, in place of AI and physics."""


class Heavy(Walkers):
    """Sleeps in each step until the whole process has used only its share of a core."""

    def __init__(self, world):
        super().__init__(world)
        self._share = float(os.environ["CORE_SHARE"])
        self._tally = Path(os.environ["WORK_FOLDER"], str(os.getpid()))
        self._worked, self._used = 0.0, time.process_time()

    def cost(self, states):
        return 1.0

    def step(self, states, scene):
        super().step(states, scene)
        began = time.thread_time()
        while time.thread_time() < began + WORK * len(states):
            pass
        self._worked += time.thread_time() - began
        with self._tally.open("a") as tally:
            print(self._worked, file=tally)
        before, self._used = self._used, time.process_time()
        # Compiling before the first tick is no part of play.
        time.sleep(min(self._used - before, 0.05) * (1 / self._share - 1))
