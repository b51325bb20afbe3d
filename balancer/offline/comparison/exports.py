"""A comparison as text for a terminal, as JSON, and as CSV."""

import csv
import io
import json
import math
import re
from dataclasses import asdict

from zonemesh.balancer.offline.comparison.findings import finding, meaning
from zonemesh.balancer.offline.comparison.results import MEASURES, Comparison, Run
from zonemesh.balancer.offline.comparison.runs import Failure, Result
from zonemesh.balancer.offline.comparison.tables import table

VERSION = 1
"""Of the JSON's layout."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(comparison: Comparison) -> str:
    parts, header = [], [name.replace("_", " ") for name in comparison.columns]
    for case, info in comparison.cases.items():
        rows = [[strategy, *cells] for strategy, cells in comparison.rows(case).items()]
        parts += [f"{case}: {info.text}", table(["strategy", *header], rows)]
    if len(comparison.cases) > 1 and (overall := comparison.overall()):
        rows = [[strategy, f"{waste:.3f}"] for strategy, waste in overall.items()]
        parts += ["All cases: the geometric mean", table(["strategy", "waste"], rows)]
    return "\n\n".join([*parts, finding(comparison), comparison.legend])


def as_json(comparison: Comparison) -> str:
    summaries = [
        {
            "case": summary.case,
            "strategy": summary.strategy,
            "failed": not summary.estimates,
            **{name: asdict(estimate) for name, estimate in summary.estimates.items()},
        }
        for row in comparison.summaries.values()
        for summary in row.values()
    ]
    document = {
        "version": VERSION,
        "seeds": comparison.seeds,
        "handoff_cost": comparison.handoff_cost,
        "cases": {case: info.text for case, info in comparison.cases.items()},
        "overall": comparison.overall(),
        "summaries": summaries,
        "runs": [
            record | {"over_time": _series(run)}
            for run, record in zip(comparison.runs, run_records(comparison), strict=True)
        ],
    }
    return json.dumps(document, allow_nan=False)


def as_csv(comparison: Comparison) -> str:
    """A row for each run."""
    text, records = io.StringIO(), run_records(comparison)
    writer = csv.DictWriter(text, [*comparison.labels(comparison.runs[0]), *MEASURES, "error"])
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in each.items()} for each in records)
    return text.getvalue()


def run_records(comparison: Comparison) -> list[dict[str, object]]:
    """Each run's labels, figures and error."""
    return [
        comparison.labels(run)
        | run.measures
        | {"error": run.result.reason if isinstance(run.result, Failure) else None}
        for run in comparison.runs
    ]


def figure_table(result: Result, handoff_cost: float) -> str:
    """One run's figures, each with its meaning."""
    return "\n".join(
        f"{name:<15} {value:>9.4f}  {meaning(name, handoff_cost)}"
        for name, value in result.named_figures.items()
    )


def _series(run: Run) -> dict[str, list[float | None]] | None:
    if isinstance(run.result, Failure):
        return None
    return {
        name: [None if math.isnan(value) else round(value, 4) for value in values.tolist()]
        for name, values in asdict(run.result.series).items()
    }


def inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula, with a quote in front."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula and not re.fullmatch(r"[-+][\d.]+", str(value)) else value
