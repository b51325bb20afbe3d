"""The report's charts, drawn by Matplotlib. They stay readable with many strategies."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from zonemesh.arrays import FloatArray
from zonemesh.balancer.offline.comparison.results import Estimate, Summary
from zonemesh.text import printable

P = ParamSpec("P")

WIDTH = 10.0
"""Of every chart, in inches."""
# Okabe and Ito's colours, which stay distinct to the colour-blind. Their number and the markers'
# have no common factor, so no two of many strategies look alike.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_MARKERS = "os^DvPX<>*"
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
}
_OVER_TIME = {"peak": "peak", "cross": "cross", "handoffs": "handoffs per avatar-minute"}


def as_svg(draw: Callable[P, Figure]) -> Callable[P, str]:
    """Make a function that draws a figure return SVG, in our style whatever the user's is."""

    @wraps(draw)
    def render(*arguments: P.args, **keywords: P.kwargs) -> str:
        style = _STYLE | {"svg.hashsalt": draw.__name__}
        with matplotlib.style.context(["default", style]), warnings.catch_warnings():
            # The SVG holds text, which the viewer's own fonts will draw.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            text = io.StringIO()
            unsaid = dict.fromkeys(("Date", "Creator", "Format", "Type"))
            draw(*arguments, **keywords).savefig(
                text, format="svg", bbox_inches="tight", metadata=unsaid
            )
        return text.getvalue()

    return render


def label(name: str, width: int = 28) -> str:
    """A user's name for a strategy, in at most three short lines."""
    text = printable(name) if len(name) <= width else re.sub("([:,])", r"\1 ", printable(name))
    return textwrap.fill(text, width, max_lines=3, placeholder="…")


@as_svg
def waste_bars(summaries: Sequence[Summary], handoff_cost: float) -> Figure:
    """A bar for each strategy, split into the three parts of waste."""
    figure = Figure((WIDTH, 0.9 + 0.38 * len(summaries)))
    figure.subplots_adjust(
        0.22, 0.5 / figure.get_figheight(), 0.97, 1 - 0.3 / figure.get_figheight()
    )
    axes, rows = figure.subplots(), np.arange(len(summaries))

    def means(name: str) -> FloatArray:
        return np.array([summary.estimates[name].mean for summary in summaries])

    parts = {
        "imbalance: peak − 1": (means("peak") - 1, "#0b5394"),
        "split pairs: cross": (means("cross"), "#e69f00"),
        f"handoffs × {handoff_cost:g}": (
            handoff_cost * (means("forced") + means("walked")),
            "#b8dff5",
        ),
    }
    ends = np.zeros(len(summaries))
    for name, (values, colour) in parts.items():
        axes.barh(rows, values, 0.7, ends, color=colour, label=name)
        ends = ends + values
    margins = np.array([summary.estimates["waste"].margin or 0 for summary in summaries])
    axes.errorbar(ends, rows, xerr=margins, fmt="none", ecolor="black", linewidth=1)
    for row, end, margin in zip(rows, ends, margins, strict=True):
        axes.annotate(
            f"{end:.3f}", (end + margin, row), (4, 0), textcoords="offset points", va="center"
        )
    axes.set_yticks(rows, [label(summary.strategy) for summary in summaries])
    axes.set(
        xlabel="waste", ylim=(len(rows) - 0.4, -0.6), xlim=(0, 1.1 * max(*(ends + margins), 0.01))
    )
    axes.grid(axis="x")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.1)
    return figure


@as_svg
def trade_off(summaries: Sequence[Summary], order: Sequence[str]) -> Figure:
    """Peak against handoffs. A strategy's place in `order` picks its marker."""
    figure, axes = _plot_with_legend()
    handles = []
    for summary in summaries:
        results = summary.results
        across = Estimate.of([each.figures.forced + each.figures.walked for each in results])
        up, style = summary.estimates["peak"], _style(order.index(summary.strategy))
        axes.errorbar(
            across.mean, up.mean, up.margin, across.margin, ecolor=style["color"], elinewidth=0.8
        )
        handles += axes.plot(across.mean, up.mean, linestyle="none", **style)
    peaks = [summary.estimates["peak"].mean for summary in summaries]
    axes.set(xlabel="handoffs per avatar-minute", ylabel="peak")
    axes.set_xlim(left=max(axes.get_xlim()[0], -0.02 * axes.get_xlim()[1]))
    if 0 < 5 * (min(peaks) - 1) < max(peaks) - 1:
        _spread_low_peaks(axes, min(peaks), max(peaks))
    _legend(axes, handles, [summary.strategy for summary in summaries])
    return figure


