"""A policy's network in torch, so that it can be trained."""

import torch

from zonemesh.balancer.strategies.learned.policy import Layer, View

# Finite, as PPO's entropy would multiply an infinite one by a probability of 0.
MASKED = -1e9


class Network(torch.nn.Module):
    """Computes the same scores as `Policy.scores`."""

    def __init__(self, view: View, layers: tuple[Layer, ...]) -> None:
        super().__init__()
        self.view = view
        self.weights = torch.nn.ParameterList(torch.tensor(weights) for weights, _ in layers)
        self.biases = torch.nn.ParameterList(torch.tensor(biases) for _, biases in layers)

    def unmasked(self, observations: torch.Tensor) -> torch.Tensor:
        """The scores of all actions, including those that the mask forbids."""
        return self.view.outputs(list(zip(self.weights, self.biases, strict=True)), observations)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        scores = self.unmasked(observations)
        if self.view.continuous:
            return scores
        return torch.where(observations[:, : self.view.actions] > 0, scores, MASKED)

    def layers(self) -> tuple[Layer, ...]:
        """A copy of the weights, for a `Policy`."""
        return tuple(
            (weights.detach().numpy().copy(), biases.detach().numpy().copy())
            for weights, biases in zip(self.weights, self.biases, strict=True)
        )
