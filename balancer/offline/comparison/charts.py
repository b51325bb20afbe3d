"""Line and scatter charts as SVG. A strategy's dashes and marker tell it apart without colour."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import numpy as np

from zonemesh.arrays import FloatArray
from zonemesh.balancer.offline.comparison.results import Estimate

# Okabe and Ito's colours, which stay distinct to the colour-blind. The three lists' lengths have
# no common factor, so no two of many strategies look alike.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")
_MARKERS = (
    "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
    "M-4.5-4.5h9v9h-9z",
    "M0-6l6 10h-12z",
    "M0-6l6 6l-6 6l-6-6z",
    "M0 6l6-10h-12z",
)
_WIDTH, _HEIGHT = 520, 260
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 500, 12, 218


@dataclass(frozen=True)
class Style:
    number: int

    @property
    def stroke(self) -> str:
        dashes = _DASHES[self.number % len(_DASHES)]
        return f'stroke="{self.colour}" stroke-dasharray="{dashes}" stroke-width="2" fill="none"'

    @property
    def colour(self) -> str:
        return _COLOURS[self.number % len(_COLOURS)]

    def marker(self, x: float, y: float) -> str:
        shape = _MARKERS[self.number % len(_MARKERS)]
        return f'<path transform="translate({x:.1f} {y:.1f})" d="{shape}" fill="{self.colour}"/>'

    def swatch(self) -> str:
        line = f'<path d="M0 7h40" {self.stroke}/>'
        return f'<svg width="40" height="14" aria-hidden="true">{line}{self.marker(20, 7)}</svg>'


class _Axis:
    """From `low` to at least `high`, at round ticks."""

    def __init__(self, low: float, high: float, start: int, end: int) -> None:
        span = max(high - low, 0.01)
        power = 10 ** math.floor(math.log10(span / 6))
        step = next(power * n for n in (1, 2, 5, 10) if span / (power * n) <= 6)
        self.ticks = [low + step * n for n in range(math.ceil(span / step - 1e-9) + 1)]
        self._start, self._scale = start, (end - start) / (self.ticks[-1] - low)

    def place(self, value: float) -> float:
        inside = min(max(value, self.ticks[0]), self.ticks[-1])
        return self._start + (inside - self.ticks[0]) * self._scale


def lines(
    title: str,
    times: FloatArray,
    series: Mapping[str, FloatArray],
    styles: Mapping[str, Style],
    low: float,
) -> str:
    """Each strategy's values over time, broken where they are NaN."""
    high = max(np.nan_to_num(values, nan=low).max() for values in series.values())
    x, y = _Axis(0, times[-1], _LEFT, _RIGHT), _Axis(low, high, _BOTTOM, _TOP)
    marks = []
    for strategy, values in series.items():
        path, pen = "", "M"
        for time, value in zip(times, values, strict=True):
            if not math.isnan(value):
                path += f"{pen}{x.place(time):.1f} {y.place(value):.1f}h0"
            pen = "M" if math.isnan(value) else "L"
        marks.append(
            f'<path d="{path}" stroke-linecap="round" {styles[strategy].stroke}>'
            f"<title>{escape(strategy)}</title></path>"
        )
    return _chart(title, "seconds", x, y, marks)


def scatter(
    title: str,
    x_label: str,
    points: Mapping[str, tuple[Estimate, Estimate]],
    styles: Mapping[str, Style],
    low: float,
) -> str:
    """A marker for each strategy, with bars for its confidence intervals."""
    highs = [max(_ends(point[axis])[1] for point in points.values()) for axis in (0, 1)]
    x, y = _Axis(0, highs[0], _LEFT, _RIGHT), _Axis(low, highs[1], _BOTTOM, _TOP)
    marks = []
    for strategy, (across, up) in points.items():
        style, at_x, at_y = styles[strategy], x.place(across.mean), y.place(up.mean)
        (left, right), (bottom, top) = map(x.place, _ends(across)), map(y.place, _ends(up))
        bars = f"M{left:.1f} {at_y:.1f}H{right:.1f}M{at_x:.1f} {bottom:.1f}V{top:.1f}"
        marks.append(
            f"<g><title>{escape(strategy)}: {across.text(2)}, {up.text(3)}</title>"
            f'<path d="{bars}" stroke="{style.colour}"/>{style.marker(at_x, at_y)}</g>'
        )
    return _chart(title, x_label, x, y, marks)


def _ends(estimate: Estimate) -> tuple[float, float]:
    return estimate.mean - (estimate.margin or 0), estimate.mean + (estimate.margin or 0)


def _chart(title: str, x_label: str, x: _Axis, y: _Axis, marks: list[str]) -> str:
    frame = [
        f'<path class="grid" d="M{_LEFT} {y.place(tick):.1f}H{_RIGHT}"/>'
        f'<text x="{_LEFT - 8}" y="{y.place(tick) + 4:.1f}" text-anchor="end">{tick:g}</text>'
        for tick in y.ticks
    ]
    frame += [
        f'<text x="{x.place(tick):.1f}" y="{_BOTTOM + 18}">{tick:g}</text>' for tick in x.ticks
    ]
    frame.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 6}">{x_label}</text>')
    return (
        f'<figure><figcaption>{title}</figcaption><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{title}" text-anchor="middle">{"".join(frame + marks)}</svg></figure>'
    )