@as_svg
def over_time(summaries: Sequence[Summary]) -> Figure:
    """A row of small charts for each strategy, with the other strategies in grey behind it."""
    height = 0.8 + 0.85 * len(summaries)
    figure = Figure((WIDTH, height))
    figure.subplots_adjust(0.2, 0.5 / height, 0.99, 1 - 0.3 / height, 0.2, 0.25)
    is_scaled = any(np.ptp(each.results[0].series.fleet_size) for each in summaries)
    titles = _OVER_TIME | ({"fleet_size": "servers"} if is_scaled else {})
    grid = figure.subplots(len(summaries), len(titles), squeeze=False)
    times = summaries[0].results[0].series.time
    for column, (name, title) in zip(grid.T, titles.items(), strict=True):
        lines = np.array([_mean_series(summary, name) for summary in summaries])
        low = 1.0 if name == "peak" else 0.0
        highs = np.nan_to_num(lines, nan=low).max(axis=1) - low + 0.01
        others = np.column_stack([lines, np.full(len(lines), np.nan)]).ravel()
        for axes, line, high in zip(column, lines, highs, strict=True):
            axes.plot(np.tile([*times, np.nan], len(lines)), others, color="#d5d9de", linewidth=0.7)
            axes.plot(times, line, color="#0b5394", marker="." if len(times) < 15 else "")
            # One scale for all, except that an outlier would flatten the rest.
            top = max(high, highs[highs <= 2.5 * np.median(highs)].max())
            axes.set(xlim=(0, times[-1]), ylim=(low - 0.03 * top, low + 1.05 * top))
            axes.yaxis.set_major_locator(MaxNLocator(3))
            axes.xaxis.set_major_locator(MaxNLocator(4))
            axes.tick_params(labelsize=8, labelbottom=axes is column[-1])
        column[0].set_title(title)
        column[-1].set_xlabel("seconds")
    for axes, summary in zip(grid[:, 0], summaries, strict=True):
        axes.set_ylabel(label(summary.strategy, 20), rotation=0, ha="right", va="center")
    return figure


@as_svg
def sweep_lines(setting: str, values: Sequence[str], wastes: Mapping[str, FloatArray]) -> Figure:
    """Each strategy's waste at each value of a setting."""
    figure, axes = _plot_with_legend()
    handles = [axes.plot(line, **_style(number))[0] for number, line in enumerate(wastes.values())]
    axes.set_xticks(range(len(values)), [label(value, 14) for value in values])
    axes.set(xlabel=label(setting), ylabel="waste", ylim=(0, 1.06 * axes.get_ylim()[1]))
    _legend(axes, handles, list(wastes))
    return figure


def _plot_with_legend() -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, 4))
    figure.subplots_adjust(0.07, 0.13, 0.72, 0.97)
    axes = figure.subplots()
    axes.grid()
    return figure, axes


def _legend(axes: Axes, handles: list, names: Sequence[str]) -> None:
    axes.legend(handles, list(map(label, names)), loc="upper left", bbox_to_anchor=(1.01, 1))


def _style(number: int) -> dict:
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "markersize": 8,
        "markerfacecolor": "none",
        "markeredgewidth": 1.6,
    }


def _spread_low_peaks(axes: Axes, least: float, greatest: float) -> None:
    """Put peak − 1 on a logarithmic scale, so that one poor strategy does not squash the good."""
    low, high = 1 + 0.7 * (least - 1), 1 + 1.5 * (greatest - 1)
    axes.set_ylim(low, high)
    axes.set_yscale(
        "function", functions=(lambda y: np.log(np.maximum(y - 1, 1e-9)), lambda y: np.exp(y) + 1)
    )
    ticks = [1 + digit * 10.0**power for power in range(-3, 4) for digit in (1, 2, 5)]
    ticks = [tick for tick in ticks if low <= tick <= high]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_ylabel("peak (logarithmic above 1)")


def _mean_series(summary: Summary, name: str) -> FloatArray:
    by_seed = np.ma.masked_invalid([getattr(each.series, name) for each in summary.results])
    return by_seed.mean(axis=0).filled(np.nan)
