"""The settings of a training run. Imports nothing heavy, so that `--help` stays fast."""

import dataclasses
import math
import shlex
from dataclasses import dataclass
from typing import Any

from zonemesh.errors import InputError

STRATEGIES = ("ppo", "anneal", "ppo-walker")
EVOLUTIONS = ("es", "nsr-es", "dvd-es")
TD3S = ("td3", "td3-population", "dvd-td3")
ALGORITHMS = ("ppo", "dqn", *EVOLUTIONS, *TD3S)
SCHEDULES = ("linear", "constant", "cosine")
OBSERVATIONS = ("features", "planes", "crop")
INVALID_ACTIONS = ("mask", "penalise", "end")
REWARD_TERMS = {
    "step": 0.01,
    "invalid": 0.05,
    "fragment": 0.1,
    "unused": 1.0,
    "jump": 1.0,
    "split": 1.0,
}
"""The walker's penalties and their usual sizes. The first four are the paper's terms."""

WALKER_OPTIONS = ("observation", "invalid_actions", "reward")


@dataclass(frozen=True)
class Material:
    """The movement to train on. With no sources, a built-in mix of crowds, maps and fleets."""

    sources: tuple[str, ...] = ()
    """Names of scenarios and paths of traces."""
    world: str | None = None
    cases: int = 200
    """How many cases are made from scenarios."""
    step: float | None = None
    """This and the rest are the options of `simulate`. None is the default, or a TOML file's."""
    gap: float | None = None
    every: float | None = None
    columns: str | None = None
    where: tuple[str, ...] = ()
    start: float | None = None
    until: float | None = None
    interpolate: bool | None = None

    @property
    def is_built_in(self) -> bool:
        return not self.sources and not self.world


@dataclass(frozen=True)
class TrainingConfig:
    """The options of `zonemesh train`, each under its own name."""

    strategy: str = "ppo"
    algorithm: str = "ppo"
    steps: int = 500_000
    seed: int = 0
    start_from: str | None = None
    """A policy file, or "shipped". None starts untrained."""
    imitation_steps: int = 60_000
    """For `ppo` with no `start_from`: the lists of moves on which it first imitates `anneal`."""
    learning_rate: float | None = None
    """None is the algorithm's usual one."""
    schedule: str = "linear"
    observation: str = "features"
    invalid_actions: str = "mask"
    reward: str = ""
    """Changes to REWARD_TERMS, as `term=size,…`."""
    population: int = 5
    env_runners: int = 0
    """Processes that play episodes. With none, the trainer's own process does."""
    material: Material = Material()

    def __post_init__(self) -> None:
        reward_terms(self.reward)
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError("--learning-rate must be above 0 and at most 1")
        if self.algorithm in TD3S and self.strategy != "anneal":
            raise InputError(
                f"--algorithm {self.algorithm} needs continuous actions: add --strategy anneal"
            )
        if self.strategy != "ppo-walker":
            if self.algorithm == "dqn":
                raise InputError("--algorithm dqn is a choice of --strategy ppo-walker only")
            for name in WALKER_OPTIONS:
                if getattr(self, name) != getattr(TrainingConfig, name):
                    raise InputError(f"{_flag(name)} is a choice of --strategy ppo-walker only")

    @property
    def imitates(self) -> bool:
        return self.strategy == "ppo" and self.start_from is None and self.imitation_steps > 0

    @property
    def policy_observation(self) -> str:
        """The name that a policy's file gives to what it sees."""
        return "moves" if self.strategy == "ppo" else self.observation

    @property
    def hidden(self) -> tuple[int, ...]:
        return (32, 32) if self.observation == "features" else (64, 64)

    def rate_at(self, steps: int, usual: float) -> float:
        """The learning rate once this many steps are done."""
        done = min(steps / self.steps, 1.0)
        left = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        return (self.learning_rate or usual) * max(left[self.schedule], 0.02)

    def command(self) -> str:
        """The command line that makes this config."""
        words = ["zonemesh", "train", *self.material.sources]
        for part in (self, self.material):
            for field in dataclasses.fields(part):
                value = getattr(part, field.name)
                usual = value == field.default and field.name not in ("strategy", "steps", "seed")
                if not usual and field.name not in ("material", "sources"):
                    words += _option_words(field.name, value)
        return shlex.join(words)

    @staticmethod
    def from_flat(values: dict[str, Any]) -> "TrainingConfig":
        """A config from its own fields and its material's, side by side."""
        names = {field.name for field in dataclasses.fields(Material)}
        material = {name: value for name, value in values.items() if name in names}
        material |= {name: tuple(material.get(name) or ()) for name in ("sources", "where")}
        rest = {name: value for name, value in values.items() if name not in names}
        return TrainingConfig(**rest, material=Material(**material))

    def flat(self) -> dict[str, Any]:
        values = dataclasses.asdict(self)
        material = values.pop("material")
        return values | material


def reward_terms(changes: str) -> dict[str, float]:
    terms = dict(REWARD_TERMS)
    for item in filter(str.strip, changes.split(",")):
        name, _, size = (part.strip().lower() for part in item.partition("="))
        if name not in terms:
            raise InputError(f"unknown reward term {name!r}; choose from {', '.join(terms)}")
        try:
            terms[name] = float(size)
        except ValueError:
            terms[name] = -1.0
        if not 0 <= terms[name] < float("inf"):
            raise InputError(f"write a reward term as {name}=SIZE, a penalty of 0 or more")
    return terms


def _flag(name: str) -> str:
    return "--from" if name == "start" else "--" + name.replace("_", "-")


def _option_words(name: str, value: object) -> list[str]:
    if isinstance(value, bool):
        return [_flag(name)] * value
    values = value if isinstance(value, tuple) else (value,)
    return [word for each in values for word in (_flag(name), str(each))]
