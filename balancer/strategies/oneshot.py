"""One plan from positions or cell weights, with no cluster and no past."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from zonemesh.arrays import NOBODY, FloatArray, Owners, Positions
from zonemesh.balancer.model.load import Load, measure
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.model.scores import utilisations
from zonemesh.balancer.model.snapshot import snapshot_of
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.planning import Outcome, outcome, proposal
from zonemesh.balancer.strategies.registry import DEFAULT, parse, strategy_from
from zonemesh.errors import InputError
from zonemesh.world.grid import World

# Far above any real value, and low enough that sums and squares of such values stay finite.
_LARGEST = 1e15
_SMALLEST_CAPACITY = 1e-9


@dataclass(frozen=True, eq=False)
class Plan:
    """The result of `plan`: the owners, each server's utilisation, and the plan's figures."""

    owners: Owners
    """For each cell, an index into the capacities; −1 for a closed cell."""
    utilisations: FloatArray
    figures: Outcome


def plan(
    world: World,
    capacities: ArrayLike,
    *,
    positions: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    owners: ArrayLike | None = None,
    strategy: Strategy | str = DEFAULT,
    seed: int = 0,
) -> Plan:
    """Divide a world among servers, given avatars' `positions` (x, y) or a weight for each cell.

    `owners` is the plan in force, if there is one, with −1 for a cell that has no owner. Weights
    alone say nothing of who sees whom, so `cross` is then 0 and each unit counts as one avatar.
    """
    fleet = _numbers("capacities", capacities)
    if fleet.ndim != 1 or not len(fleet) or fleet.min() < _SMALLEST_CAPACITY:
        raise InputError("capacities must be a list of one or more positive numbers")
    if positions is not None and weights is None:
        load = _load_of_positions(world, _numbers("positions", positions))
    elif weights is not None and positions is None:
        load = _load_of_weights(world, _by_cell(world, "weights", weights))
    else:
        raise InputError("give either positions or weights")
    in_force = None if owners is None else _plan_in_force(world, owners, len(fleet))
    snapshot = snapshot_of(world, load, fleet, in_force)
    chosen = _with_hard_borders(strategy) if isinstance(strategy, str) else strategy
    proposed = proposal(chosen, snapshot, seed % 2**31)
    return Plan(proposed, utilisations(load.weights, proposed, fleet), outcome(snapshot, proposed))


def _with_hard_borders(text: str) -> Strategy:
    """The named strategy. No server evens out a one-shot plan, so its margin is 0 unless set."""
    strategy = strategy_from(text)
    return strategy if "margin" in parse(text)[1] else replace(strategy, margin=0.0)


def _numbers(name: str, values: ArrayLike) -> FloatArray:
    try:
        numbers = np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers, in rows of equal length") from error
    if not (np.abs(numbers) <= _LARGEST).all():
        raise InputError(f"{name} must be finite numbers, at most {_LARGEST:g} in size")
    return numbers


def _by_cell(world: World, name: str, values: ArrayLike) -> FloatArray:
    numbers = _numbers(name, values)
    if numbers.shape not in ((world.cells,), (world.rows, world.columns)):
        raise InputError(
            f"{name} must have one value for each of the {world.cells} cells "
            f"({world.rows} rows of {world.columns}), but has the shape {numbers.shape}"
        )
    return numbers.ravel()


def _load_of_positions(world: World, xy: Positions) -> Load:
    if xy.size and (xy.ndim != 2 or xy.shape[1] != 2):
        raise InputError(f"positions must be (x, y) pairs, but have the shape {xy.shape}")
    return measure(world, xy.reshape(-1, 2))


def _load_of_weights(world: World, weights: FloatArray) -> Load:
    if weights.min() < 0:
        raise InputError(f"weights must not be negative, but cell {weights.argmin()}'s is")
    weights = np.bincount(world.cell_of(world.centres), weights, world.cells).astype(np.float64)
    return Load(weights, weights, 0.0, CellPairs.empty())


def _plan_in_force(world: World, owners: ArrayLike, servers: int) -> Owners:
    numbers = _by_cell(world, "owners", owners)
    if ((numbers % 1 != 0) | (numbers < NOBODY) | (numbers >= servers)).any():
        raise InputError(f"owners must be whole numbers from -1 to {servers - 1}")
    return np.where(world.open, numbers, NOBODY).astype(np.int32)
