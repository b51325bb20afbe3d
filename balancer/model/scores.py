"""The figures by which plans are judged, for one frame and over a run."""

from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import NOBODY, FloatArray, Int32Array, Mask, Owners
from zonemesh.balancer.model.load import Load
from zonemesh.world.grid import World
from zonemesh.world.groups import group_labels

HANDOFF_COST = 0.1
"""The waste of one handoff per avatar-minute, unless set."""


def by_server(values: FloatArray, owners: Owners, servers: int) -> FloatArray:
    """Values by cell, added up by owner."""
    return np.bincount(owners + 1, values, servers + 1)[1:].astype(np.float64, copy=False)


def as_shares(weights: FloatArray) -> FloatArray:
    """Weights as shares of their sum; all 0 for an empty world."""
    return weights / max(weights.sum(), 1e-9)


def utilisations(weights: FloatArray, owners: Owners, capacities: FloatArray) -> FloatArray:
    return by_server(weights, owners, len(capacities)) / capacities


def peak(weights: FloatArray, owners: Owners, capacities: FloatArray) -> float:
    """The busiest server's utilisation ÷ the fleet's; 1 for an empty world."""
    return peak_of_loads(by_server(weights, owners, len(capacities)), capacities, weights.sum())


def peak_of_loads(loads: FloatArray, capacities: FloatArray, total: float | None = None) -> float:
    """`peak` from the servers' loads. The world's `total` is more if some cells have no owner."""
    total = loads.sum() if total is None else total
    return float((loads / capacities).max() * capacities.sum() / total) if total > 0 else 1.0


def cross(load: Load, owners: Owners) -> float:
    """The share of pairs in view whose avatars are on different servers."""
    return load.links.cut(owners) / load.pairs if load.pairs > 0 else 0.0


def forced(load: Load, before: Owners, after: Owners) -> float:
    """The avatars that stand in cells reassigned between two plans."""
    return float(load.heads[(before != after) & (before != NOBODY)].sum())


def fragment_cells(world: World, owners: Owners) -> Mask:
    """Open cells with no owner, or outside their server's largest group, whole islands aside."""
    labels, is_fragment = _fragment_groups(world, owners)
    return world.open & is_fragment[labels]


def fragments(world: World, owners: Owners) -> tuple[int, int]:
    """The number of fragment cells, and of the groups that they form."""
    labels, is_fragment = _fragment_groups(world, owners)
    return int((world.open & is_fragment[labels]).sum()), int(is_fragment.sum())


def _fragment_groups(world: World, owners: Owners) -> tuple[Int32Array, Mask]:
    labels = group_labels(world.sides, world.open, owners)
    cells = np.flatnonzero(world.open)
    sizes = np.bincount(labels[cells])
    sample = np.empty(len(sizes), int)
    sample[labels[cells]] = cells
    owned = owners[sample] != NOBODY
    whole_island = sizes == np.bincount(world.islands[cells])[world.islands[sample]]
    is_fragment = ~(owned & whole_island)
    parts = np.flatnonzero(owned & ~whole_island)
    parts = parts[np.argsort(-sizes[parts], kind="stable")]
    _, largest = np.unique(owners[sample[parts]], return_index=True)
    is_fragment[parts[largest]] = False
    return labels, is_fragment


@dataclass(frozen=True)
class Figures:
    """The scores of a run, as docs/concepts.md defines them."""

    waste: float
    peak: float
    cross: float
    fragments: float
    fragment_groups: float
    overload: float
    forced: float
    walked: float
    weighted_peak: float


@dataclass(frozen=True, eq=False)
class FrameScore:
    """One frame, counted by the avatars' servers."""

    loads: FloatArray
    capacities: FloatArray
    cross: float
    forced: float
    walked: float
    """This and `forced` are numbers of handoffs."""

    @property
    def peak(self) -> float:
        return peak_of_loads(self.loads, self.capacities)


class Scorer:
    """Adds up a run. Give it every frame but the first, and each plan as it is made."""

    def __init__(self, world: World, step: float, handoff_cost: float = HANDOFF_COST) -> None:
        self._world, self._step, self._handoff_cost = world, step, handoff_cost
        self._fragments = (0, 0)
        self._sums = np.zeros(5)
        self._frames = 0
        self._weight = self._weighted_peaks = 0.0
        self.avatar_minutes = self.forced_handoffs = self.walked_handoffs = 0.0

    def add_plan(self, owners: Owners, forced: float) -> None:
        """A plan that rules from the next frame on, and the handoffs that it forces at once."""
        self.forced_handoffs += forced
        self._fragments = fragments(self._world, owners)

    def add_frame(self, score: FrameScore, avatars: float) -> None:
        if avatars == 0:
            return
        busiest, overloaded = score.peak, bool((score.loads > score.capacities).any())
        self._sums += busiest, score.cross, *self._fragments, overloaded
        self._frames += 1
        self._weight += (weight := float(score.loads.sum()))
        self._weighted_peaks += weight * busiest
        self.avatar_minutes += avatars * self._step / 60
        self.forced_handoffs += score.forced
        self.walked_handoffs += score.walked

    def figures(self) -> Figures:
        if not self._frames:
            return Figures(0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)
        mean_peak, mean_cross, cells, groups, overload = (self._sums / self._frames).tolist()
        rates = [
            float(n / self.avatar_minutes) for n in (self.forced_handoffs, self.walked_handoffs)
        ]
        waste = mean_peak - 1 + mean_cross + self._handoff_cost * sum(rates)
        weighted = self._weighted_peaks / self._weight if self._weight else 1.0
        return Figures(
            waste, mean_peak, mean_cross, cells, groups, overload, rates[0], rates[1], weighted
        )
