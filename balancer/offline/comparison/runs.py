"""Runs several planners over one case in step, so that each load is computed once."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Owners
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.scores import HANDOFF_COST, Figures
from zonemesh.balancer.offline.autoscaling import SimulatedFleet
from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.offline.comparison.workers import Progress
from zonemesh.balancer.offline.simulator import Moment, Planner, Simulation

_MOST_POINTS = 60


@dataclass(frozen=True, eq=False)
class Series:
    """Figures over time, as means over equal spans. NaN marks a span with nobody in the world."""

    time: FloatArray
    """The end of each span, in seconds from the first frame."""
    peak: FloatArray
    cross: FloatArray
    handoffs: FloatArray
    """Forced and walked, per avatar-minute."""
    fleet_size: FloatArray
    """The servers that are paid for: serving or starting."""


@dataclass(frozen=True, eq=False)
class HeaviestFrame:
    """The load and the plan at the heaviest frame of a run's second half."""

    time: float
    weights: FloatArray
    owners: Owners


@dataclass(frozen=True, eq=False)
class Result:
    """What one run came to."""

    figures: Figures
    server_hours: float
    forced_handoffs: float
    walked_handoffs: float
    mean_weight: float
    plans: int
    plan_ms: float
    """The median processor time of a plan, leaving out the first unless it is the only one."""
    series: Series
    heaviest: HeaviestFrame
    notes: list[str]
    """Says so if most of the waste is of a kind that no plan avoids."""
    plan_log: list[tuple[float, Owners]]
    """Each plan and its time from the first frame, if they were kept."""

    @property
    def named_figures(self) -> dict[str, float]:
        return {**asdict(self.figures), "server_hours": self.server_hours}

    @property
    def measures(self) -> dict[str, float]:
        return {**self.named_figures, "plans": self.plans, "plan_ms": self.plan_ms}


@dataclass(frozen=True)
class Failure:
    """A run that its strategy ended, by raising or by proposing something that is no plan."""

    reason: str


def play(
    case: Case,
    planners: Sequence[Planner],
    progress: Progress,
    handoff_cost: float = HANDOFF_COST,
    keep_plans: bool = False,
) -> list[Result | Failure]:
    """Each planner's result on a case. One that raises has failed, and the others go on."""
    runs: list[Recorder | Failure]
    runs = [Recorder(case, planner, handoff_cost, keep_plans) for planner in planners]
    for index, load in enumerate(case.loads()):
        for place, run in enumerate(runs):
            try:
                if isinstance(run, Recorder):
                    run.advance(load)
            except Exception as error:
                seconds = index * case.timing.step
                runs[place] = Failure(f"at {seconds:g} s: {type(error).__name__}: {error}")
        progress((index + 1) / case.frame_count)
    return [run.result() if isinstance(run, Recorder) else run for run in runs]


class Recorder:
    """One simulation, which is given its loads one by one, and notes what a report shows."""

    _heaviest: HeaviestFrame

    def __init__(
        self,
        case: Case,
        planner: Planner,
        handoff_cost: float,
        keep_plans: bool = False,
        every_frame: bool = False,
    ) -> None:
        self._case, self._keep_plans = case, keep_plans
        self.simulation = Simulation(case.setup, planner, case.timing, handoff_cost)
        capacities, step = case.setup.capacities, case.timing.step
        self._fleet = SimulatedFleet(self.simulation, capacities, step, case.autoscale)
        # Spans are whole planning intervals, or forced handoffs would fall unevenly among them.
        interval, scored = case.timing.frames_per_plan, case.frame_count - 1
        self._span = (
            1 if every_frame else interval * max(1, -(-scored // (interval * _MOST_POINTS)))
        )
        self._sums = np.zeros((max(0, -(-scored // self._span)), 5))
        self._servers = np.zeros(len(self._sums))
        self._unavoidable = _UnavoidableWaste()
        self._plan_seconds: list[float] = []
        self._plan_log: list[tuple[float, Owners]] = []
        self._frames, self._weight, self._greatest_weight = 0, 0.0, 0.0

    def advance(self, load: Load) -> Moment:
        """Simulate the next frame."""
        moment, index, step = self._fleet.advance(load), self._frames, self._case.timing.step
        capacities = self._fleet.capacities
        weight, avatars = load.weights.sum(), load.heads.sum()
        self._frames, self._weight = index + 1, self._weight + weight
        if moment.plan_seconds is not None:
            self._plan_seconds.append(moment.plan_seconds)
            if self._keep_plans:
                self._plan_log.append((index * step, moment.owners))
        if index:
            self._servers[(index - 1) // self._span] += self._fleet.paid
        if index and weight > 0:
            figures = 1, moment.peak, moment.cross, moment.handoffs, avatars * step / 60
            self._sums[(index - 1) // self._span] += figures
            self._unavoidable.add(moment.peak, avatars, load.weights.max() / weight, capacities)
        if index >= self._case.frame_count // 2 and weight >= self._greatest_weight:
            self._greatest_weight = weight
            self._heaviest = HeaviestFrame(index * step, load.weights, moment.owners)
        return moment

    def result(self) -> Result:
        case, scorer = self._case, self.simulation.scorer
        frames, peaks, crosses, handoffs, minutes = self._sums.T
        ends = np.minimum((np.arange(len(frames)) + 1) * self._span, case.frame_count - 1)
        with np.errstate(invalid="ignore"):
            series = Series(
                ends * case.timing.step,
                peaks / frames,
                crosses / frames,
                handoffs / minutes,
                self._servers / np.diff(ends, prepend=0),
            )
        figures = scorer.figures()
        return Result(
            figures,
            self._fleet.server_hours,
            scorer.forced_handoffs,
            scorer.walked_handoffs,
            float(self._weight / case.frame_count),
            len(self._plan_seconds),
            statistics.median(self._plan_seconds[1:] or self._plan_seconds) * 1000,
            series,
            self._heaviest,
            self._unavoidable.notes(figures),
            self._plan_log,
        )


class _UnavoidableWaste:
    """Adds up the imbalance of frames whose load no plan can share evenly."""

    def __init__(self) -> None:
        self._frames = self._quiet_frames = 0
        self._quiet = self._crowded = 0.0

    def add(
        self, peak: float, avatars: float, heaviest_cell_share: float, capacities: Sequence[float]
    ) -> None:
        self._frames += 1
        if avatars < len(capacities):
            self._quiet_frames += 1
            self._quiet += peak - 1
        else:
            least_peak = heaviest_cell_share * sum(capacities) / max(capacities)
            self._crowded += max(min(peak, least_peak) - 1, 0)

    def notes(self, figures: Figures) -> list[str]:
        total = figures.waste * self._frames
        if total <= 1e-9 or self._quiet + self._crowded <= total / 2:
            return []
        if self._quiet >= self._crowded:
            advice = (
                "Try fewer servers."
                if self._quiet_frames == self._frames
                else f"Weighted by load, peak is {figures.weighted_peak:.2f}, not "
                f"{figures.peak:.2f}. --from and --until leave a quiet span out."
            )
            return [
                f"{self._quiet / total:.0%} of the waste comes from {self._quiet_frames:,} of "
                f"{self._frames:,} frames with fewer avatars than servers, whom no plan can share "
                f"evenly. {advice}"
            ]
        return [
            f"{self._crowded / total:.0%} of the waste comes from single cells that outweigh the "
            "largest server's share of the load, which no plan can divide. Smaller cells may help."
        ]
