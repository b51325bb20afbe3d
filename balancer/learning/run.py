"""A training run and its folder: the config, the learning curve, a checkpoint and the policies."""

import csv
import json
import platform
import shutil
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from zonemesh.balancer.learning.config import EVOLUTIONS, TD3S, TrainingConfig
from zonemesh.balancer.learning.envs.registry import environment_of
from zonemesh.balancer.learning.trainers.contract import Trainer, initial_layers
from zonemesh.balancer.strategies.learned.policy import Layer, Policy, View
from zonemesh.balancer.strategies.learned.policy_file import load_policy, policy_bytes
from zonemesh.errors import InputError

Point = dict[str, float]
"""One row of a learning curve."""

_VERSION = 2
_CHECKPOINT_SECONDS = 60.0


class Run:
    """A training run that can be stopped, and resumed from its folder."""

    def __init__(self, folder: Path, config: TrainingConfig) -> None:
        """Reads and checks what it is to train on, and writes nothing yet."""
        self.folder, self.config = folder, config
        self.view: View = environment_of(config).view
        self.initial_layers = initial_layers(config, self.view)
        self.curve: list[Point] = []
        self._checkpoint: str | None = None

    @staticmethod
    def new(folder: Path, config: TrainingConfig) -> "Run":
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(
                f"{folder} is not empty; name another with --out, or go on with --resume {folder}"
            )
        return Run(folder, config)

    @staticmethod
    def resumed(folder: Path) -> "Run":
        try:
            state = json.loads((folder / "run.json").read_bytes())
            if state["version"] != _VERSION:
                raise InputError(
                    f"the run in {folder} is from another release; "
                    f"start a new one with --start-from {folder / 'policy.json'}"
                )
            config = TrainingConfig.from_flat(state["config"])
            curve, checkpoint = state["curve"], state["checkpoint"]
        except (OSError, json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(f"{folder} holds no run to resume: cannot read run.json") from error
        run = Run(folder, config)
        run.curve, run._checkpoint = curve, checkpoint
        if config.imitates:
            run.initial_layers = load_policy(run.imitation_path, config.strategy).layers
        return run

    @property
    def steps(self) -> int:
        return int(self.curve[-1]["steps"]) if self.curve else 0

    @property
    def policy_path(self) -> Path:
        return self.folder / "policy.json"

    @property
    def imitation_path(self) -> Path:
        return self.folder / "imitation.json"

    def imitate(self, progress: Callable[[float], None]) -> None:
        """Teach the starting network to imitate `anneal`. Reports the share done."""
        from zonemesh.balancer.learning.trainers.imitation import imitate  # imports torch

        config, policy = self.config, self.policy(self.initial_layers)
        environment = environment_of(config, hindsight=0.0)
        policy = imitate(environment, policy, config.imitation_steps, config.seed, progress)
        self.initial_layers = policy.layers

    def train(self) -> Generator[Point, None, None]:
        """Train, inside a `ray_session`, up to the config's steps. Closing it early saves too."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {self.folder}: {error.strerror}") from error
        config = self.config
        if config.imitates:
            if not self._checkpoint:
                _write_atomically(
                    self.imitation_path, policy_bytes(self.policy(self.initial_layers))
                )
            config = replace(config, start_from=str(self.imitation_path))
        with closing(trainer_for(config, self.view)) as trainer:
            if self._checkpoint:
                trainer.restore(self.folder / self._checkpoint)
            saved_at = time.monotonic()
            try:
                while self.steps < self.config.steps:
                    self.curve.append(trainer.iterate())
                    if time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
                        self._save(trainer)
                        saved_at = time.monotonic()
                    yield self.curve[-1]
            except GeneratorExit:
                pass
            self._save(trainer)

    def policy(self, layers: tuple[Layer, ...]) -> Policy:
        config = self.config
        packages = ("zonemesh", "ray", "torch", "gymnasium", "numpy", "numba")
        versions = {"python": platform.python_version()} | {n: version(n) for n in packages}
        training = {
            "command": config.command(),
            "seed": config.seed,
            "steps": self.steps,
            "versions": versions,
        }
        return Policy(config.strategy, config.policy_observation, self.view, layers, training)

    def _save(self, trainer: Trainer) -> None:
        """run.json names the checkpoint, and changes last, so a crash leaves the old one whole."""
        previous, checkpoint = self._checkpoint, f"checkpoint-{self.steps}"
        if checkpoint == previous:
            return
        (self.folder / checkpoint).mkdir(exist_ok=True)
        trainer.save(self.folder / checkpoint)
        members = trainer.members()
        _write_atomically(self.policy_path, policy_bytes(self.policy(members[0])))
        for rank, layers in enumerate(members if len(members) > 1 else (), 1):
            _write_atomically(
                self.folder / f"member-{rank}.json", policy_bytes(self.policy(layers))
            )
        with (self.folder / "curve.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, list(self.curve[0]))
            table.writeheader()
            table.writerows(self.curve)
        state = {
            "version": _VERSION,
            "config": self.config.flat(),
            "checkpoint": checkpoint,
            "curve": self.curve,
        }
        _write_atomically(self.folder / "run.json", json.dumps(state).encode())
        self._checkpoint = checkpoint
        if previous:
            shutil.rmtree(self.folder / Path(previous).name, ignore_errors=True)


def trainer_for(config: TrainingConfig, view: View) -> Trainer:
    """Each trainer is imported here, as Ray's import must wait for `ray_session`."""
    if config.algorithm in TD3S:
        from zonemesh.balancer.learning.trainers.td3 import Td3Trainer

        return Td3Trainer(config, view, environment_of(config))
    if config.algorithm in EVOLUTIONS:
        from zonemesh.balancer.learning.trainers.evolution import EvolutionTrainer

        return EvolutionTrainer(config, view)
    from zonemesh.balancer.learning.trainers.rllib import RllibTrainer

    return RllibTrainer(config, view)


def _write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_bytes(data)
    draft.replace(path)
