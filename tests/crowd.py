"""Players that roam a live cluster while a test goes on."""

import asyncio
import math
import random
import threading
from contextlib import contextmanager

from tests.waiting import until
from zonemesh.game.walkers_codec import steer
from zonemesh.loadgen.player import Player
from zonemesh.loadgen.walker import WalkerSession


@contextmanager
def roaming(gateways, count):
    """The players, once each has had a frame. They take the gateways in turn."""
    turns = [n % len(gateways) for n in range(count)]
    players = [Player(WalkerSession(), gateways[n:] + gateways[:n]) for n in turns]
    done = threading.Event()
    thread = threading.Thread(target=asyncio.run, args=[_roam(players, done)])
    thread.start()
    try:
        until(lambda: all(player.session.frame for player in players))
        yield players
    finally:
        done.set()
        thread.join()


def until_all_play_on(players):
    """Waits until every player has an input confirmed that was sent after this call."""
    marks = [player.session.submitted for player in players]
    until(lambda: all(p.session.frame.applied > n for p, n in zip(players, marks, strict=True)))


async def _roam(players, done):
    playing = [asyncio.create_task(player.play()) for player in players]
    chance = random.Random(0)
    headings = [chance.uniform(0, math.tau) for _ in players]
    while not done.is_set():
        headings = [heading + chance.gauss(0, 0.3) for heading in headings]
        for player, heading in zip(players, headings, strict=True):
            if player.session.welcomed:
                player.send_bytes(steer(10 * math.cos(heading), 10 * math.sin(heading)))
        await asyncio.sleep(0.25)
    for task in playing:
        task.cancel()
