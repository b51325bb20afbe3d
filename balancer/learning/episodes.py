"""A policy playing an environment, with NumPy alone."""

from typing import Any

import numpy as np

from zonemesh.arrays import Float32Array
from zonemesh.balancer.strategies.learned.policy import Policy


def play_episode(environment: Any, policy: Policy, seed: int) -> tuple[float, Float32Array]:
    """The reward of an episode, and the state at each of its steps."""
    state, _ = environment.reset(seed=seed)
    total, states, ended, cut_short = 0.0, [], False, False
    while not (ended or cut_short):
        states.append(state)
        state, reward, ended, cut_short, _ = environment.step(policy.action(state))
        total += reward
    return total, np.array(states)
