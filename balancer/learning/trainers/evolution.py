"""A population trained by evolution strategies: plain ES, NSR-ES or DvD-ES.

Each generation nudges every member along pairs of opposite random directions, and steps towards
the nudges that scored best. The three differ only in the score:

- ES: the member's reward.
- NSR-ES: half its reward, and half its mean distance from the other members.
- DvD-ES: (1 − λ) × its reward + λ × the diversity of the whole nudged population, with λ drawn
  from {0, ½} by Thompson sampling on whether the best reward rose.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray.util import ActorPool
from scipy.stats import rankdata

from zonemesh.arrays import FloatArray
from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.learning.envs.registry import environment_of
from zonemesh.balancer.learning.episodes import played
from zonemesh.balancer.learning.trainers.contract import Trainer, first_layers
from zonemesh.balancer.learning.trainers.diversity import diversity, embedding, novelty
from zonemesh.balancer.strategies.learned.policy import Layer, Policy, Singles, View

_PAIRS = 8
# `ppo` starts near a good policy, and its outputs are used as they are, so it takes small steps.
_NUDGES = {"ppo": 0.04, "ppo-walker": 0.1}
_RATES = {"ppo": 0.02, "ppo-walker": 0.2}
_LAMBDAS = (0.0, 0.5)


@dataclass(frozen=True)
class _Genome:
    """Between a network and one flat row of numbers."""

    recipe: TrainingConfig
    view: View
    hidden: tuple[int, ...]

    @staticmethod
    def genes(layers: tuple[Layer, ...]) -> Singles:
        return np.concatenate([part.ravel() for layer in layers for part in layer])

    def policy(self, genes: Singles) -> Policy:
        layers, at = [], 0
        for inputs, outputs in self.view.shapes(self.hidden):
            middle, end = at + inputs * outputs, at + (inputs + 1) * outputs
            layers.append((genes[at:middle].reshape(inputs, outputs), genes[middle:end]))
            at = end
        return Policy(self.recipe.strategy, self.recipe.observation, self.view, tuple(layers))


class _Player:
    def __init__(self, genome: _Genome) -> None:
        self._genome, self._environment = genome, environment_of(genome.recipe)

    def trial(self, genes: Singles, seed: int) -> tuple[float, int, Singles]:
        """The reward, the steps taken, and one of the states met."""
        reward, states = played(self._environment, self._genome.policy(genes), seed)
        return reward, len(states), states[np.random.default_rng(seed).integers(len(states))]


class EvolutionTrainer(Trainer):
    def __init__(self, recipe: TrainingConfig, view: View) -> None:
        firsts = [first_layers(recipe, view, member) for member in range(recipe.population)]
        hidden = tuple(len(biases) for _, biases in firsts[0][:-1])
        self._recipe, self._genome = recipe, _Genome(recipe, view, hidden)
        self._genes = np.array([_Genome.genes(layers) for layers in firsts])
        self._rewards = np.full(recipe.population, np.nan)
        self._steps = 0
        self._arms = np.ones((len(_LAMBDAS), 2))
        """For each λ, one more than the times that the best reward rose after it, and did not."""
        self._arm = 0
        self._best = np.nan
        remote = ray.remote(num_cpus=1)(_Player)
        self._actors: list[Any] = [remote.remote(self._genome) for _ in range(recipe.env_runners)]
        self._player = None if self._actors else _Player(self._genome)

    def iterate(self) -> dict[str, float]:
        recipe = self._recipe
        random = np.random.default_rng([recipe.seed, self._steps])
        noise = random.standard_normal((_PAIRS, *self._genes.shape), np.float32)
        noise = np.concatenate([noise, -noise])
        nudged = self._genes + _NUDGES[recipe.strategy] * noise
        # Opposite nudges meet the same crowd, so their difference is the nudge's doing. Members
        # meet the same crowds in every generation, so that a rise in their reward is no luck.
        seeds = np.tile(random.integers(2**31, size=(_PAIRS, recipe.population)), (2, 1))
        rewards, states = self._trials(nudged.reshape(seeds.size, -1), seeds.ravel())
        self._rewards, _ = self._trials(self._genes, np.full(recipe.population, recipe.seed))
        self._choose_lambda(random)
        members = self._embeddings(self._genes, states)
        scores = self._scores(rewards.reshape(seeds.shape), nudged, members, states)
        direction = np.einsum("tm,tmg->mg", scores, noise) / len(noise)
        rate = recipe.rate_at(self._steps, _RATES[recipe.strategy])
        self._genes += (rate * direction).astype(np.float32)
        return {
            "steps": self._steps,
            "reward": float(self._rewards.mean()),
            "best_reward": float(self._rewards.max()),
            "diversity": diversity(members),
            "lambda": _LAMBDAS[self._arm],
        }

    def _trials(self, genes: Singles, seeds: np.ndarray) -> tuple[FloatArray, Singles]:
        tasks = list(zip(genes, seeds.tolist(), strict=True))
        if self._player:
            results = [self._player.trial(*task) for task in tasks]
        else:
            pool = ActorPool(self._actors)
            results = list(pool.map(lambda actor, task: actor.trial.remote(*task), tasks))
        rewards, steps, states = zip(*results, strict=True)
        self._steps += sum(steps)
        return np.array(rewards), np.array(states)

    def _embeddings(self, genes: Singles, states: Singles) -> list[FloatArray]:
        return [embedding(self._genome.policy(each), states) for each in genes]

    def _choose_lambda(self, random: np.random.Generator) -> None:
        if self._recipe.algorithm != "dvd-es":
            return
        best = self._rewards.max()
        if not np.isnan(self._best):
            self._arms[self._arm, int(best <= self._best)] += 1
        self._best = best
        self._arm = int(np.argmax(random.beta(*self._arms.T)))

    def _scores(
        self, rewards: FloatArray, nudged: Singles, members: list[FloatArray], states: Singles
    ) -> FloatArray:
        """By trial and member. Ranks put rewards and distances on one scale."""
        algorithm = self._recipe.algorithm
        share = 0.5 if algorithm == "nsr-es" else _LAMBDAS[self._arm]
        if not share:
            return _ranked(rewards)
        trials = [self._embeddings(population, states) for population in nudged]
        if algorithm == "dvd-es":
            variety = [[diversity(trial)] * len(members) for trial in trials]
        else:
            variety = [
                [novelty(own, members[:m] + members[m + 1 :]) for m, own in enumerate(trial)]
                for trial in trials
            ]
        return (1 - share) * _ranked(rewards) + share * _ranked(np.array(variety))

    def members(self) -> list[tuple[Layer, ...]]:
        order = np.argsort(-self._rewards, kind="stable")
        return [self._genome.policy(genes.copy()).layers for genes in self._genes[order]]

    def save(self, folder: Path) -> None:
        np.savez(
            folder / "population.npz",
            genes=self._genes,
            rewards=self._rewards,
            arms=self._arms,
            numbers=[self._steps, self._arm, self._best],
        )

    def restore(self, folder: Path) -> None:
        with np.load(folder / "population.npz") as saved:
            self._genes, self._rewards, self._arms = (
                saved[k] for k in ("genes", "rewards", "arms")
            )
            steps, arm, self._best = saved["numbers"]
        self._steps, self._arm = int(steps), int(arm)

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)


def _ranked(values: FloatArray) -> FloatArray:
    """For each member, how far each trial beat its opposite, as a signed rank from −1 to 1."""
    lead = values[:_PAIRS] - values[_PAIRS:]
    ranks = np.sign(lead) * rankdata(np.abs(lead), axis=0) / _PAIRS
    return np.concatenate([ranks, -ranks])
