"""`ppo`'s network, which scores every move of a list in one pass.

One small network values the state in which a move leaves each of its three servers. Another reads
the situation, and weighs the move's changes in links, flows and handoffs. A move's score is how
much less the two come to than for move 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from zonemesh.arrays import Float32Array
from zonemesh.balancer.strategies.learned.moves import observation as layout
from zonemesh.balancer.strategies.learned.moves.draft import MOVES, TRIO
from zonemesh.balancer.strategies.learned.moves.observation import (
    CAPACITY,
    CHANGE_INPUTS,
    CHANGES_AT,
    SERVER_INPUTS,
    SERVERS_AT,
    UNIT,
)
from zonemesh.balancer.strategies.learned.policy import Layer, View, forward
from zonemesh.kernels import kernel

_SERVER_SIZES = (SERVER_INPUTS, 32, 16, 2)
_CHANGE_SIZES = (layout.SITUATION_INPUTS, 8, CHANGE_INPUTS)
SERVER_LAYERS = len(_SERVER_SIZES) - 1
"""A policy's first layers are the servers' network, and the rest weigh the changes."""


@dataclass(frozen=True)
class MovesView(View):
    """The layout of `ppo`'s observation. Its networks have one size."""

    @property
    def size(self) -> int:
        return layout.SIZE

    def shapes(self, hidden: tuple[int, ...]) -> list[tuple[int, int]]:
        return [*pairwise(_SERVER_SIZES), *pairwise(_CHANGE_SIZES)]

    def output_layers(self, hidden: tuple[int, ...]) -> set[int]:
        return {SERVER_LAYERS - 1, len(self.shapes(hidden)) - 1}

    def outputs(self, layers: Sequence[Any], observations: Any) -> Any:
        servers = observations[:, SERVERS_AT:CHANGES_AT].reshape(-1, SERVER_INPUTS)
        values = forward(layers[:SERVER_LAYERS], servers)
        values = (values[:, 0] + values[:, 1] * servers[:, CAPACITY]).reshape(-1, MOVES, TRIO)
        changes = observations[:, CHANGES_AT : layout.SITUATION_AT]
        weights = change_weights(layers, observations)[:, None]
        totals = values.sum(2) * UNIT + (changes.reshape(-1, MOVES, CHANGE_INPUTS) * weights).sum(2)
        return (totals[:, :1] - totals) * math.e ** observations[:, layout.SCALE_AT :]


VIEW = MovesView(MOVES, MOVES * TRIO, SERVER_INPUTS)


def change_weights(layers: Sequence[Any], observations: Any) -> Any:
    """For a batch of observations, the positive weight of each kind of change."""
    situations = observations[:, layout.SITUATION_AT : layout.SCALE_AT]
    return math.e ** forward(layers[SERVER_LAYERS:], situations).clip(-10, 10)


@kernel(fastmath=True, error_model="numpy")
def _rectified(values: Float32Array, layer: Layer) -> Float32Array:
    weights, biases = layer
    outputs = values @ weights
    for row in range(len(outputs)):
        for column in range(len(biases)):
            outputs[row, column] = max(outputs[row, column] + biases[column], np.float32(0))
    return outputs


@kernel(fastmath=True, error_model="numpy")
def best_move(
    observation: Float32Array, offered: int, layers: tuple[Layer, ...], weights: Float32Array
) -> int:
    """The move to which `VIEW.outputs` gives the highest score, found ten times as fast."""
    servers = observation[SERVERS_AT : SERVERS_AT + offered * TRIO * SERVER_INPUTS]
    rows = servers.reshape(-1, SERVER_INPUTS)
    values = _rectified(_rectified(rows, layers[0]), layers[1]) @ layers[2][0]
    best, least = 0, 0.0
    for move in range(offered):
        total = 0.0
        for row in range(move * TRIO, (move + 1) * TRIO):
            total += (values[row, 0] + values[row, 1] * rows[row, CAPACITY]) * UNIT
        for column in range(CHANGE_INPUTS):
            total += observation[CHANGES_AT + move * CHANGE_INPUTS + column] * weights[column]
        if move == 0 or total < least:
            best, least = move, total
    return best
