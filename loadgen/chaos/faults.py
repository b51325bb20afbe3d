"""Which faults a run injects, in what order, and for how long."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

How = Literal[
    "kill", "terminate", "freeze", "cut", "poison", "mix", "fail over", "stop", "starve", "resize"
]

BRIEF = 0.3, 1.5
"""Seconds: over before anybody is declared dead."""
LASTING = 3.5, 4.5
"""Long enough for fencing or a new leader, so that the victim wakes up out of date."""
BRIEF_CHANCE = 0.25


@dataclass(frozen=True)
class Action:
    """One thing that is done to the cluster."""

    how: How
    victim: str
    """Such as cell, gateway, redis, leader or standby."""
    other: str | None = None
    """For a cut of one link, its far end. With none, all of the victim's links are cut."""

    def __str__(self) -> str:
        return f"{self.how} {self.victim}" + (f" from {self.other}" if self.other else "")


@dataclass(frozen=True)
class Fault:
    """Actions that happen at one moment."""

    actions: tuple[Action, ...]
    """At most one is a cut."""
    seconds: float
    """Until what was frozen, cut or starved is restored."""

    @property
    def kind(self) -> str:
        return " + ".join(map(str, self.actions))


# In the order of the first round, so that even a short run reaches every kind of process.
CATALOGUE: tuple[tuple[Action, ...], ...] = (
    (Action("kill", "cell"),),
    (Action("kill", "gateway"),),
    (Action("kill", "leader"),),
    (Action("kill", "redis"),),
    (Action("freeze", "cell"),),
    (Action("cut", "cell"),),
    (Action("terminate", "cell"),),
    (Action("freeze", "gateway"),),
    (Action("freeze", "leader"),),
    (Action("freeze", "redis"),),
    (Action("cut", "gateway"),),
    (Action("cut", "leader"),),
    (Action("cut", "redis"),),
    (Action("cut", "cell", "cell"),),
    (Action("cut", "cell", "gateway"),),
    (Action("cut", "cell", "leader"),),
    (Action("cut", "cell", "redis"),),
    (Action("kill", "cell"), Action("kill", "cell")),
    (Action("kill", "cell"), Action("kill", "gateway")),
    (Action("kill", "cell"), Action("kill", "leader")),
    (Action("kill", "cell"), Action("freeze", "redis")),
    (Action("kill", "standby"),),
    (Action("poison", "avatar"),),
    (Action("mix", "builds"),),
    (Action("fail over", "redis"),),
    (Action("stop", "everything"),),
    (Action("resize", "fleet"),),
    (Action("resize", "fleet"), Action("kill", "leader")),
    (Action("kill", "cell"), Action("starve", "everything")),
)
KINDS = [Fault(actions, 0.0).kind for actions in CATALOGUE]


def faults(chance: random.Random) -> Iterator[Fault]:
    """The catalogue without end. Later rounds are shuffled, and have brief faults too."""
    catalogue, brief_chance = list(CATALOGUE), 0.0
    while True:
        for actions in catalogue:
            lasts = any(action.how in ("freeze", "cut", "starve") for action in actions)
            seconds = chance.uniform(*(BRIEF if chance.random() < brief_chance else LASTING))
            yield Fault(actions, seconds if lasts else 0.0)
        chance.shuffle(catalogue)
        brief_chance = BRIEF_CHANCE
