"""The test of exploration in Parker-Holder et al. (2020): a point, a goal and a U-shaped wall.

At each step the point earns minus its distance to the goal. The straight way ends inside the U, so
the way round must first give up reward. The paper's point is a MuJoCo body; ours moves directly,
and the sizes below are our own.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from zonemesh.arrays import Float32Array, FloatArray, Int64Array, Positions
from zonemesh.balancer.learning.config import EVOLUTIONS
from zonemesh.balancer.learning.trainers.population import Population, flatten
from zonemesh.balancer.offline.comparison.tables import table
from zonemesh.balancer.strategies.learned.policy import Policy, View, forward, untrained

GOAL = np.array([20.0, 0.0])
"""The point starts at (0, 0), and moves at most 1 a step along each axis."""
WALLS = {
    name: np.array([[8, -6, 9.5, 6], [tips, 4.5, 9.5, 6], [tips, -6, 9.5, -4.5]])
    for name, tips in {"shallow": 6, "deep": 2}.items()
}
"""The back and arms of each U, as left, bottom, right and top. All are thicker than a step."""
STEPS = 50
_SCALE = 10.0
"""A policy sees its position divided by this."""

_VIEW, _HIDDEN = View(actions=2, rows=1, width=2, continuous=True), (16, 16)
_MEMBERS, _PAIRS, _NOISE, _RATE = 5, 8, 0.1, 0.5


def paths(wall: FloatArray, policies: Sequence[Policy]) -> FloatArray:
    """Each policy's positions, as [step, policy, axis]. All policies move at once."""
    layers = [
        (np.array([matrix for matrix, _ in same]), np.array([[biases] for _, biases in same]))
        for same in zip(*(policy.layers for policy in policies), strict=True)
    ]
    visited = np.zeros((STEPS + 1, len(policies), 2))
    for step in range(STEPS):
        seen = (visited[step, :, None] / _SCALE).astype(np.float32)
        visited[step + 1] = _slide(wall, visited[step], forward(layers, seen)[:, 0].clip(-1, 1))
    return visited[1:]


def play(
    wall: FloatArray, policies: Sequence[Policy], seeds: Int64Array
) -> tuple[FloatArray, Float32Array]:
    """The reward of each policy, and one state that it met."""
    visited = paths(wall, policies)
    states = visited[seeds % STEPS, np.arange(len(policies))] / _SCALE
    return -np.linalg.norm(visited - GOAL, axis=2).sum(axis=0), states.astype(np.float32)


def train(wall: FloatArray, algorithm: str, seed: int, generations: int) -> dict[str, float]:
    """Evolves a population. Returns its best reward, whether that got round, and its diversity."""
    networks = [untrained(_VIEW, _HIDDEN, seed + member * 2**32) for member in range(_MEMBERS)]
    template = Policy("point", "position", _VIEW, networks[0])
    weights = np.array([flatten(network) for network in networks])
    population = Population(algorithm, template, weights, _NOISE, _PAIRS, seed)
    episodes = partial(play, wall)
    curve = [population.evolve(episodes, _RATE, generation) for generation in range(generations)]
    rewards = population.evaluate(episodes)
    end = paths(wall, [population.policy(population.weights[rewards.argmax()])])[-1, 0]
    return {
        "best_reward": float(rewards.max()),
        "got_round": float(np.linalg.norm(end - GOAL) < GOAL[0] - wall[0, 2]),
        "diversity": curve[-1]["diversity"],
    }


def reproduce(
    seeds: Sequence[int], generations: int, progress: Callable[[float], None]
) -> list[dict[str, Any]]:
    """For each wall and algorithm: the runs that got round, and the other figures' medians."""
    variants, rows = list(itertools.product(WALLS, EVOLUTIONS)), []
    for done, (wall, algorithm) in enumerate(variants, 1):
        runs = [train(WALLS[wall], algorithm, seed, generations) for seed in seeds]
        rows.append(
            {"wall": wall, "algorithm": algorithm, "runs": len(runs)}
            | {"got_round": sum(int(run["got_round"]) for run in runs)}
            | {key: median(run[key] for run in runs) for key in ("best_reward", "diversity")}
        )
        progress(done / len(variants))
    return rows


def as_text(rows: list[dict[str, Any]]) -> str:
    """The rows of `reproduce` as a table, and what the paper found."""
    cells = [
        [
            row["wall"],
            row["algorithm"],
            f"{row['got_round']} of {row['runs']}",
            f"{row['best_reward']:.0f}",
            f"{row['diversity']:.2f}",
        ]
        for row in rows
    ]
    head = ["Wall", "Algorithm", "Got round", "Best reward", "Diversity"]
    return f"{table(head, cells)}\n\nIn the paper, only DvD-ES got round."


def _slide(wall: FloatArray, xy: Positions, steps: FloatArray) -> Positions:
    """Moves along x, then along y. A wall cancels the move that would end inside it."""
    for move in (steps * [1, 0], steps * [0, 1]):
        to = (xy + move)[:, None]
        inside = (to > wall[:, :2]) & (to < wall[:, 2:])
        xy = xy + move * ~np.any(inside[..., 0] & inside[..., 1], axis=1, keepdims=True)
    return xy
