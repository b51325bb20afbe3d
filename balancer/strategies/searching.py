"""What the searching strategies share: when to search, how hard, and when to keep the result."""

from abc import abstractmethod
from dataclasses import dataclass, field

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.scores import cross, peak
from zonemesh.balancer.model.snapshot import EVERY, Snapshot
from zonemesh.balancer.search.cost import CostModel, cost_of
from zonemesh.balancer.search.cost_model import cost_model_of, is_nearly_empty, lasting_model_of
from zonemesh.balancer.search.forecast import Forecast, forecast_of
from zonemesh.balancer.search.layouts import find_better_layout
from zonemesh.balancer.search.local_search import seed_search, usual_work
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.balancer.strategies.contract import DEFAULT_MARGIN, Strategy
from zonemesh.errors import InputError

MOST_EFFORT = 1000.0
# Extra work stops at this: a few seconds' worth for a first plan, and under one for a later plan.
_MOST_FIRST_WORK, _MOST_LATER_WORK = 30e6, 10e6
# The least saving, in waste, for which a plan is changed: for a moving crowd, and a still one.
_LEAST_SAVING, _LEAST_SAVING_IF_STILL = 0.002, 0.01
# Forecasts err more where waste is high, so a saving must also be a share of the waste.
_LEAST_SHARE, _LEAST_SHARE_IF_EXTRA = 0.015, 0.25
_LAYOUT_WORK = 0.4
"""The work of refining a new layout, as a share of the usual."""
# A crowd is packed if one cell holds this share of its weight.
_PACKED = 0.9


@dataclass(frozen=True)
class Searching(Strategy):
    """A strategy that searches for the plan with the least cost under a `CostModel`."""

    tolerance: float = 1.0
    margin: float = field(default=DEFAULT_MARGIN, kw_only=True)
    effort: float = 1.0
    """The work of a plan, as a multiple of the usual for this size of world and fleet."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.effort <= MOST_EFFORT:
            raise InputError(f"effort must be above 0 and at most {MOST_EFFORT:g}")

    @abstractmethod
    def search(self, model: CostModel, start: Owners, work: int, seed: int) -> Owners:
        """A plan with no fragments, found from `start` with about this much work."""

    def thoroughness(self, servers: int, first: bool) -> float:
        """Times the usual work. A first plan forces nobody to move, and later ones build on it."""
        return 16 if first else 1

    def cost_parameters(
        self, snapshot: Snapshot, forecast: Forecast, start: Owners
    ) -> CostParameters:
        """The cost parameters for this plan, whose search begins at `start`."""
        return CostParameters()

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        start = mended(snapshot)
        if has_nothing_to_gain(snapshot, start, self.margin):
            return start
        forecast = forecast_of(snapshot)
        parameters = self.cost_parameters(snapshot, forecast, start)
        model = cost_model_of(
            forecast, snapshot.capacities, snapshot.owners, parameters, self.margin
        )
        # More chances to plan would pick more gains that are only forecast error. So one chance
        # in each usual interval is routine, and the others serve only for large savings.
        routine = snapshot.time % EVERY < snapshot.every
        found = self.improved(model, start, seed, snapshot.is_still, routine)
        if (snapshot.owners == NOBODY).all():
            return found
        if is_nearly_empty(forecast, snapshot.servers):
            return found if _lowers_peak_or_cross(snapshot, start, found) else start
        if not routine:
            return found
        lasting = lasting_model_of(forecast, snapshot.capacities, snapshot.owners, self.margin)
        work = int(usual_work(model) * self.effort * _LAYOUT_WORK)
        layout = find_better_layout(lasting, found, work)
        return found if layout is None else layout

    def improved(
        self, model: CostModel, start: Owners, seed: int, still: bool = False, routine: bool = True
    ) -> Owners:
        """What the search finds from a whole plan, if that saves enough; or else that plan."""
        first = bool((model.homes == NOBODY).all())
        # Reuse the seed while the crowd is still; otherwise random gains would keep moving cells.
        seed = 0 if still and not first else seed
        usual, most = usual_work(model), _MOST_FIRST_WORK if first else _MOST_LATER_WORK
        work = max(usual, min(usual * self.thoroughness(len(model.scales), first), most))
        seed_search(seed)
        found = self.search(model, start.copy(), max(1, int(work * self.effort)), seed)
        before = cost_of(model, start)
        least = 0.0 if first else _least_saving(before - 1, still, routine)
        return found if cost_of(model, found) < before - least else start


def _least_saving(waste: float, still: bool, routine: bool) -> float:
    """The saving for which a plan with this expected waste is changed."""
    share = _LEAST_SHARE * (1 + min(waste, 2)) if routine else _LEAST_SHARE_IF_EXTRA
    return max(_LEAST_SAVING_IF_STILL if still else _LEAST_SAVING, share * waste)


def _lowers_peak_or_cross(snapshot: Snapshot, before: Owners, after: Owners) -> bool:
    def waste(load: Load, owners: Owners) -> float:
        return peak(load.weights, owners, snapshot.capacities) + cross(load, owners)

    loads = snapshot.latest, snapshot.soon
    return any(waste(load, after) < waste(load, before) - _LEAST_SAVING_IF_STILL for load in loads)


def has_nothing_to_gain(snapshot: Snapshot, owners: Owners, margin: float) -> bool:
    """True with one server or no load, or if a crowd that cannot be shared is on the strongest."""
    weights, capacities = snapshot.latest.weights, snapshot.capacities
    if snapshot.servers == 1 or weights.sum() < 1e-6:
        return True
    can_share = margin > 0 and snapshot.latest.heads.max() > 1
    packed = not can_share and weights.max() >= _PACKED * weights.sum()
    return bool(packed and capacities[owners[weights.argmax()]] == capacities.max())
