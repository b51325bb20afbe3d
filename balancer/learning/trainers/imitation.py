"""The first stage of training `ppo`: its network learns to score moves as `anneal`'s cost does.

The teacher picks the moves in the first round, and the network in the later ones, so that it is
also taught in the states that its own mistakes lead to (DAgger; Ross, Gordon and Bagnell, 2011).
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch

from zonemesh.arrays import Float32Array
from zonemesh.balancer.learning.envs.moves import MovesEnv
from zonemesh.balancer.learning.trainers.network import Network
from zonemesh.balancer.strategies.learned.policy import Policy

_ROUNDS, _EPOCHS, _BATCH = 3, 10, 64
_RATE = 8e-3
_RANDOM_MOVE_ODDS = 0.01
# Scores are compared by their difference within this distance of 0, and by their ratio beyond.
_LINEAR_RANGE = 2.0


def imitate(
    environment: MovesEnv, policy: Policy, steps: int, seed: int, progress: Callable[[float], None]
) -> Policy:
    """The policy after learning from `steps` lists of moves. Reports the share done."""
    torch.set_num_threads(1)
    random, per_round = np.random.default_rng(seed), -(-steps // _ROUNDS)
    observations = np.empty((_ROUNDS * per_round, policy.view.size), np.float32)
    targets = np.empty((len(observations), policy.view.actions), np.float32)
    network = Network(policy.view, policy.layers)
    optimiser = torch.optim.Adam(network.parameters(), _RATE, betas=(0.9, 0.99), fused=True)
    updates = max(1, len(observations) * _EPOCHS // _BATCH // _ROUNDS)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, updates * _ROUNDS, _RATE / 100)
    for number in range(_ROUNDS):
        examples = _examples(environment, policy if number else None, random)
        known = (number + 1) * per_round
        for row in range(known - per_round, known):
            observations[row], targets[row] = next(examples)
        for update in range(updates):
            rows = random.integers(known, size=_BATCH)
            optimiser.zero_grad()
            _loss(network, torch.from_numpy(observations[rows]), targets[rows]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            if update % 100 == 0:
                progress((number + update / updates) / _ROUNDS)
        policy = replace(policy, layers=network.layers())
    return policy


def _examples(
    environment: MovesEnv, player: Policy | None, random: np.random.Generator
) -> Iterator[tuple[Float32Array, np.ndarray]]:
    """Observations with the teacher's scores, as a policy plays. With None, the teacher plays."""
    while True:
        (observation, _), finished = environment.reset(seed=int(random.integers(2**31))), False
        while not finished:
            scores = environment.estimated_rewards()
            yield observation, scores
            move = player.action(observation) if player else int(scores.argmax())
            if random.random() < _RANDOM_MOVE_ODDS:
                move = int(random.integers(len(scores)))
            observation, _, finished, _, _ = environment.step(move)


def _loss(network: Network, observations: torch.Tensor, targets: Float32Array) -> torch.Tensor:
    ours = torch.asinh(network.unmasked(observations) / _LINEAR_RANGE)
    theirs = torch.asinh(torch.from_numpy(targets) / _LINEAR_RANGE)
    # It matters little how bad a move is, once both agree that it is bad.
    weights = torch.sigmoid(torch.maximum(ours.detach(), theirs) + 1.5)
    errors = torch.nn.functional.smooth_l1_loss(ours, theirs, reduction="none", beta=0.3)
    return (errors * weights * observations[:, : network.view.actions]).mean()
