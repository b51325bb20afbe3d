"""The stored form of a policy: JSON with numbers and text alone, so loading it runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from zonemesh.balancer.strategies.learned import tuner_actions, walk
from zonemesh.balancer.strategies.learned.moves import network
from zonemesh.balancer.strategies.learned.policy import Layer, Policy, View, untrained
from zonemesh.errors import InputError
from zonemesh.world.grid import World

FORMAT = "zonemesh-policy"
VERSION = 1
"""Rises when the layout of the file or the meaning of any input changes."""
MAX_BYTES = 16 * 2**20
SHIPPED = Path(__file__).with_name("policies")
UNTRAINED = "untrained"
"""Stands in for a file's name, and means the strategy's network with seeded random weights."""


def view_of(strategy: str, observation: str, world: World) -> View:
    """What a strategy shows its policy in a world."""
    if strategy == "ppo" and observation == "moves":
        return network.VIEW
    if strategy == "anneal" and observation == "features":
        return tuner_actions.VIEW
    if strategy == "ppo-walker" and observation in walk.OBSERVATIONS:
        return walk.view_of(observation, world)
    raise InputError(f"no strategy {strategy!r:.40} takes a policy that sees {observation!r:.40}")


def policy_bytes(policy: Policy) -> bytes:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "strategy": policy.strategy,
        "observation": policy.observation,
        "training": dict(policy.training),
        "sha256": _checksum(policy.layers),
    }
    # Nine digits give back every 32-bit number exactly.
    layers = ",\n".join(
        json.dumps(
            {
                "weights": [_round_trip_floats(row) for row in weights],
                "biases": _round_trip_floats(biases),
            }
        )
        for weights, biases in policy.layers
    )
    head = json.dumps(document, indent=1).removesuffix("\n}")
    return f'{head},\n "layers": [\n{layers}\n]}}\n'.encode()


def read_policy(
    data: bytes, strategy: str | None = None, world: World | None = None, name: str = "NAME"
) -> Policy:
    """The policy in `data`, which must be whole, and fit the strategy and the world if given."""
    document = _parse_document(data)
    try:
        layers = tuple(
            (_parse_array(layer["weights"], 2), _parse_array(layer["biases"], 1))
            for layer in document["layers"]
        )
        made_for, observation = str(document["strategy"]), str(document["observation"])
        training, checksum = dict(document["training"]), document["sha256"]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError("the policy is damaged: a part is missing or is not numbers") from None
    if not layers or checksum != _checksum(layers):
        raise InputError("the policy is damaged: its weights do not match their checksum")
    if (made_for, observation) == ("ppo", "features"):
        made_for = "anneal"  # Release 0.1.0 called the tuner `ppo`.
    if strategy is not None and made_for != strategy:
        raise InputError(
            f"the policy was trained for {made_for!r:.40}, not for {strategy!r}; "
            f"use it as {made_for:.40}:policy={name}"
        )
    view = view_of(made_for, observation, World())
    if observation == "planes":
        view = View(view.actions, view.rows, len(layers[0][0]))
    shapes = view.shapes(tuple(len(biases) for _, biases in layers[:-1]))
    if [(w.shape, b.shape) for w, b in layers] != [(shape, shape[1:]) for shape in shapes]:
        raise InputError(f"the policy's layers do not fit what {made_for} shows it and asks of it")
    policy = Policy(made_for, observation, view, layers, training)
    if world is not None:
        check_fit(policy, world)
    return policy


def load_policy(path: str | Path, strategy: str | None = None) -> Policy:
    """The policy in a file. An empty path is the one shipped for the strategy."""
    if path == UNTRAINED and strategy is not None:
        return untrained_policy(strategy)
    path = Path(path).expanduser() if path else SHIPPED / f"{strategy}.json"
    try:
        with path.open("rb") as file:
            return read_policy(file.read(MAX_BYTES + 1), strategy, name=str(path))
    except OSError as error:
        raise InputError(f"cannot read the policy {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def untrained_policy(strategy: str) -> Policy:
    """The strategy's usual network, with the random weights that training with seed 0 starts at."""
    observation = "moves" if strategy == "ppo" else "features"
    view = view_of(strategy, observation, World())
    return Policy(strategy, observation, view, untrained(view, (32, 32), 0))


def check_fit(policy: Policy, world: World) -> None:
    if view_of(policy.strategy, policy.observation, world) != policy.view:
        raise InputError(
            f"the policy sees the whole grid, and was trained on one of another size "
            f"than {world.columns} × {world.rows}"
        )


def _parse_document(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise InputError(f"a policy is at most {MAX_BYTES // 2**20} MB")
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("not a whole policy file; `zonemesh train` writes one as policy.json")
    if document.get("version") != VERSION:
        raise InputError(
            f"the policy has version {document.get('version')!r:.20}, "
            f"and this release reads version {VERSION}"
        )
    return document


def _parse_array(values: object, dimensions: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        array = np.array(values, np.float32)
    if array.ndim != dimensions or not array.size or not np.isfinite(array).all():
        raise ValueError
    return array


def _round_trip_floats(values: np.ndarray) -> list[float]:
    return [float(f"{value:.9g}") for value in values.tolist()]


def _checksum(layers: tuple[Layer, ...]) -> str:
    parts = (part.astype("<f4").tobytes() for layer in layers for part in layer)
    return hashlib.sha256(b"".join(parts)).hexdigest()
