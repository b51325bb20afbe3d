"""A comparison as text for a terminal, as JSON, and as CSV."""

import csv
import io
import json
import math
from dataclasses import asdict

from zonemesh.balancer.offline.comparison.results import COLUMNS, MEASURES, Comparison, Run
from zonemesh.balancer.offline.comparison.runs import Failure
from zonemesh.balancer.offline.comparison.tables import table

VERSION = 1
"""Of the JSON's layout."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(comparison: Comparison) -> str:
    parts = []
    for case, info in comparison.cases.items():
        rows = [[strategy, *cells] for strategy, cells in comparison.rows(case).items()]
        parts += [f"{case}: {info.text}", table(["strategy", *COLUMNS], rows)]
    if len(comparison.cases) > 1 and (overall := comparison.overall()):
        rows = [[strategy, f"{waste:.3f}"] for strategy, waste in overall.items()]
        parts += ["All cases: the geometric mean", table(["strategy", "waste"], rows)]
    return "\n\n".join([*parts, comparison.legend])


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
        "runs": [{**_record(run), "over_time": _series(run)} for run in comparison.runs],
    }
    return json.dumps(document, allow_nan=False)


def as_csv(comparison: Comparison) -> str:
    """A row for each run."""
    text = io.StringIO()
    writer = csv.DictWriter(text, ["case", "strategy", "seed", *MEASURES, "error"])
    writer.writeheader()
    for run in comparison.runs:
        writer.writerow({key: _inert(value) for key, value in _record(run).items()})
    return text.getvalue()


def _record(run: Run) -> dict[str, object]:
    error = run.result.reason if isinstance(run.result, Failure) else None
    names = {"case": run.case, "strategy": run.strategy, "seed": run.seed}
    return {**names, **run.measures, "error": error}


def _series(run: Run) -> dict[str, list[float | None]] | None:
    if isinstance(run.result, Failure):
        return None
    return {
        name: [None if math.isnan(value) else round(value, 4) for value in values.tolist()]
        for name, values in asdict(run.result.series).items()
    }


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula, with a quote in front."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
