"""TD3 (Fujimoto et al., 2018) for continuous actions: one agent, a population, or DvD-TD3.

The actors of a population share one replay buffer and one pair of critics. In DvD-TD3 their loss
is (1 − λ) × TD3's − λ × the log determinant of their kernel, with λ from `LambdaBandit`.
"""

import copy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.learning.episodes import play_episode
from zonemesh.balancer.learning.trainers.contract import Trainer, initial_layers
from zonemesh.balancer.learning.trainers.diversity import (
    JITTER,
    LambdaBandit,
    embed_actions,
    kernel_matrix,
)
from zonemesh.balancer.learning.trainers.network import Network
from zonemesh.balancer.strategies.learned.policy import Layer, Policy, View

_USUAL_RATE, _DISCOUNT, _TARGET_SPEED = 3e-4, 0.9, 0.005
_EXPLORATION, _TARGET_NOISE, _TARGET_NOISE_LIMIT = 0.2, 0.2, 0.5
_BATCH, _BUFFER, _CRITIC_WIDTH = 128, 200_000, 64
_ACTOR_DELAY = 2
"""Updates of the critics for each update of the actors."""
_EPISODES = 4
"""For each actor in an iteration, beside the one that measures its reward."""
_EMBEDDED_STATES = 40


class Td3Trainer(Trainer):
    """An iteration plays a few episodes with each actor, and then makes one update a step."""

    def __init__(self, config: TrainingConfig, view: View, environment: Any) -> None:
        torch.manual_seed(config.seed)
        self._config, self._view, self._environment = config, view, environment
        count = 1 if config.algorithm == "td3" else config.population
        actors = [Network(view, initial_layers(config, view, member)) for member in range(count)]
        critics = [_critic(view.size + view.actions) for _ in range(2)]
        self._actors, self._critics = actors, critics
        self._online = nn.ModuleList([nn.ModuleList(actors), nn.ModuleList(critics)])
        self._targets: Any = copy.deepcopy(self._online).requires_grad_(False)
        self._optimisers = [torch.optim.Adam(part.parameters()) for part in self._online]
        self._widths = [view.size, view.actions, 1, 1, view.size]
        self._buffer = torch.zeros(0, sum(self._widths))
        """A row holds a state, an action, its reward, its discount and the next state."""
        self._bandit, self._steps, self._rewards = LambdaBandit(), 0, [0.0] * count

    def iterate(self) -> dict[str, float]:
        random = np.random.default_rng([self._config.seed, self._steps])
        torch.manual_seed(random.integers(2**31))
        policies = [Policy("", "", self._view, actor.layers()) for actor in self._actors]
        rows = [row for policy in policies * _EPISODES for row in self._explore(policy, random)]
        self._buffer = torch.cat([self._buffer, torch.tensor(np.array(rows))])[-_BUFFER:]
        # Always the same episode, so that a rise in reward is not luck.
        tests = [play_episode(self._environment, policy, self._config.seed) for policy in policies]
        self._rewards = [float(reward) for reward, _ in tests]
        self._steps += len(rows) + sum(len(states) for _, states in tests)

        is_dvd = self._config.algorithm == "dvd-td3"
        weight = self._bandit.choose(max(self._rewards), random) if is_dvd else 0.0
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._config.rate_at(self._steps, _USUAL_RATE)
        for update in range(len(rows)):
            batch = self._buffer[torch.randint(len(self._buffer), (_BATCH,))].split(self._widths, 1)
            self._update_critics(*batch)
            if update % _ACTOR_DELAY == 0:
                diversity = self._update_actors(batch[0], weight)
        return {
            "steps": self._steps,
            "reward": float(np.mean(self._rewards)),
            "best_reward": max(self._rewards),
            "diversity": diversity,
            "lambda": weight,
        }

    def members(self) -> list[tuple[Layer, ...]]:
        return [self._actors[index].layers() for index in np.argsort(self._rewards)[::-1]]

    def save(self, folder: Path) -> None:
        parts = [part.state_dict() for part in (self._online, self._targets, *self._optimisers)]
        rest = self._buffer, asdict(self._bandit), self._steps, self._rewards
        torch.save([parts, *rest], folder / "td3.pt")

    def restore(self, folder: Path) -> None:
        parts, self._buffer, bandit, self._steps, self._rewards = torch.load(folder / "td3.pt")
        self._bandit = LambdaBandit(**bandit)
        for part, state in zip(
            (self._online, self._targets, *self._optimisers), parts, strict=True
        ):
            part.load_state_dict(state)

    def close(self) -> None:
        """It starts no process."""

    def _explore(self, policy: Policy, random: np.random.Generator) -> list[np.ndarray]:
        """The buffer's rows for one episode with noisy actions."""
        state, _ = self._environment.reset(seed=int(random.integers(2**31)))
        rows, ended, cut_short = [], False, False
        while not (ended or cut_short):
            action = random.normal(policy.action(state), _EXPLORATION).clip(-1, 1)
            after, reward, ended, cut_short, _ = self._environment.step(action.astype(np.float32))
            outcome = reward, 0.0 if ended else _DISCOUNT
            rows.append(np.concatenate([state, action, outcome, after], dtype=np.float32))
            state = after
        return rows

    def _update_critics(self, *batch: torch.Tensor) -> None:
        states, actions, rewards, discounts, afters = batch
        actors, critics = self._targets
        # Each actor gives the next action for its own share of the batch.
        shares = zip(actors, afters.tensor_split(len(actors)), strict=True)
        chosen = torch.cat([actor(share) for actor, share in shares]).clip(-1, 1)
        noise = (_TARGET_NOISE * torch.randn_like(chosen)).clip(
            -_TARGET_NOISE_LIMIT, _TARGET_NOISE_LIMIT
        )
        following = torch.cat([afters, (chosen + noise).clip(-1, 1)], 1)
        wanted = rewards + discounts * torch.minimum(*(critic(following) for critic in critics))
        taken = torch.cat([states, actions], 1)
        _descend(self._optimisers[1], sum(((c(taken) - wanted) ** 2).mean() for c in self._critics))

    def _update_actors(self, states: torch.Tensor, weight: float) -> float:
        """Also moves the target networks. Returns the population's diversity."""
        scores = torch.stack([actor(states) for actor in self._actors])
        actions = scores.clip(-1, 1)
        values = self._critics[0](torch.cat([states.expand(len(actions), -1, -1), actions], 2))
        kernel = kernel_matrix(embed_actions(actions[:, :_EMBEDDED_STATES].double()))
        log_diversity = torch.logdet(kernel + JITTER * torch.eye(len(actions)).double())
        # Clipping has no gradient beyond its bounds, so scores are drawn back inside them.
        overshoot = ((scores - actions) ** 2).mean((1, 2)).sum()
        gain = (1 - weight) * values.mean((1, 2)).sum() + weight * log_diversity
        _descend(self._optimisers[0], overshoot - gain)
        for target, online in zip(
            self._targets.parameters(), self._online.parameters(), strict=True
        ):
            target.lerp_(online.detach(), _TARGET_SPEED)
        return float(log_diversity.detach().exp())


def _critic(inputs: int) -> nn.Module:
    width = _CRITIC_WIDTH
    hidden = nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, 1))


def _descend(optimiser: torch.optim.Optimizer, loss: Any) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
