"""What a comparison found: each run, and the means over seeds."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from scipy.special import stdtrit

from zonemesh.balancer.model.scores import Figures
from zonemesh.balancer.offline.autoscaling import Autoscale
from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.offline.comparison.runs import Failure, Result
from zonemesh.balancer.offline.simulator import Timing
from zonemesh.world.grid import Setup

MEASURES = (*(each.name for each in fields(Figures)), "server_hours", "plans", "plan_ms")
_TAKEN = {
    *MEASURES,
    "case",
    "strategy",
    "seed",
    "rank",
    "time",
    "handoffs",
    "cell",
    "x",
    "y",
    "server",
}
_DECIMALS = {
    "peak": 3,
    "weighted_peak": 3,
    "cross": 3,
    "forced": 2,
    "walked": 2,
    "fragments": 1,
    "overload": 2,
}


def fleet_text(setup: Setup, autoscale: Autoscale | None) -> str:
    limits = f" at first, then {autoscale.least} to {autoscale.most}" if autoscale else ""
    return f"{len(setup.capacities)} servers{limits}"


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds, and how sure it is."""

    mean: float
    margin: float | None
    """Half the width of the 95% confidence interval (Student's t). None with one value."""

    @staticmethod
    def of(values: Sequence[float]) -> "Estimate":
        count, mean = len(values), statistics.fmean(values)
        if count < 2:
            return Estimate(mean, None)
        error = statistics.stdev(values) / math.sqrt(count)
        return Estimate(mean, float(stdtrit(count - 1, 0.975)) * error)

    def text(self, digits: int) -> str:
        margin = "" if self.margin is None else f" ±{self.margin:.{digits}f}"
        return f"{self.mean:.{digits}f}{margin}"


@dataclass(frozen=True, eq=False)
class CaseInfo:
    """What a report says about a case."""

    setup: Setup
    timing: Timing
    seconds: float
    seeded: bool
    fitted_toml: str
    summary: tuple[str, ...]
    notes: tuple[str, ...]
    autoscale: Autoscale | None

    @staticmethod
    def of(case: Case, seeded: bool) -> "CaseInfo":
        seconds = (case.frame_count - 1) * case.timing.step
        summary = case.trace.summary if case.trace else ()
        return CaseInfo(
            case.setup,
            case.timing,
            seconds,
            seeded,
            case.fitted_toml,
            summary,
            case.notes,
            case.autoscale,
        )

    @property
    def text(self) -> str:
        world, timing = self.setup.world, self.timing
        return (
            f"{world.columns} × {world.rows} cells, {fleet_text(self.setup, self.autoscale)}, "
            f"{self.seconds:g} s, a chance to plan every {timing.frames_per_plan * timing.step:g} s"
            + ("" if self.seeded else "; a trace, so seeds vary only the strategies")
        )


@dataclass(frozen=True)
class Variant:
    """How a sweep made a case or a strategy: from the one labelled `base`, with these values."""

    base: str
    values: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Run:
    """One strategy on one case with one seed."""

    case: str
    strategy: str
    seed: int
    result: Result | Failure
    tolerance: float | None = None
    """The strategy's best tolerance, if that was sought."""

    @property
    def measures(self) -> dict[str, float]:
        """By the names in MEASURES; empty if the run failed."""
        return self.result.measures if isinstance(self.result, Result) else {}


