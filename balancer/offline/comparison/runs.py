"""Several planners over one case in step, so that each load is computed once and never stored."""

import itertools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from zonemesh.arrays import FloatArray, Owners
from zonemesh.balancer.model.load import Load
from zonemesh.balancer.model.scores import HANDOFF_COST, Figures, cross, peak
from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.offline.comparison.workers import Progress
from zonemesh.balancer.offline.simulator import Planner, Simulation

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


@dataclass(frozen=True, eq=False)
class HeaviestFrame:
    """The plan at the heaviest frame of a run's second half."""

    time: float
    weights: FloatArray
    owners: Owners


@dataclass(frozen=True, eq=False)
class Result:
    figures: Figures
    forced_handoffs: float
    walked_handoffs: float
    mean_weight: float
    plans: int
    plan_ms: float
    """The median processor time of a plan, leaving out the first unless it is the only one."""
    series: Series
    heaviest: HeaviestFrame


@dataclass(frozen=True)
class Failure:
    reason: str


def play(
    case: Case,
    planners: Sequence[Planner],
    progress: Progress,
    handoff_cost: float = HANDOFF_COST,
) -> list[Result | Failure]:
    """What each planner comes to. One that raises has failed, and the others go on."""
    recorders = [_Recorder(case, planner, handoff_cost) for planner in planners]
    for index, load in enumerate(case.loads()):
        for recorder in recorders:
            recorder.take(index, load)
        progress((index + 1) / case.frame_count)
    return [recorder.failure or recorder.result() for recorder in recorders]


class _Recorder:
    """One simulation that is handed its loads one by one, and notes what a report shows."""

    _load: Load
    _owners: Owners
    _heaviest_frame: HeaviestFrame

    def __init__(self, case: Case, planner: Planner, handoff_cost: float) -> None:
        self._case, self._capacities = case, np.array(case.setup.capacities)
        self._simulation = Simulation(case.setup, planner, case.timing, handoff_cost)
        self._moments = self._simulation.moments(self._handed())
        # Whole planning intervals, or forced handoffs would beat against the spans.
        interval = case.timing.frames_per_plan
        self._span = interval * max(1, -(-(case.frame_count - 1) // (interval * _MOST_POINTS)))
        self._sums = np.zeros((max(0, -(-(case.frame_count - 1) // self._span)), 5))
        self._plan_seconds: list[float] = []
        self._handoffs = self._weight = self._heaviest = 0.0
        self.failure: Failure | None = None

    def _handed(self) -> Iterator[Load]:
        return (self._load for _ in itertools.count())

    def take(self, index: int, load: Load) -> None:
        if self.failure:
            return
        self._load, seconds = load, index * self._case.timing.step
        try:
            moment = next(self._moments)
        except Exception as error:
            self.failure = Failure(f"at {seconds:g} s: {type(error).__name__}: {error}")
            return
        if moment.plan_seconds is not None:
            self._plan_seconds.append(moment.plan_seconds)
        weight = load.weights.sum()
        self._weight += weight
        if index and weight > 0:
            self._note(index, load)
        self._owners = moment.owners
        if index >= self._case.frame_count // 2 and weight >= self._heaviest:
            self._heaviest = weight
            self._heaviest_frame = HeaviestFrame(seconds, load.weights, moment.owners)

    def _note(self, index: int, load: Load) -> None:
        scorer = self._simulation.scorer
        handoffs = scorer.forced_handoffs + scorer.walked_handoffs
        self._sums[(index - 1) // self._span] += (
            1,
            peak(load.weights, self._owners, self._capacities),
            cross(load, self._owners),
            handoffs - self._handoffs,
            load.heads.sum() * self._case.timing.step / 60,
        )
        self._handoffs = handoffs

    def result(self) -> Result:
        case, scorer = self._case, self._simulation.scorer
        frames, peaks, crosses, handoffs, minutes = self._sums.T
        ends = np.minimum((np.arange(len(frames)) + 1) * self._span, case.frame_count - 1)
        with np.errstate(invalid="ignore"):
            series = Series(
                ends * case.timing.step, peaks / frames, crosses / frames, handoffs / minutes
            )
        return Result(
            scorer.figures(),
            scorer.forced_handoffs,
            scorer.walked_handoffs,
            float(self._weight / case.frame_count),
            len(self._plan_seconds),
            statistics.median(self._plan_seconds[1:] or self._plan_seconds) * 1000,
            series,
            self._heaviest_frame,
        )
