"""Bezerra and Geyer's experiment (2009): four ways to divide, on a fleet that is overloaded."""

import itertools
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial

from zonemesh.arrays import NOBODY, Owners
from zonemesh.balancer.model.snapshot import Snapshot
from zonemesh.balancer.offline.cases import Case, scenario_case
from zonemesh.balancer.offline.comparison.runs import Failure, Result, play
from zonemesh.balancer.offline.comparison.tables import table
from zonemesh.balancer.offline.comparison.workers import Progress, run_all
from zonemesh.balancer.offline.papers.bezerra_setting import AVATARS, SETUP
from zonemesh.balancer.offline.simulator import Planner, planner_for
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.published.bfbct import Bfbct
from zonemesh.balancer.strategies.published.cell_graph import CellGraph
from zonemesh.balancer.strategies.published.progrega import Progrega, ProgregaKf, ProgregaKh
from zonemesh.balancer.strategies.published.three_phases import ThreePhases
from zonemesh.errors import InputError

SECONDS = 1200.0
_CHECK_EVERY = 1.1
_TOLERANCE = 1.2


@dataclass(frozen=True)
class Row:
    """One method's figures, ours or the paper's."""

    overhead: float
    walked: float
    forced: float


METHODS = {
    "ProGReGA": Progrega(),
    "ProGReGA-KH": ProgregaKh(),
    "ProGReGA-KF": ProgregaKf(),
    "BFBCT": Bfbct(),
}
PUBLISHED = {
    "ProGReGA": Row(0.13, 77_123, 106_417),
    "ProGReGA-KH": Row(0.28, 94_286, 50_835),
    "ProGReGA-KF": Row(0.22, 108_973, 33_980),
    "BFBCT": Row(0.34, 146_515, 57_840),
}
"""Overheads are from the paper's text, handoffs from the authors' logs."""
LOGGED_WEIGHTS = {0.0: 413_862, 0.7: 915_622, 0.9: 1_459_800}
"""The mean world weight by the chance of a hot spot."""
_SCENARIOS = {0.0: "bezerra-even", 0.7: "bezerra", 0.9: "bezerra-packed"}
_COMPARED_AT = 0.7


@dataclass(frozen=True)
class Findings:
    """Means over the seeds."""

    seeds: list[int]
    seconds: float
    weights: dict[float, float]
    rows: dict[str, Row]
    peaks: dict[str, float]

    def as_dict(self) -> dict[str, object]:
        theirs = {name: asdict(row) for name, row in PUBLISHED.items()}
        return {**asdict(self), "published": {"weights": LOGGED_WEIGHTS, "rows": theirs}}

    def text(self) -> str:
        weights = [
            [
                f"{p:g}",
                f"{self.weights[p]:,.0f}",
                f"{logged:,}",
                f"{self.weights[p] / logged - 1:+.1%}",
            ]
            for p, logged in LOGGED_WEIGHTS.items()
        ]
        header = ["Method", "Overhead", "theirs", "Walked", "theirs", "Forced", "theirs", "Peak"]
        rows = [
            [name, *_side_by_side(row, PUBLISHED.get(name)), f"{self.peaks[name]:.2f}"]
            for name, row in self.rows.items()
        ]
        short = "" if self.seconds == SECONDS else f" Theirs are for {SECONDS:g} s."
        return "\n\n".join(
            [
                f"Bezerra and Geyer, 2009: {self.seconds:g} s, seeds: {len(self.seeds)}.{short}",
                table(["Hot spot chance", "Mean world weight", "theirs", "Difference"], weights),
                table(header, rows),
                "\n".join(order_of(field.name, self.rows) for field in fields(Row)),
            ]
        )


def reproduce(
    seeds: Sequence[int],
    further: Mapping[str, Strategy],
    seconds: float = SECONDS,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Findings:
    """The paper's four methods under its trigger, and `further` strategies under their own."""
    others = list(itertools.product([p for p in _SCENARIOS if p != _COMPARED_AT], seeds))
    tasks = [partial(_compare_methods, further, seconds, seed) for seed in seeds]
    tasks += [partial(_measure_weight, chance, seconds, seed) for chance, seed in others]
    done = run_all(tasks, jobs, progress)
    chances = [_COMPARED_AT] * len(seeds) + [chance for chance, _ in others]
    weights = {
        chance: statistics.fmean(w for p, (w, _) in zip(chances, done, strict=True) if p == chance)
        for chance in _SCENARIOS
    }
    rows, peaks = {}, {}
    for name in [*METHODS, *further]:
        results = [by_name[name] for _, by_name in done[: len(seeds)]]
        rows[name] = Row(
            statistics.fmean(result.figures.cross for result in results),
            statistics.fmean(result.walked_handoffs for result in results),
            statistics.fmean(result.forced_handoffs for result in results),
        )
        peaks[name] = statistics.fmean(result.figures.peak for result in results)
    return Findings(list(seeds), seconds, weights, rows, peaks)


def as_published(method: ThreePhases, snapshot: Snapshot) -> Owners | None:
    """A method behind the paper's trigger, which fires only on a server above its capacity."""
    if (snapshot.owners == NOBODY).all():
        return method.propose(snapshot, 0)
    goal = max(1.0, snapshot.latest.weights.sum() / snapshot.capacities.sum())
    if snapshot.utilisations.max() <= _TOLERANCE * goal:
        return None
    graph = CellGraph.of(snapshot.world, snapshot.latest)
    return method.rebalanced(graph, snapshot.capacities, snapshot.owners, _TOLERANCE * goal, goal)


def order_of(figure: str, rows: Mapping[str, Row]) -> str:
    """A sentence on whether a figure ranks the four methods as the paper does."""
    ours, theirs = (
        " < ".join(sorted(PUBLISHED, key=lambda name: getattr(some[name], figure)))
        for some in (rows, PUBLISHED)
    )
    verdict = "as theirs" if ours == theirs else f"which differs from theirs: {theirs}"
    return f"- {figure.capitalize()}: {ours}, {verdict}."


def _side_by_side(ours: Row, theirs: Row | None) -> list[str]:
    return [
        format(getattr(row, figure), style) if row else ""
        for figure, style in (("overhead", ".0%"), ("walked", ",.0f"), ("forced", ",.0f"))
        for row in (ours, theirs)
    ]


def _case(chance: float, seconds: float, seed: int) -> Case:
    return scenario_case(
        _SCENARIOS[chance],
        seed=seed,
        setup=SETUP,
        avatars=AVATARS,
        seconds=seconds,
        step=_CHECK_EVERY,
        every=_CHECK_EVERY,
    )


def _measure_weight(
    chance: float, seconds: float, seed: int, progress: Progress
) -> tuple[float, dict[str, Result]]:
    case, total = _case(chance, seconds, seed), 0.0
    for index, load in enumerate(case.loads()):
        total += load.weights.sum()
        progress((index + 1) / case.frame_count)
    return float(total / case.frame_count), {}


def _compare_methods(
    further: Mapping[str, Strategy], seconds: float, seed: int, progress: Progress
) -> tuple[float, dict[str, Result]]:
    planners: dict[str, Planner] = {
        **{name: partial(as_published, method) for name, method in METHODS.items()},
        **{name: planner_for(strategy, seed) for name, strategy in further.items()},
    }
    played = play(_case(_COMPARED_AT, seconds, seed), list(planners.values()), progress)
    results = {}
    for name, result in zip(planners, played, strict=True):
        if isinstance(result, Failure):
            raise InputError(f"{name} failed with seed {seed}, {result.reason}")
        results[name] = result
    return results["ProGReGA"].mean_weight, results