@dataclass(frozen=True, eq=False)
class Summary:
    """One strategy on one case, over all seeds."""

    case: str
    strategy: str
    runs: list[Run]

    @property
    def results(self) -> list[Result]:
        return [run.result for run in self.runs if isinstance(run.result, Result)]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Empty if any run failed, as a mean of the survivors would flatter the strategy."""
        measures = [run.measures for run in self.runs]
        if not all(measures):
            return {}
        return {name: Estimate.of([each[name] for each in measures]) for name in MEASURES}

    def behind(self, best: "Summary") -> Estimate:
        """Its waste less another's, seed by seed, which cancels most of the crowds' variety."""
        pairs = zip(self.results, best.results, strict=True)
        return Estimate.of([own.figures.waste - other.figures.waste for own, other in pairs])

    @property
    def waste(self) -> float:
        """The mean; infinite if any run failed."""
        return self.estimates["waste"].mean if self.estimates else math.inf


@dataclass(frozen=True, eq=False)
class Comparison:
    """Every strategy's runs on every case."""

    runs: list[Run]
    cases: dict[str, CaseInfo]
    """Each case as it was with the first seed."""
    handoff_cost: float
    swept: dict[str, list[Any]] = field(default_factory=dict)
    """The values of each swept setting."""
    case_variants: dict[str, Variant] = field(default_factory=dict)
    strategy_variants: dict[str, Variant] = field(default_factory=dict)

    @cached_property
    def summaries(self) -> dict[str, dict[str, Summary]]:
        """By case, then by strategy, both in the order given."""
        table: dict[str, dict[str, Summary]] = {}
        for run in self.runs:
            row = table.setdefault(run.case, {})
            row.setdefault(run.strategy, Summary(run.case, run.strategy, [])).runs.append(run)
        return table

    @property
    def columns(self) -> list[str]:
        """Those of a table for people."""
        chosen = ["tolerance"] if self.runs[0].tolerance is not None else []
        scaled = ["server_hours"] if any(each.autoscale for each in self.cases.values()) else []
        return ["waste", "behind", *chosen, *_DECIMALS, *scaled, "plan_ms"]

    @property
    def strategies(self) -> list[str]:
        return list(dict.fromkeys(run.strategy for run in self.runs))

    @property
    def legend(self) -> str:
        count = len(self.seeds)
        seeds = f"Means of {count} seeds ± the 95% confidence interval" if count > 1 else "One seed"
        waste = f"(peak − 1) + cross + {self.handoff_cost:g} × (forced + walked)"
        return (
            f"{seeds}.\nWaste is {waste}; lower is better.\n"
            "Behind is the waste above the best strategy's, paired by seed."
        )

    @property
    def seeds(self) -> list[int]:
        return sorted({run.seed for run in self.runs})

    @property
    def failures(self) -> list[str]:
        return [
            f"{run.strategy} failed on {run.case} with seed {run.seed}, {run.result.reason}"
            for run in self.runs
            if isinstance(run.result, Failure)
        ]

    def swept_values(self, case: str, strategy: str) -> dict[str, Any]:
        """The value of each swept setting that applies to this case and strategy."""
        if not self.swept:
            return {}
        return self.case_variants[case].values | self.strategy_variants[strategy].values

    def labels(self, run: Run) -> dict[str, Any]:
        """What tells a run from the others: case, strategy, seed, and any settings that vary."""
        labels: dict[str, Any] = {"case": run.case, "strategy": run.strategy, "seed": run.seed}
        values = self.swept_values(run.case, run.strategy)
        for name in self.swept:
            value = values.get(name)
            is_plain = value is None or isinstance(value, int | float)
            # A strategy's setting may share its name with a figure or a label.
            labels[f"swept_{name}" if name in _TAKEN else name] = value if is_plain else str(value)
        return labels if run.tolerance is None else labels | {"tolerance": run.tolerance}

    def waste_notes(self, case: str) -> list[str]:
        """Says so if most of even the best strategy's waste is of a kind that no plan avoids."""
        results = self.ranked(case)[0].results
        return results[0].notes if results else []

    def ranked(self, case: str) -> list[Summary]:
        """The strategies on a case, least waste first."""
        return sorted(self.summaries[case].values(), key=lambda summary: summary.waste)

    def rows(self, case: str) -> dict[str, list[str]]:
        """Each strategy's `columns` as text, least waste first."""
        ranked, rows = self.ranked(case), {}
        for summary in ranked:
            if not (estimates := summary.estimates):
                rows[summary.strategy] = ["failed", *[""] * (len(self.columns) - 1)]
                continue
            rows[summary.strategy] = [
                estimates["waste"].text(3),
                "" if summary is ranked[0] else summary.behind(ranked[0]).text(3),
                *([f"{summary.runs[0].tolerance:g}"] if "tolerance" in self.columns else []),
                *(estimates[name].text(decimals) for name, decimals in _DECIMALS.items()),
                *([estimates["server_hours"].text(2)] if "server_hours" in self.columns else []),
                f"{estimates['plan_ms'].mean:.1f}",
            ]
        return rows

    def overall(self) -> dict[str, float]:
        """Each strategy's geometric mean of waste over the cases, least first."""
        rows = list(self.summaries.values())
        means = {
            strategy: math.prod(max(row[strategy].waste, 0) ** (1 / len(rows)) for row in rows)
            for strategy in rows[0]
            if all(row[strategy].estimates for row in rows)
        }
        return dict(sorted(means.items(), key=lambda item: item[1]))
