"""A comparison as one HTML page that runs no script and loads nothing, and its charts as SVG."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from importlib.resources import files

import jinja2
import numpy as np

from zonemesh.balancer.offline.comparison import charts
from zonemesh.balancer.offline.comparison.findings import case_finding, finding, meaning
from zonemesh.balancer.offline.comparison.region_map import region_maps
from zonemesh.balancer.offline.comparison.results import Comparison

_MOST_DRAWN = 12
"""Of more strategies than this, only the best are drawn in detail."""
_MOST_CASES_DRAWN = 24
"""Further cases of a large sweep get only their tables, as each takes seconds to draw."""


@dataclass(frozen=True)
class Chart:
    """One chart, with the name of its file."""

    file: str
    svg: str

    @property
    def inline(self) -> str:
        """The SVG for a page, where ids must differ from those of other charts."""
        prefix = self.file.removesuffix(".svg")

        def with_own_ids(tag: re.Match[str]) -> str:
            return re.sub(r'( id="|href="#|url\(#)', rf"\g<1>c{prefix}-", tag[0])

        return re.sub(r"<[^>]+>", with_own_ids, self.svg[self.svg.index("<svg") :])


def render_report(comparison: Comparison) -> tuple[str, list[Chart]]:
    """The page, and the charts in it."""
    by_case = {
        case: _case_charts(comparison, case, number) if number <= _MOST_CASES_DRAWN else {}
        for number, case in enumerate(comparison.cases, 1)
    }
    sweeps = {
        setting: Chart(_file_name(number, setting, "sweep"), _sweep_chart(comparison, setting))
        for number, setting in enumerate(comparison.swept, 1)
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        comparison=comparison,
        finding=finding(comparison),
        case_finding=partial(case_finding, comparison),
        meaning=partial(meaning, handoff_cost=comparison.handoff_cost),
        charts=by_case,
        sweeps=sweeps,
        most_drawn=_MOST_DRAWN,
    )
    return page, [
        *sweeps.values(),
        *(chart for each in by_case.values() for chart in each.values()),
    ]


def _case_charts(comparison: Comparison, case: str, number: int) -> dict[str, Chart]:
    finished = [summary for summary in comparison.ranked(case) if summary.estimates]
    if not finished:
        return {}
    best = finished[:_MOST_DRAWN]
    frames = {summary.strategy: summary.results[0].heaviest for summary in best}
    drawn = {
        "waste": charts.waste_bars(finished, comparison.handoff_cost),
        "trade-off": charts.trade_off(best, comparison.strategies),
        "over-time": charts.over_time(best),
        "regions": region_maps(comparison.cases[case].setup.world, frames),
    }
    return {kind: Chart(_file_name(number, case, kind), svg) for kind, svg in drawn.items()}


def _sweep_chart(comparison: Comparison, setting: str) -> str:
    """Waste at each value: the geometric mean over the cases and any other swept settings."""
    values = [str(value) for value in comparison.swept[setting]]
    wastes: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, row in comparison.summaries.items():
        for strategy, summary in row.items():
            if setting in (chosen := comparison.swept_values(case, strategy)):
                base = comparison.strategy_variants[strategy].base
                wastes[base][str(chosen[setting])].append(max(summary.waste, 1e-9))
    lines = {
        base: np.array([np.exp(np.log(found[value]).mean()) for value in values])
        for base, found in wastes.items()
    }
    return charts.sweep_lines(setting, values, lines)


def _file_name(number: int, subject: str, kind: str) -> str:
    return f"{number:02}-{re.sub(r'[^A-Za-z0-9]+', '-', subject).strip('-')[:60]}-{kind}.svg"
