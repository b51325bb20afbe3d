"""How unlike each other policies are, after Parker-Holder et al. (2020).

A policy's embedding is what it would do in a sample of states.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from zonemesh.arrays import FloatArray
from zonemesh.balancer.strategies.learned.policy import Policy, Singles

# Walkers that go different ways in half of the states are this far apart, and so are `ppo` policies
# that differ by about a tenth of a turn on every dial.
_LENGTH_SCALE = 1.0


def embedding(policy: Policy, states: Singles) -> FloatArray:
    """The action taken in each state, scaled so that distances do not grow with the states."""
    scores, view = policy.scores(states), policy.view
    if view.continuous:
        taken = 2 * scores.clip(-1, 1)
    else:
        taken = np.eye(view.actions)[scores.argmax(axis=1)]
    return taken.ravel().astype(float) / len(states) ** 0.5


def diversity(embeddings: Sequence[FloatArray]) -> float:
    """The determinant of the squared-exponential kernel: 0 if any two agree, and at most 1."""
    squares = cdist(embeddings, embeddings, "sqeuclidean")
    return max(float(np.linalg.det(np.exp(-squares / (2 * _LENGTH_SCALE**2)))), 0.0)


def novelty(own: FloatArray, others: Sequence[FloatArray]) -> float:
    """The mean distance to the other policies, which is what NSR-ES rewards."""
    return float(cdist([own], others).mean()) if len(others) else 0.0
