"""The learned live strategy: a policy says which cells go to which servers, and when to stop."""

from dataclasses import dataclass, field

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.placement import mended
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.search.forecast import forecast_of
from zonemesh.balancer.strategies.contract import DEFAULT_MARGIN
from zonemesh.balancer.strategies.learned.contract import Learned
from zonemesh.balancer.strategies.learned.moves.planning import Planning
from zonemesh.balancer.strategies.searching import MOST_EFFORT, has_nothing_to_gain
from zonemesh.errors import InputError

_PATIENCE = 14
# A first plan forces nobody to move, and later plans build on it.
_FIRST_PATIENCE = 160


@dataclass(frozen=True)
class Ppo(Learned):
    """A policy trained with PPO picks the moves that improve the plan in force."""

    tolerance: float = 1.0
    margin: float = field(default=DEFAULT_MARGIN, kw_only=True)
    effort: float = 1.0
    """How many lists of moves the policy must decline to end a plan, as a multiple of the usual."""

    name = "ppo"

    def __post_init__(self) -> None:
        if not 0 < self.effort <= MOST_EFFORT:
            raise InputError(f"effort must be above 0 and at most {MOST_EFFORT:g}")
        super().__post_init__()

    def propose(self, snapshot: Snapshot, seed: int) -> Owners:
        start, first = mended(snapshot), bool((snapshot.owners == NOBODY).all())
        if has_nothing_to_gain(snapshot, start, self.margin):
            return start
        patience = max(1, round(self.effort * (_FIRST_PATIENCE if first else _PATIENCE)))
        forecast, capacities = forecast_of(snapshot), snapshot.capacities
        planning = Planning(forecast, capacities, self.margin, snapshot.owners, start, patience)
        # Offer a still crowd the same moves each time; new ones would keep finding tiny gains.
        return self.pick_moves(planning, snapshot, 0 if snapshot.is_still and not first else seed)

    def pick_moves(self, planning: Planning, snapshot: Snapshot, seed: int) -> Owners:
        """The finished plan. A baseline overrides this, to pick from the same lists."""
        return planning.finish(self.network, seed)
