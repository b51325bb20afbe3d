"""The policy's network as RLlib trains it: with a value head for PPO, or a target for DQN."""

import math
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.dqn.default_dqn_rl_module import (
    QF_NEXT_PREDS,
    QF_PREDS,
    QF_TARGET_NEXT_PREDS,
)
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.utils import make_target_network
from ray.rllib.core.rl_module.apis import QNetAPI, TargetNetworkAPI, ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule

from zonemesh.balancer.learning.envs.moves import LARGEST_REWARD
from zonemesh.balancer.learning.trainers.network import MASKED, Network
from zonemesh.balancer.strategies.learned.moves.observation import SCALE_AT, SITUATION_AT

Batch = dict[str, Any]

# The deviation of continuous actions in training. Left to learn it, PPO would shrink it until the
# differences between actions were lost in the crowd's noise.
_ACTION_DEVIATION = 0.25


class PpoModule(TorchRLModule, ValueFunctionAPI):
    """The policy's network, and a separate critic."""

    model_config: dict[str, Any]

    def setup(self) -> None:
        config = self.model_config
        self.network = Network(config["view"], config["layers"])
        width = len(config["layers"][0][1])
        self.value_rows = torch.nn.Linear(config["view"].width + config["view"].hints, width)
        self.value_head = torch.nn.Sequential(
            torch.nn.Linear(width, width), torch.nn.ReLU(), torch.nn.Linear(width, 1)
        )

    def _forward(self, batch: Batch, **_: Any) -> Batch:
        outputs = self.network(batch[Columns.OBS])
        if self.network.view.continuous:
            outputs = torch.cat(
                [outputs, torch.full_like(outputs, math.log(_ACTION_DEVIATION))], dim=1
            )
        return {Columns.ACTION_DIST_INPUTS: outputs}

    def compute_values(self, batch: Batch, embeddings: Any = None) -> torch.Tensor:
        view = self.network.view
        rows = batch[Columns.OBS][:, view.inputs.start :].unflatten(1, (view.rows, -1))
        values = self.value_head(self.value_rows(rows).relu().mean(dim=1)).squeeze(-1)
        return values * self.model_config["value_unit"]


class MovesModule(TorchRLModule, ValueFunctionAPI):
    """`ppo`'s network. Its critic reads the situation, and the policy's own best score."""

    model_config: dict[str, Any]

    def setup(self) -> None:
        config = self.model_config
        self.network = Network(config["view"], config["layers"])
        self.value_head = torch.nn.Sequential(
            torch.nn.Linear(SCALE_AT - SITUATION_AT + 1, 16),
            torch.nn.ReLU(),
            torch.nn.Linear(16, 1),
        )

    def _forward(self, batch: Batch, **_: Any) -> Batch:
        return {Columns.ACTION_DIST_INPUTS: self.network(batch[Columns.OBS])}

    def _forward_train(self, batch: Batch, **_: Any) -> Batch:
        scores = self.network(batch[Columns.OBS])
        return {Columns.ACTION_DIST_INPUTS: scores, Columns.EMBEDDINGS: scores}

    def compute_values(self, batch: Batch, embeddings: Any = None) -> torch.Tensor:
        with torch.no_grad():
            scores = self.network(batch[Columns.OBS]) if embeddings is None else embeddings
            best = scores.max(dim=1, keepdim=True).values.clip(max=LARGEST_REWARD)
        inputs = torch.cat([batch[Columns.OBS][:, SITUATION_AT:SCALE_AT], best.asinh()], dim=1)
        return (best + self.value_head(inputs) * self.model_config["value_unit"]).squeeze(-1)


class DqnModule(TorchRLModule, QNetAPI, TargetNetworkAPI):
    """The mask is part of the network, so the maximum in DQN's target obeys it too."""

    model_config: dict[str, Any]

    def setup(self) -> None:
        config = self.model_config
        self.network = Network(config["view"], config["layers"])

    def make_target_networks(self) -> None:
        self.target = make_target_network(self.network)

    def get_target_network_pairs(self) -> list[tuple[torch.nn.Module, torch.nn.Module]]:
        return [(self.network, self.target)]

    def forward_target(self, batch: Batch) -> Batch:
        return {QF_PREDS: self.target(batch[Columns.OBS])}

    def compute_q_values(self, batch: Batch) -> Batch:
        return {QF_PREDS: self.network(batch[Columns.OBS])}

    def _forward_inference(self, batch: Batch, **_: Any) -> Batch:
        return {Columns.ACTIONS: self.network(batch[Columns.OBS]).argmax(dim=1)}

    def _forward_exploration(self, batch: Batch, t: int = 0, **_: Any) -> Batch:
        values = self.network(batch[Columns.OBS])
        chance = np.interp(t, (0, self.model_config["exploring_steps"]), (1.0, 0.02))
        at_random = torch.multinomial((values > MASKED).float(), 1).squeeze(1)
        exploring = torch.rand(len(values)) < chance
        return {Columns.ACTIONS: torch.where(exploring, at_random, values.argmax(dim=1))}

    def _forward_train(self, batch: Batch, **_: Any) -> Batch:
        following = batch[Columns.NEXT_OBS]
        return {
            QF_PREDS: self.network(batch[Columns.OBS]),
            QF_NEXT_PREDS: self.network(following),
            QF_TARGET_NEXT_PREDS: self.forward_target({Columns.OBS: following})[QF_PREDS],
        }
