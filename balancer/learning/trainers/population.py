"""One generation of evolution strategies for a population: plain ES, NSR-ES or DvD-ES.

Each member's weights are perturbed in pairs of opposite random directions, and step towards the
perturbations that scored best. The three algorithms differ only in the score:

- ES: the reward.
- NSR-ES: half the reward, and half the mean distance from the other members.
- DvD-ES: (1 − λ) × the reward + λ × the population's diversity, with λ from `LambdaBandit`.

A perturbation's diversity is measured with the other members held still. Perturbing all at once
estimates the same gradient, but buries each member's effect in the noise of the others'.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from zonemesh.arrays import Float32Array, FloatArray, Int64Array
from zonemesh.balancer.learning.trainers.diversity import (
    LambdaBandit,
    diversity,
    embedding,
    log_diversity_with,
    novelty,
    spread_states,
)
from zonemesh.balancer.strategies.learned.policy import Layer, Policy

PlayEpisodes = Callable[[Sequence[Policy], Int64Array], tuple[FloatArray, Float32Array]]
"""Plays one episode for each policy and seed. Returns the rewards, and one state from each."""

_EMBEDDED_STATES = 20
_NOVELTY_WEIGHT = 0.5


def flatten(layers: Sequence[Layer]) -> Float32Array:
    """A network's weights as one row."""
    return np.concatenate([part.ravel() for layer in layers for part in layer])


@dataclass
class Population:
    """Policies that evolve together."""

    algorithm: str
    template: Policy
    """Gives the shape of every member."""
    weights: Float32Array
    """One flattened network a row."""
    noise: float
    """The standard deviation of a perturbation."""
    pairs: int
    """Pairs of perturbations for each member and generation."""
    seed: int
    bandit: LambdaBandit = field(default_factory=LambdaBandit)

    def policy(self, weights: Float32Array) -> Policy:
        """The policy with these flattened weights."""
        layers, at = [], 0
        for matrix, biases in self.template.layers:
            middle, end = at + matrix.size, at + matrix.size + biases.size
            layers.append((weights[at:middle].reshape(matrix.shape), weights[middle:end]))
            at = end
        return replace(self.template, layers=tuple(layers))

    def evaluate(self, play: PlayEpisodes) -> FloatArray:
        """Each member's reward, always on the same episode, so that a rise is not luck."""
        seeds = np.full(len(self.weights), self.seed)
        return play([self.policy(row) for row in self.weights], seeds)[0]

    def evolve(self, play: PlayEpisodes, rate: float, generation: int) -> dict[str, float]:
        """Takes one step. Returns the rewards, diversity and λ from just before it."""
        random = np.random.default_rng([self.seed, generation])
        directions = random.standard_normal((self.pairs, *self.weights.shape), np.float32)
        perturbed = self.weights + self.noise * np.concatenate([directions, -directions])
        trials = [self.policy(row) for row in perturbed.reshape(-1, self.weights.shape[1])]
        # Opposite perturbations play the same episode, so only they explain its difference.
        seeds = np.tile(random.integers(2**31, size=directions.shape[:2]), (2, 1))
        trial_rewards, states = play(trials, seeds.ravel())
        rewards, states = self.evaluate(play), spread_states(states, _EMBEDDED_STATES)
        members = np.array([embedding(self.policy(row), states) for row in self.weights])

        weight = _NOVELTY_WEIGHT if self.algorithm == "nsr-es" else 0.0
        if self.algorithm == "dvd-es":
            weight = self.bandit.choose(float(rewards.max()), random)
        scores = (1 - weight) * _signed_ranks(trial_rewards.reshape(seeds.shape))
        if weight:
            scores += weight * _signed_ranks(self._variety(trials, members, states))
        step = rate * np.einsum("pm,pmw->mw", scores, directions) / self.pairs
        self.weights = self.weights + step.astype(np.float32)
        return {
            "reward": float(rewards.mean()),
            "best_reward": float(rewards.max()),
            "diversity": diversity(list(members)),
            "lambda": weight,
        }

    def _variety(
        self, trials: list[Policy], members: FloatArray, states: Float32Array
    ) -> FloatArray:
        """By perturbation and member, the algorithm's measure of being unlike the others."""
        measure = log_diversity_with if self.algorithm == "dvd-es" else novelty
        embedded = np.array([embedding(trial, states) for trial in trials])
        by_member = embedded.reshape(2 * self.pairs, *members.shape).swapaxes(0, 1)
        return np.transpose(
            [measure(own, np.delete(members, m, axis=0)) for m, own in enumerate(by_member)]
        )


def _signed_ranks(values: FloatArray) -> FloatArray:
    """How far each perturbation beat its opposite, as a rank from −1 to 1."""
    lead = np.subtract(*np.split(values, 2))
    return np.sign(lead) * rankdata(np.abs(lead), axis=0) / len(lead)
