"""Results for Python programs and notebooks, as pandas or Polars data frames."""

import importlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from zonemesh.balancer.offline.comparison.exports import as_text, figure_table, run_records
from zonemesh.balancer.offline.comparison.findings import finding
from zonemesh.balancer.offline.comparison.folder import write_files
from zonemesh.balancer.offline.comparison.results import Comparison, Run
from zonemesh.balancer.offline.comparison.runs import Result
from zonemesh.world.grid import Setup, World

DataFrame = Any
"""Of Polars if a trace was given as one, and otherwise of pandas."""


def library_for(sources: Iterable[object]) -> str:
    """The module whose data frames the results should be."""
    is_polars = any(type(source).__module__.startswith("polars") for source in sources)
    return "polars" if is_polars else "pandas"


@dataclass(frozen=True, eq=False, repr=False)
class SimulationResult:
    """What `zonemesh.simulate` returns. Times are seconds from the first frame."""

    result: Result
    setup: Setup
    """The world and fleet, which may have been fitted to the trace."""
    handoff_cost: float
    library: str

    @cached_property
    def figures(self) -> DataFrame:
        """One row, with a column for each figure."""
        return _from_records(self.library, [self.result.measures])

    @cached_property
    def series(self) -> DataFrame:
        """A row for each frame after the first: time, peak, cross, handoffs and fleet_size."""
        return _from_parts(self.library, [({}, asdict(self.result.series))])

    @cached_property
    def plans(self) -> DataFrame:
        """A row for each open cell in each plan made: time, cell, its centre x and y, server."""
        return _from_parts(self.library, [({}, _plan_columns(self.result, self.setup.world))])

    def __repr__(self) -> str:
        return figure_table(self.result, self.handoff_cost)


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Comparison):
    """What `zonemesh.compare` returns. Each data frame has a column for each swept setting."""

    library: str = "pandas"

    @property
    def finding(self) -> str:
        """Which strategy wastes least, in a sentence."""
        return finding(self)

    @cached_property
    def ranking(self) -> DataFrame:
        """A row for each case and strategy, least waste first: the means over the seeds."""
        records = []
        for case in self.cases:
            for rank, summary in enumerate(self.ranked(case), 1):
                labels = self.labels(summary.runs[0])
                del labels["seed"]
                means = {name: each.mean for name, each in summary.estimates.items()}
                margin = summary.estimates["waste"].margin if means else None
                records.append(labels | {"rank": rank, **means, "waste_margin": margin})
        return _from_records(self.library, records)

    @cached_property
    def figures(self) -> DataFrame:
        """A row for each run: case, strategy, seed, the figures and any error."""
        return _from_records(self.library, run_records(self))

    @cached_property
    def series(self) -> DataFrame:
        """Each run's peak, cross, handoffs and fleet_size over time, in at most 60 spans."""
        parts = [(self.labels(run), asdict(result.series)) for run, result in self._finished()]
        return _from_parts(self.library, parts)

    @cached_property
    def plans(self) -> DataFrame:
        """A row for each open cell in each plan of each run: time, cell, x, y and server."""
        parts = [
            (self.labels(run), _plan_columns(result, self.cases[run.case].setup.world))
            for run, result in self._finished()
        ]
        return _from_parts(self.library, parts)

    def save(self, folder: str | Path) -> None:
        """Write report.html, results.json, runs.csv and the charts to a folder."""
        write_files(self, Path(folder))

    def __repr__(self) -> str:
        return "\n".join([as_text(self), *self.failures])

    def _finished(self) -> list[tuple[Run, Result]]:
        return [(run, run.result) for run in self.runs if isinstance(run.result, Result)]


def _plan_columns(result: Result, world: World) -> dict[str, np.ndarray]:
    times, plans = zip(*result.plan_log, strict=True)
    cells = np.flatnonzero(world.open)
    x, y = np.tile(world.centres[cells].T, len(times))
    return {
        "time": np.repeat(times, len(cells)),
        "cell": np.tile(cells, len(times)),
        "x": x,
        "y": y,
        "server": np.array(plans)[:, cells].ravel(),
    }


def _from_records(library: str, records: list[dict[str, Any]]) -> DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name) for record in records] for name in names}
    lenient = {"strict": False} if library == "polars" else {}
    return importlib.import_module(library).DataFrame(columns, **lenient)


def _from_parts(
    library: str, parts: Sequence[tuple[dict[str, Any], Mapping[str, np.ndarray]]]
) -> DataFrame:
    """Stack parts, each of some columns and the labels that all its rows share."""
    if not parts:
        return _from_records(library, [])
    labels = _from_records(library, [shared for shared, _ in parts])
    columns = {name: np.concatenate([each[name] for _, each in parts]) for name in parts[0][1]}
    values = importlib.import_module(library).DataFrame(columns)
    if not len(labels.columns):
        return values
    rows = np.repeat(np.arange(len(parts)), [len(each["time"]) for _, each in parts])
    if library == "polars":
        return labels[rows].hstack(values)
    return labels.take(rows).reset_index(drop=True).join(values)
