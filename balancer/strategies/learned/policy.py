"""A trained network and its forward pass, which needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from zonemesh.arrays import Float32Array

Layer = tuple[Float32Array, Float32Array]
"""Weights as [input, output], and biases."""


@dataclass(frozen=True)
class View:
    """The layout of an observation: a mask of the actions, `rows` rows of `width` inputs, hints.

    One network scores every row, and the rows' outputs in order are the actions' scores.
    """

    actions: int
    rows: int
    width: int
    continuous: bool = False
    """Whether the scores are themselves the action, a number for each. Then there is no mask."""
    hints: int = 0
    """Numbers that only training has. The critic reads them, and the policy never does."""

    @property
    def inputs(self) -> slice:
        start = 0 if self.continuous else self.actions
        return slice(start, start + self.rows * self.width)

    @property
    def size(self) -> int:
        return self.inputs.stop + self.hints

    def shapes(self, hidden: tuple[int, ...]) -> list[tuple[int, int]]:
        """The shape of each layer's weights in a network with these hidden layers."""
        return list(pairwise((self.width, *hidden, self.actions // self.rows)))

    def output_layers(self, hidden: tuple[int, ...]) -> set[int]:
        """The indexes of the layers that end a network."""
        return {len(hidden)}

    def outputs(self, layers: Sequence[Any], observations: Any) -> Any:
        """The unmasked scores for a batch of observations. Takes NumPy's arrays or torch's."""
        rows = observations[:, self.inputs].reshape(-1, self.width)
        return forward(layers, rows).reshape(-1, self.actions)


def forward(layers: Sequence[Any], values: Any) -> Any:
    """A network's outputs for rows of inputs, with a ReLU between layers."""
    for depth, (weights, biases) in enumerate(layers):
        values = (values.clip(min=0) if depth else values) @ weights + biases
    return values


@dataclass(frozen=True, eq=False)
class Policy:
    """A network's weights, with the strategy and the kind of observation that it is for."""

    strategy: str
    observation: str
    view: View
    layers: tuple[Layer, ...]
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was made: the command, the seed and the versions."""

    def scores(self, observations: Float32Array) -> Float32Array:
        """Each action's score, −∞ where masked, for one observation or a batch."""
        view = self.view
        batch = observations.reshape(-1, observations.shape[-1])
        scores = view.outputs(self.layers, batch).reshape(*observations.shape[:-1], view.actions)
        if view.continuous:
            return scores
        return np.where(observations[..., : view.actions] > 0, scores, -np.inf)

    def action(self, observation: Float32Array) -> Any:
        """The numbers of a continuous action, or else the best one that the mask allows."""
        if self.view.continuous:
            return self.scores(observation).clip(-1, 1)
        best = int(self.scores(observation).argmax())
        # Weights that overflow can leave an allowed action at −∞ too.
        return best if observation[best] > 0 else int(observation[: self.view.actions].argmax())


def untrained(view: View, hidden: tuple[int, ...], seed: int) -> tuple[Layer, ...]:
    """The layers that training starts from. The last is small, so all actions start as likely."""
    random = np.random.default_rng(seed)
    shapes = view.shapes(hidden)
    last = view.output_layers(hidden)
    gains = [0.01 if index in last else 2**0.5 for index in range(len(shapes))]
    return tuple(
        (
            random.normal(0, gain / inputs**0.5, (inputs, outputs)).astype(np.float32),
            np.zeros(outputs, np.float32),
        )
        for gain, (inputs, outputs) in zip(gains, shapes, strict=True)
    )
