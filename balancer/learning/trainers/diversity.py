"""How unlike each other policies are, after Parker-Holder et al. (2020).

A policy's embedding is what it would do in a sample of states.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from zonemesh.arrays import Float32Array, FloatArray
from zonemesh.balancer.strategies.learned.policy import Policy

LAMBDAS = (0.0, 0.5)
"""The weights that DvD may give to diversity."""
_MEMORY = 0.9
"""The share of the bandit's evidence that is kept from one choice to the next."""
JITTER = 1e-9
"""Added to the kernel's diagonal, so that equal policies still have a finite log determinant."""
_CONTINUOUS_SCALE = 2
"""Sets the kernel's length scale: actions that differ by a half in one number are one unit apart,
as are discrete policies that disagree in half of the states."""


def embed_actions(actions: Any) -> Any:
    """Embeddings from continuous actions as [policy, state, number], in NumPy or torch."""
    return _CONTINUOUS_SCALE * actions.reshape(len(actions), -1) / actions.shape[1] ** 0.5


def embedding(policy: Policy, states: Float32Array) -> FloatArray:
    """The action taken in each state, scaled so that distances do not grow with the states."""
    scores, view = policy.scores(states).astype(float), policy.view
    if view.continuous:
        return embed_actions(scores.clip(-1, 1)[None])[0]
    return np.eye(view.actions)[scores.argmax(axis=1)].ravel() / len(states) ** 0.5


def spread_states(states: Float32Array, count: int) -> Float32Array:
    """Picks states that are far from each other, one at a time.

    A random pick would be mostly of the place where the policies are stuck. They can differ there
    at no cost in reward, and so be diverse without exploring.
    """
    distances, picked = cdist(states, states), [0]
    while len(picked) < min(count, len(states)):
        picked.append(int(distances[picked].min(axis=0).argmax()))
    return states[picked]


def kernel_matrix(embeddings: Any) -> Any:
    """The squared-exponential kernel of [..., policy, number], in NumPy or torch."""
    squares = ((embeddings[..., :, None, :] - embeddings[..., None, :, :]) ** 2).sum(-1)
    return np.e ** (-squares / 2)


def diversity(embeddings: Sequence[FloatArray]) -> float:
    """The kernel's determinant: 0 if any two policies agree, and at most 1."""
    return max(float(np.linalg.det(kernel_matrix(np.array(embeddings)))), 0.0)


def log_diversity_with(candidates: FloatArray, others: FloatArray) -> FloatArray:
    """For each candidate, the log determinant of the population that it makes with `others`."""
    populations = np.array([[candidate, *others] for candidate in candidates])
    return np.linalg.slogdet(kernel_matrix(populations) + JITTER * np.eye(len(others) + 1))[1]


def novelty(candidates: FloatArray, others: FloatArray) -> FloatArray:
    """Each candidate's mean distance to the other policies, which is what NSR-ES rewards."""
    return cdist(candidates, others).mean(axis=1)


@dataclass
class LambdaBandit:
    """Chooses λ by Thompson sampling. An arm succeeds when its use leads to a new best reward.

    Old results fade. Otherwise λ = 0, which wins while reward is easy to gain, would keep its lead
    for good, just when the population is stuck and needs diversity.
    """

    results: list[list[float]] = field(default_factory=lambda: [[0.0, 0.0] for _ in LAMBDAS])
    """For each λ, its recent successes and failures."""
    arm: int = 0
    record: float | None = None

    def choose(self, best_reward: float, random: np.random.Generator) -> float:
        """Credits the λ last used with the best reward that followed, and returns the next."""
        results = _MEMORY * np.array(self.results)
        if self.record is not None:
            results[self.arm, int(best_reward <= self.record)] += 1
        self.results = results.tolist()
        self.record = best_reward if self.record is None else max(self.record, best_reward)
        self.arm = int(np.argmax(random.beta(*(1 + results.T))))
        return LAMBDAS[self.arm]
