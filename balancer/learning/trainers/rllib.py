"""Training by RLlib's PPO or DQN."""

import logging
import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
from ray.rllib.algorithms import AlgorithmConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import DEFAULT_MODULE_ID
from ray.rllib.core.rl_module import RLModuleSpec
from ray.tune import register_env

from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.learning.envs.registry import environment_factory
from zonemesh.balancer.learning.trainers.contract import Trainer, initial_layers
from zonemesh.balancer.learning.trainers.modules import DqnModule, MovesModule, PpoModule
from zonemesh.balancer.strategies.learned.policy import Layer, View


class _Settings(NamedTuple):
    """The hyperparameters for one strategy."""

    environments: int
    rate: float
    value_unit: float
    """Scales the critic's output, and so how fast it learns at that rate."""
    discount: float
    advantage_decay: float
    minibatches: int
    epochs: int
    entropy: float
    """The bonus at first. It falls to a tenth."""
    episodes_averaged: int


# A plan's reward is mostly noise, so the tuner takes small steps on many plans. Its actions have
# a fixed deviation, and need no bonus to stay varied.
_SETTINGS = {
    "ppo": _Settings(
        environments=64,
        rate=6e-4,
        value_unit=10.0,
        discount=0.5,
        advantage_decay=0.3,
        minibatches=8,
        epochs=1,
        entropy=0.0,
        episodes_averaged=2000,
    ),
    "anneal": _Settings(
        environments=32,
        rate=4e-4,
        value_unit=4.0,
        discount=0.9,
        advantage_decay=0.7,
        minibatches=4,
        epochs=4,
        entropy=0.0,
        episodes_averaged=500,
    ),
    "ppo-walker": _Settings(
        environments=16,
        rate=2e-3,
        value_unit=1.0,
        discount=0.95,
        advantage_decay=0.97,
        minibatches=8,
        epochs=4,
        entropy=0.02,
        episodes_averaged=16,
    ),
}
_RATE_POINTS = 20


class RllibTrainer(Trainer):
    """Trains one policy with an RLlib algorithm."""

    def __init__(self, config: TrainingConfig, view: View) -> None:
        # The network is so small that more threads only wait for each other.
        torch.set_num_threads(1)
        logging.getLogger("ray").setLevel(logging.ERROR)
        logging.getLogger("ray.rllib").setLevel(logging.ERROR)
        self._logs = tempfile.TemporaryDirectory()
        # RLlib makes a folder for logs at home, and has no setting for where.
        with patch("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", self._logs.name):
            self.algorithm: Any = _rllib_config(config, view).build_algo()

    def iterate(self) -> dict[str, float]:
        played = self.algorithm.train()["env_runners"]
        return {
            "steps": int(played["num_env_steps_sampled_lifetime"]),
            "reward": float(played.get("episode_return_mean", math.nan)),
            "episode_length": float(played.get("episode_len_mean", math.nan)),
        }

    @property
    def module(self) -> Any:
        return self.algorithm.learner_group._learner.module[DEFAULT_MODULE_ID]

    def members(self) -> list[tuple[Layer, ...]]:
        return [self.module.network.layers()]

    def save(self, folder: Path) -> None:
        self.algorithm.save_to_path(folder.resolve())

    def restore(self, folder: Path) -> None:
        self.algorithm.restore_from_path(str(folder.resolve()))

    def close(self) -> None:
        self.algorithm.stop()
        self._logs.cleanup()


def _rllib_config(config: TrainingConfig, view: View) -> AlgorithmConfig:
    make_environment = environment_factory(config)
    register_env("zonemesh", lambda _: make_environment())
    settings = _SETTINGS[config.strategy]
    algorithm, module = (
        (_dqn(), DqnModule) if config.algorithm == "dqn" else (_ppo(config), PpoModule)
    )
    module = MovesModule if config.strategy == "ppo" else module
    points = sorted({config.steps * n // _RATE_POINTS for n in range(_RATE_POINTS + 1)})
    model = {
        "view": view,
        "layers": initial_layers(config, view),
        "exploring_steps": config.steps / 2,
        "value_unit": settings.value_unit,
    }
    return (
        algorithm.environment("zonemesh", disable_env_checking=True, normalize_actions=False)
        .env_runners(
            num_env_runners=config.env_runners,
            num_envs_per_env_runner=max(1, settings.environments // max(1, config.env_runners)),
            sample_timeout_s=None,
        )
        .training(
            gamma=settings.discount, lr=[[at, config.rate_at(at, settings.rate)] for at in points]
        )
        .rl_module(rl_module_spec=RLModuleSpec(module, model_config=model))
        .reporting(metrics_num_episodes_for_smoothing=settings.episodes_averaged)
        .debugging(seed=config.seed, log_level="ERROR", log_sys_usage=False)
    )


def _ppo(config: TrainingConfig) -> AlgorithmConfig:
    batch = min(max(config.steps // 30, 256), 4096)
    settings = _SETTINGS[config.strategy]
    entropy: Any = [[0, settings.entropy], [config.steps, settings.entropy / 10]]
    return PPOConfig().training(
        train_batch_size_per_learner=batch,
        minibatch_size=max(batch // settings.minibatches, 128),
        num_epochs=settings.epochs,
        lambda_=settings.advantage_decay,
        clip_param=0.2,
        use_kl_loss=False,
        entropy_coeff=entropy,
        vf_loss_coeff=0.2,
        vf_clip_param=100.0,
        grad_clip=1.0,
    )


def _dqn() -> AlgorithmConfig:
    return (
        DQNConfig()
        .env_runners(rollout_fragment_length=4)
        .training(
            train_batch_size_per_learner=128,
            replay_buffer_config={"type": "EpisodeReplayBuffer", "capacity": 100_000},
            n_step=3,
            num_steps_sampled_before_learning_starts=500,
        )
    )
