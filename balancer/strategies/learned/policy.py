"""A trained network and its forward pass, which needs NumPy alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Layer = tuple[Singles, Singles]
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


@dataclass(frozen=True, eq=False)
class Policy:
    """A network's weights, with the strategy and the kind of observation that it is for."""

    strategy: str
    observation: str
    view: View
    layers: tuple[Layer, ...]
    training: Mapping[str, Any] = field(default_factory=dict)
    """How it was made: the command, the seed and the versions."""

    def scores(self, observations: Singles) -> Singles:
        """Each action's score, −∞ where masked, for one observation or a batch."""
        view = self.view
        values = observations[..., view.inputs].reshape(-1, view.width)
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        weights, biases = self.layers[-1]
        scores = (values @ weights + biases).reshape(*observations.shape[:-1], view.actions)
        if view.continuous:
            return scores
        return np.where(observations[..., : view.actions] > 0, scores, -np.inf)

    def action(self, observation: Singles) -> Any:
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
    gains = [2**0.5] * len(hidden) + [0.01]
    return tuple(
        (
            random.normal(0, gain / inputs**0.5, (inputs, outputs)).astype(np.float32),
            np.zeros(outputs, np.float32),
        )
        for gain, (inputs, outputs) in zip(gains, shapes, strict=True)
    )
