"""When a strategy is asked for a plan, and whether its answer is accepted."""

import math
from dataclasses import dataclass, replace

import numpy as np

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.scores import cross, forced, fragments, peak, utilisations
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.strategies.contract import Strategy


class BadProposalError(ValueError):
    """A strategy proposed something that is not a plan."""


def reason_to_plan(snapshot: Snapshot, tolerance: float) -> str | None:
    """Why the load or the plan in force calls for a plan now, or None."""
    unowned = int((snapshot.world.open & (snapshot.owners == NOBODY)).sum())
    if unowned:
        return "first plan" if (snapshot.owners == NOBODY).all() else f"{unowned} cells unowned"
    if tolerance <= 1:
        return f"routine plan at peak {snapshot.peak:.2f}"
    if snapshot.peak > tolerance:
        return f"peak {snapshot.peak:.2f} is above the tolerance of {tolerance:g}"
    return None


def proposal(strategy: Strategy, snapshot: Snapshot, seed: int) -> Owners:
    """A strategy's checked answer. It works on a copy, so it cannot change the plan in force."""
    private = replace(snapshot, owners=snapshot.owners.copy())
    return checked(snapshot, strategy.propose(private, seed))


def checked(snapshot: Snapshot, proposed: object) -> Owners:
    """`proposed` as a plan, if it gives each open cell, and no other, to one of the servers."""
    world, owners = snapshot.world, np.asarray(proposed)
    if owners.shape != (world.cells,) or owners.dtype.kind not in "iu":
        raise BadProposalError(
            f"a plan is {world.cells} whole numbers, not {owners.dtype} of shape {owners.shape}"
        )
    wrong = np.where(world.open, (owners < 0) | (owners >= snapshot.servers), owners != NOBODY)
    if wrong.any():
        cell = int(wrong.argmax())
        wanted = f"a server from 0 to {snapshot.servers - 1}" if world.open[cell] else "-1 (closed)"
        raise BadProposalError(f"cell {cell} must have {wanted}, not {owners[cell]}")
    return owners.astype(np.int32)


@dataclass(frozen=True)
class Outcome:
    """The figures of a plan on a snapshot's latest load."""

    peak: float
    cross: float
    fragments: int
    fragment_groups: int
    max_utilisation: float
    cells_moved: int
    avatars_moved: int


def outcome(snapshot: Snapshot, owners: Owners) -> Outcome:
    load = snapshot.latest
    return Outcome(
        peak(load.weights, owners, snapshot.capacities),
        cross(load, owners),
        *fragments(snapshot.world, owners),
        float(utilisations(load.weights, owners, snapshot.capacities).max()),
        int((owners != snapshot.owners).sum()),
        round(forced(load, snapshot.owners, owners)),
    )


def oversized_cells(snapshot: Snapshot, margin: float = 0.0) -> list[int]:
    """The cells that only smaller cells or a wider margin can relieve, heaviest first.

    Either the part that no other region reaches exceeds the largest server, or the cell exceeds
    all the servers that can be within the margin of it while others stand by.
    """
    world, weights = snapshot.world, snapshot.latest.weights
    largest_first = np.sort(snapshot.capacities)[::-1]
    reach = margin * world.view_radius / world.cell_size
    too_heavy = weights * max(1 - 2 * reach, 0) ** 2 > largest_first[0]
    if (sharing := (1 + 2 * math.ceil(reach)) ** 2) < snapshot.servers:
        too_heavy |= weights > largest_first[:sharing].sum()
    cells = np.flatnonzero(too_heavy)
    return [int(cell) for cell in cells[np.argsort(-weights[cells])]]
