"""A case made ready for training: each chance to plan, and the load that followed it.

Loads do not depend on the plan, so all of this is worked out once and replayed many times.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from zonemesh.arrays import NOBODY, Float32Array, FloatArray, Owners
from zonemesh.balancer.learning.config import Material
from zonemesh.balancer.learning.data import training_cases
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.pairs import CellPairs
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.scores import forced, peak
from zonemesh.balancer.model.snapshot import Tracker, snapshot_of
from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.search.cost_model import cost_model_of
from zonemesh.balancer.search.forecast import Forecast, forecast_of
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.anneal import Anneal
from zonemesh.errors import InputError

# Training searches briefly, and so gets through about ten times as many plans.
_SEARCH = Anneal(effort=0.3)
_LEAST_NOISE = 0.01
_OUTAGE_EVERY = 5
# CellPairs drops faint values, so border costs are kept in millionths.
MILLION = 1e6


@dataclass(frozen=True, eq=False)
class Interval:
    """The time from one plan to the next. A policy sees the forecast, but not the frames."""

    load: Load
    capacities: FloatArray
    forecast: Forecast
    seconds: float
    weights: Float32Array
    """By cell, for each frame up to the next plan."""
    borders: CellPairs
    """The waste over those frames of cutting each pair of cells, in millionths."""

    def starting_plans(self, last: Owners) -> tuple[Owners, Owners]:
        """The last plan without a server that has left, and that plan with every cell placed."""
        servers, world = len(self.capacities), self.forecast.world
        if last.max() == servers - 1:
            return last, last
        owners = np.where(last < servers, last, NOBODY).astype(np.int32)
        return owners, mended(snapshot_of(world, self.load, self.capacities, owners))

    def plan(self, owners: Owners, start: Owners, parameters: CostParameters, seed: int) -> Owners:
        cost_model = cost_model_of(self.forecast, self.capacities, owners, parameters)
        return _SEARCH.improved(cost_model, start, seed)

    def waste(self, before: Owners, after: Owners) -> float:
        """The waste from this plan up to the next."""
        peaks = [peak(frame, after, self.capacities) for frame in self.weights]
        handoffs = forced(self.load, before, after) * self.forecast.handoff / self.seconds
        return sum(peaks) / len(peaks) - 1 + self.borders.cut(after) / MILLION + handoffs


@dataclass(frozen=True, eq=False)
class EpisodeData:
    """The intervals of a case, and how `anneal` does on them, as a baseline for rewards."""

    intervals: list[Interval] = field(default_factory=list)
    plans: list[Owners] = field(default_factory=list)
    """`anneal`'s plan in force as each interval begins."""
    wastes: list[float] = field(default_factory=list)

    @cached_property
    def noise(self) -> float:
        """How much waste usually differs from one plan to the next."""
        return float(2 * np.median(np.abs(np.diff(self.wastes)))) + _LEAST_NOISE


def episode_data_of(case: Case, outage: bool = False) -> EpisodeData:
    """Prepare a case. With an `outage`, the last server is away for the middle third."""
    if len(case.setup.capacities) < 2 or case.setup.world.open.sum() < 2:
        raise InputError(f"{case.name}: there is nothing to learn with one server or one cell")
    episode, owners = EpisodeData(), np.full(case.setup.world.cells, NOBODY, np.int32)
    for interval in _intervals_of(case, outage):
        episode.intervals.append(interval)
        episode.plans.append(owners)
        before, start = interval.starting_plans(owners)
        owners = interval.plan(before, start, CostParameters(), len(episode.intervals))
        episode.wastes.append(interval.waste(before, owners))
    return episode


def _intervals_of(case: Case, outage: bool) -> Iterator[Interval]:
    """The intervals that have avatars at their start and in some later frame."""
    step, stride = case.timing.step, case.timing.frames_per_plan
    tracker, loads = Tracker(case.setup.world), enumerate(case.loads())
    frames = list(islice(loads, 1))
    while frames:
        for index, load in frames:
            tracker.observe(index * step, load)
        away = outage and len(case.setup.capacities) > 2 and 3 * index // case.frame_count == 1
        fleet = case.setup.capacities[:-1] if away else case.setup.capacities
        snapshot = tracker.snapshot(fleet, None, stride * step)
        frames = list(islice(loads, stride))
        following = [each for _, each in frames if each.heads.any()]
        if following and load.heads.any():
            forecast, borders = forecast_of(snapshot), CellPairs.empty()
            for each in following:
                costs = each.links.mix(
                    MILLION / max(each.pairs, 1), each.flows, MILLION * forecast.handoff
                )
                borders = borders.mix(1, costs, 1 / len(following))
            weights = np.array([each.weights for each in following], np.float32)
            without_pairs = Load(load.weights, load.heads, 0.0, CellPairs.empty())
            yield Interval(
                without_pairs, snapshot.capacities, forecast, snapshot.every, weights, borders
            )


@lru_cache(maxsize=1)
def episodes_of(material: Material) -> list[EpisodeData]:
    """The prepared training cases. In one of every five, a server leaves and comes back."""
    cases = enumerate(training_cases(material), 1)
    episodes = (episode_data_of(case, number % _OUTAGE_EVERY == 0) for number, case in cases)
    if not (usable := [episode for episode in episodes if len(episode.intervals) > 1]):
        raise InputError("nothing to train on: the traces are too short, or have no avatars")
    return usable
