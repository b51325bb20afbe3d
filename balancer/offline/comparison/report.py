"""A comparison as one HTML page that runs no script and loads nothing."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.offline.comparison import charts
from zonemesh.balancer.offline.comparison.charts import Style
from zonemesh.balancer.offline.comparison.region_map import region_map
from zonemesh.balancer.offline.comparison.results import COLUMNS, Comparison, Estimate, Summary

_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff;
       max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
h2 { margin: 2.5rem 0 0; padding-top: 1rem; border-top: 1px solid #d0d7de }
h2, th, figcaption { overflow-wrap: anywhere }
p { color: #49515a; margin: .4rem 0 1rem }
.failure { color: #b00020 }
.scroll { overflow-x: auto }
table { font-size: 14px; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .5rem; text-align: right; white-space: nowrap;
         border-bottom: 1px solid #e6e9ed }
th:first-child { text-align: left; padding-left: 0 }
th svg { vertical-align: middle; margin-right: .5rem }
.charts, .maps { display: grid; gap: 1rem 1.5rem; margin: 1.5rem 0 }
.charts { grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }
.maps { grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)) }
figure { margin: 0; break-inside: avoid }
figcaption { font-weight: 600; margin-bottom: .3rem }
text { font-size: 12px; fill: #49515a }
.grid { stroke: #e6e9ed }
.map { background: #555c64; outline: 1px solid #1b1f24 }
.map > path { shape-rendering: crispEdges }
.map text { text-anchor: middle; font-weight: 700; fill: #000; stroke: #fff; stroke-width: 3;
            paint-order: stroke; stroke-linejoin: round }
.walls { fill: #555c64 }
.load { fill: #1b1f24; opacity: .45 }
.borders { stroke: #1b1f24; fill: none; stroke-linecap: square }
.load, .fragments { pointer-events: none }
"""
_OVER_TIME = (
    ("peak", "Peak: the busiest server's utilisation ÷ the fleet's", 1.0),
    ("cross", "Cross: the share of pairs in view on different servers", 0.0),
    ("handoffs", "Handoffs per avatar-minute, forced and walked", 0.0),
)


def as_html(comparison: Comparison) -> str:
    styles = {strategy: Style(number) for number, strategy in enumerate(comparison.strategies)}
    body = ["<h1>Strategies compared</h1>", f"<p>{comparison.legend}</p>"]
    body += [f'<p class="failure">{escape(failure)}</p>' for failure in comparison.failures]
    if len(comparison.cases) > 1:
        body.append(_overview(comparison, styles))
    body += [_section(comparison, case, styles) for case in comparison.cases]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>Zonemesh: strategies compared</title><style>{_CSS}</style>"
        f"<main>{''.join(body)}</main></html>\n"
    )


def _overview(comparison: Comparison, styles: Mapping[str, Style]) -> str:
    overall, tables = comparison.overall(), [comparison.rows(case) for case in comparison.cases]
    rows = {
        strategy: [
            f"{overall[strategy]:.3f}" if strategy in overall else "failed",
            *(table[strategy][0] for table in tables),
        ]
        for strategy in dict.fromkeys([*overall, *styles])
    }
    return "<h2>Waste</h2>" + _table(["geometric mean", *comparison.cases], rows, styles)


def _section(comparison: Comparison, case: str, styles: Mapping[str, Style]) -> str:
    ranked, info = comparison.ranked(case), comparison.cases[case]
    parts = [f"<h2>{escape(case)}</h2><p>{info.text}.</p>"]
    parts += [f"<p>{escape(note)}</p>" for note in info.notes]
    parts.append(_table(COLUMNS, comparison.rows(case), styles))
    if finished := [summary for summary in ranked if summary.estimates]:
        maps = (
            f"<figure><figcaption>{escape(summary.strategy)}</figcaption>"
            f"{region_map(info.setup.world, summary.results[0].heaviest)}</figure>"
            for summary in finished
        )
        parts += [
            f'<div class="charts">{_charts(finished, styles)}</div>',
            f"<h3>Regions at {finished[0].results[0].heaviest.time:g} s, seed "
            f"{comparison.seeds[0]}</h3><p>Numbers are servers, dots are load, and hatched cells "
            "are fragments.</p>",
            f'<div class="maps">{"".join(maps)}</div>',
        ]
    return f"<section>{''.join(parts)}</section>"


def _charts(summaries: Sequence[Summary], styles: Mapping[str, Style]) -> str:
    trade = {
        summary.strategy: (
            Estimate.of([each.figures.forced + each.figures.walked for each in summary.results]),
            summary.estimates["peak"],
        )
        for summary in summaries
    }
    title = "Peak against handoffs: lower left is better"
    drawn = [charts.scatter(title, "handoffs per avatar-minute", trade, styles, 1.0)]
    times = summaries[0].results[0].series.time
    for figure, title, low in _OVER_TIME:
        series = {summary.strategy: _mean_series(summary, figure) for summary in summaries}
        drawn.append(charts.lines(title, times, series, styles, low))
    return "".join(drawn)


def _mean_series(summary: Summary, figure: str) -> FloatArray:
    by_seed = np.ma.masked_invalid([getattr(each.series, figure) for each in summary.results])
    return by_seed.mean(axis=0).filled(np.nan)


def _table(
    header: Iterable[str], rows: Mapping[str, Sequence[str]], styles: Mapping[str, Style]
) -> str:
    head = "".join(f'<th scope="col">{escape(name)}</th>' for name in ["strategy", *header])
    body = "".join(
        f'<tr><th scope="row">{styles[strategy].swatch()}{escape(strategy)}</th>'
        f"{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for strategy, cells in rows.items()
    )
    return f'<div class="scroll"><table><thead><tr>{head}</tr></thead>{body}</table></div>'
