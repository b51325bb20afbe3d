"""Trains a `Population` in a Gymnasium environment, on Ray actors if there are env runners."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray.util import ActorPool

from zonemesh.arrays import Float32Array, FloatArray, Int64Array
from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.learning.envs.registry import environment_factory
from zonemesh.balancer.learning.episodes import play_episode
from zonemesh.balancer.learning.trainers.contract import Trainer, initial_layers
from zonemesh.balancer.learning.trainers.diversity import LambdaBandit
from zonemesh.balancer.learning.trainers.population import Population, flatten
from zonemesh.balancer.strategies.learned.policy import Layer, Policy, View

_PAIRS = 8
# `ppo` and `anneal`'s tuner start near a good policy, so they take small steps.
_NOISES = {"ppo": 0.01, "anneal": 0.04, "ppo-walker": 0.1}
_RATES = {"ppo": 0.005, "anneal": 0.02, "ppo-walker": 0.2}


class _EnvRunner:
    """Plays episodes in its own copy of the environment."""

    def __init__(self, make_environment: Callable[[], Any]) -> None:
        self._environment = make_environment()

    def play(self, policy: Policy, seed: int) -> tuple[float, int, Float32Array]:
        """The reward, the steps taken, and one of the states met."""
        reward, states = play_episode(self._environment, policy, seed)
        return reward, len(states), states[np.random.default_rng(seed).integers(len(states))]


class EvolutionTrainer(Trainer):
    """ES, NSR-ES or DvD-ES. An iteration is one generation."""

    def __init__(self, config: TrainingConfig, view: View) -> None:
        networks = [initial_layers(config, view, member) for member in range(config.population)]
        template = Policy(config.strategy, config.policy_observation, view, networks[0])
        weights = np.array([flatten(network) for network in networks])
        self._population = Population(
            config.algorithm, template, weights, _NOISES[config.strategy], _PAIRS, config.seed
        )
        self._config, self._steps = config, 0
        make_environment, remote = environment_factory(config), ray.remote(num_cpus=1)(_EnvRunner)
        self._actors: list[Any] = [
            remote.remote(make_environment) for _ in range(config.env_runners)
        ]
        self._local = None if self._actors else _EnvRunner(make_environment)

    def iterate(self) -> dict[str, float]:
        rate = self._config.rate_at(self._steps, _RATES[self._config.strategy])
        figures = self._population.evolve(self._play, rate, self._steps)
        return {"steps": self._steps, **figures}

    def members(self) -> list[tuple[Layer, ...]]:
        population, steps = self._population, self._steps
        order = np.argsort(-population.evaluate(self._play), kind="stable")
        self._steps = steps  # Ranking is no part of training, and must not change what follows.
        return [population.policy(row).layers for row in population.weights[order]]

    def save(self, folder: Path) -> None:
        bandit, weights = json.dumps(asdict(self._population.bandit)), self._population.weights
        np.savez(folder / "population.npz", weights=weights, steps=self._steps, bandit=bandit)

    def restore(self, folder: Path) -> None:
        with np.load(folder / "population.npz") as saved:
            self._population.weights, self._steps = saved["weights"], int(saved["steps"])
            self._population.bandit = LambdaBandit(**json.loads(str(saved["bandit"])))

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def _play(
        self, policies: Sequence[Policy], seeds: Int64Array
    ) -> tuple[FloatArray, Float32Array]:
        tasks = list(zip(policies, seeds.tolist(), strict=True))
        if self._local:
            results = [self._local.play(*task) for task in tasks]
        else:
            pool = ActorPool(self._actors)
            results = list(pool.map(lambda actor, task: actor.play.remote(*task), tasks))
        rewards, steps, states = zip(*results, strict=True)
        self._steps += sum(steps)
        return np.array(rewards), np.array(states)
