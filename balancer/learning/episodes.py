"""A policy playing an environment, with NumPy alone."""

from typing import Any

import numpy as np

from balancer.strategies.policy import Policy, Singles


def played(environment: Any, policy: Policy, seed: int, episodes: int) -> tuple[float, Singles]:
    """The mean reward of some episodes in a row, and the state at each of their steps."""
    total, states = 0.0, []
    for episode in range(episodes):
        state, _ = environment.reset(seed=None if episode else seed)
        over = False
        while not over:
            states.append(state)
            state, reward, over, _, _ = environment.step(policy.action(state))
            total += reward
    return total / episodes, np.array(states)
