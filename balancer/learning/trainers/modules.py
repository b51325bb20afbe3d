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

from zonemesh.balancer.strategies.learned.policy import Layer, View

Batch = dict[str, Any]

# Finite, as PPO's entropy would multiply an infinite one by a probability of 0.
MASKED = -1e9
# The deviation of continuous actions in training. Left to learn it, PPO would shrink it until the
# differences between actions were lost in the crowd's noise.
_ACTION_DEVIATION = 0.25


class Network(torch.nn.Module):
    """Computes `Policy.scores` in torch, so that it can be trained."""

    def __init__(self, view: View, layers: tuple[Layer, ...]) -> None:
        super().__init__()
        self.view = view
        self.weights = torch.nn.ParameterList(torch.tensor(weights) for weights, _ in layers)
        self.biases = torch.nn.ParameterList(torch.tensor(biases) for _, biases in layers)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        view = self.view
        values = observations[:, view.inputs].reshape(-1, view.width)
        for depth, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.addmm(biases, values.relu() if depth else values, weights)
        scores = values.reshape(-1, view.actions)
        if view.continuous:
            return scores
        return torch.where(observations[:, : view.actions] > 0, scores, MASKED)

    def layers(self) -> tuple[Layer, ...]:
        return tuple(
            (weights.detach().numpy().copy(), biases.detach().numpy().copy())
            for weights, biases in zip(self.weights, self.biases, strict=True)
        )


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
