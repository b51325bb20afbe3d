"""Simulated time, and a network that delays, loses, repeats and reorders."""

import heapq
import itertools
from contextlib import closing, contextmanager
from dataclasses import dataclass

import redis

from zonemesh.services.store.scripts import script_of
from zonemesh.testing.private_redis import PrivateRedis

TICK = 100
"""Time is in milliseconds."""
STORE_TIMEOUT = 600


@dataclass
class Weather:
    """The chance of each mishap, for each message."""

    loss: float = 0.0
    repeat: float = 0.0
    delay: float = 0.0


class Network:
    def __init__(self, rng):
        self.rng, self.weather, self.now = rng, Weather(), 0
        self._events, self._order = [], itertools.count()

    def after(self, wait, action, *arguments):
        heapq.heappush(self._events, (self.now + wait, next(self._order), action, arguments))

    def run(self, duration):
        end = self.now + duration
        while self._events and self._events[0][0] <= end:
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        self.now = end

    def send(self, action, *arguments):
        rng, weather = self.rng, self.weather
        copies = (rng.random() >= weather.loss) + (rng.random() < weather.repeat)
        for _ in range(copies):
            late = rng.random() < weather.delay
            self.after(rng.randint(20, 900) if late else rng.randint(1, 4), action, *arguments)


class Store:
    """The real scripts on a real Redis, at the far end of the network."""

    def __init__(self, network, connection, edit=lambda script: script):
        self._network, self._connection = network, connection
        self.path = connection.path
        self.up, self.after_script = True, lambda call: None
        self.command("FLUSHALL")
        self._digests = {
            name: self.command("SCRIPT", "LOAD", edit(script_of(name)[0]))
            for name in ("write", "claim", "orphans", "admit")
        }

    def command(self, *words):
        self._connection.send_command(*words)
        return self._connection.read_response()

    def call(self, call, then):
        """Calls `then` once: with the first answer, or with None at the timeout."""
        waiting = [then]

        def conclude(answer):
            if waiting:
                waiting.pop()(answer)

        def arrive():
            if self.up:
                answer = self.command("EVALSHA", self._digests[call.script], 0, *call.arguments())
                self.after_script(call)
                self._network.send(conclude, call.read(answer))

        self._network.send(arrive)
        self._network.after(STORE_TIMEOUT, conclude, None)


@contextmanager
def scratch_redis():
    """A connection to a Redis that keeps nothing on disk."""
    with closing(PrivateRedis()) as server:
        connection = redis.UnixDomainSocketConnection(server.socket, 60, protocol=2)
        try:
            yield connection
        finally:
            connection.disconnect()
