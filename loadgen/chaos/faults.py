"""Which faults a run deals, in what order, and for how long."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

How = Literal["kill", "terminate", "freeze", "cut"]

BRIEF = 0.3, 1.5
"""Seconds: over before anybody is declared dead."""
LASTING = 3.5, 6.0
"""Long enough for fencing or a new leader, so that the victim wakes up out of date."""
BRIEF_CHANCE = 0.25


@dataclass(frozen=True)
class Blow:
    how: How
    victim: str
    """cell, gateway, redis, leader or standby."""
    other: str | None = None
    """For a cut of one link, its far end. With none, all of the victim's links are cut."""

    def __str__(self) -> str:
        return f"{self.how} {self.victim}" + (f" from {self.other}" if self.other else "")


@dataclass(frozen=True)
class Fault:
    blows: tuple[Blow, ...]
    """Dealt at one moment. At most one is a cut."""
    seconds: float
    """Until what was frozen or cut is mended."""

    @property
    def kind(self) -> str:
        return " + ".join(map(str, self.blows))


# In the order of the first round, so that even a short run reaches every kind of process.
DECK: tuple[tuple[Blow, ...], ...] = (
    (Blow("kill", "cell"),),
    (Blow("kill", "gateway"),),
    (Blow("kill", "leader"),),
    (Blow("kill", "redis"),),
    (Blow("freeze", "cell"),),
    (Blow("cut", "cell"),),
    (Blow("terminate", "cell"),),
    (Blow("freeze", "gateway"),),
    (Blow("freeze", "leader"),),
    (Blow("freeze", "redis"),),
    (Blow("cut", "gateway"),),
    (Blow("cut", "leader"),),
    (Blow("cut", "redis"),),
    (Blow("cut", "cell", "cell"),),
    (Blow("cut", "cell", "gateway"),),
    (Blow("cut", "cell", "leader"),),
    (Blow("cut", "cell", "redis"),),
    (Blow("kill", "cell"), Blow("kill", "cell")),
    (Blow("kill", "cell"), Blow("kill", "gateway")),
    (Blow("kill", "cell"), Blow("kill", "leader")),
    (Blow("kill", "cell"), Blow("freeze", "redis")),
    (Blow("kill", "standby"),),
)
KINDS = [Fault(blows, 0.0).kind for blows in DECK]


def faults(chance: random.Random) -> Iterator[Fault]:
    """The deck, over and over. Rounds after the first are shuffled, and have brief faults too."""
    deck, brief_chance = list(DECK), 0.0
    while True:
        for blows in deck:
            lasts = any(blow.how in ("freeze", "cut") for blow in blows)
            seconds = chance.uniform(*(BRIEF if chance.random() < brief_chance else LASTING))
            yield Fault(blows, seconds if lasts else 0.0)
        chance.shuffle(deck)
        brief_chance = BRIEF_CHANCE
