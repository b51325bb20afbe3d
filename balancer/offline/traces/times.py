"""What a table's times mean: their unit, or how dates and clock times are spelt."""

import contextlib
import re
from datetime import UTC, datetime

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from zonemesh.balancer.offline.traces import headers
from zonemesh.balancer.offline.traces.columns import Columns
from zonemesh.balancer.offline.traces.headers import UNITS
from zonemesh.errors import InputError
from zonemesh.text import quoted

_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)?"
_PARTS = ("day", "hours", "minutes", "seconds", "half", "sign", "zone_hours", "zone_minutes")
_SPELT = (
    r"^\s*(?:(.*?)[\sT_,]+)??(\d+):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?"
    r"[\s\x{202f}]*(?:([AP])\.?M\.?)?\s*(?:Z|UTC|GMT)?(?:([-+])(\d\d):?(\d\d)?)?\s*$"
)
_FROM_PARTS = """coalesce(
    getvariable('midnights')[piece.day]
    + 3600 * CASE piece.half
        WHEN '' THEN try_cast(piece.hours AS DOUBLE)
        ELSE try_cast(piece.hours AS DOUBLE) % 12 + if(piece.half = 'P', 12, 0) END
    + 60 * try_cast(piece.minutes AS DOUBLE)
    + ('0' || replace(piece.seconds, ',', '.'))::DOUBLE
    - if(piece.sign = '-', -60, 60)
        * (60 * ('0' || piece.zone_hours)::INT + ('0' || piece.zone_minutes)::INT),
    getvariable('midnights')[nullif(upper(trim(time)), '')])"""
"""The seconds in a time that `_SPELT` took apart, or else in a day with no clock time."""
_DAY_FORMATS = [
    *("%Y %m %d", "%Y%m%d", "%Y %b %d"),
    *(
        f"{day_and_month} {year}"
        for day_and_month in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
        for year in ("%Y", "%y")
    ),
]
_MAX_DAYS = 1000
_ORDER_SAMPLE = 100_000
_SHEET_DAYS = (30_000, 70_000)
"""The years 1982 to 2091, as spreadsheets count days."""


def check_rate_given(name: str, columns: Columns) -> None:
    """Refuse a time column named as ticks or frames, unless their rate is given."""
    if headers.counts_frames(name) and not (columns.unit or headers.time_unit(name)):
        raise InputError(
            f"the column {quoted(name)} counts ticks or frames, so it needs their rate; use "
            f"{columns.option_with(unit='1/RATE')}, such as unit=1/64 for 64 a second"
        )


def check_counts_up(times: DuckDBPyRelation, name: str, columns: Columns) -> None:
    """Refuse a column named as a match's clock if its `times` mostly fall from row to row."""
    if columns.check and headers.may_count_down(name):
        steps = np.diff(times.limit(_ORDER_SAMPLE).fetchnumpy()["time"])
        if (steps < 0).sum() > 2 * (steps > 0).sum():
            raise InputError(
                f"the column {quoted(name)} seems to count down, which would play the trace in "
                "reverse; save the time elapsed instead, or if the newest rows come first, use "
                + columns.option_with(check="no")
            )


def time_unit(times: DuckDBPyRelation, is_dated: bool, name: str, columns: Columns) -> float:
    """The seconds in one unit of `times`: as given, as their column's name says, or as they fit."""
    if is_dated and columns.unit:
        raise InputError("its times are dates or clock times, which take no unit=")
    figures = "min(time), max(time), count_if(time BETWEEN 6 * 3600 AND 18 * 3600)"
    first, last, by_day = times.aggregate(figures).fetchall()[0]
    if is_dated and not by_day and first < 6 * 3600 and 18 * 3600 < last < UNITS["d"]:
        raise InputError("its clock times seem to pass midnight; save them with their dates")
    if is_dated or columns.unit:
        return columns.unit or 1.0
    if stated := headers.time_unit(name):
        return UNITS[stated]
    if _SHEET_DAYS[0] < first < last < min(first + 3, _SHEET_DAYS[1]):
        raise InputError(
            f"times from {first:.10g} to {last:.10g} look like a spreadsheet's days; say which "
            f"they are, with {columns.option_with(unit='d')} or unit=s"
        )
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d([0-5]\d){1,2}", f"{first:.0f}"):
        raise InputError(
            f"times such as {first:.0f} look like dates without separators; save them as "
            f"2024-01-31 18:00:05, or give their unit, as in {columns.option_with(unit='ms')}"
        )
    if abs(first) < 1e11:
        return 1.0
    since_1970 = [seconds for seconds in UNITS.values() if 1e9 <= first * seconds < 4e9]
    if not since_1970:
        raise InputError(
            f"{first:g} is too large for seconds; give a unit, as in "
            + columns.option_with(unit="ms")
        )
    return since_1970[0]


def date_reader(db: DuckDBPyConnection, sample: set[str]) -> str:
    """The SQL for the seconds in the text column `time` of `cells`. No zone means UTC."""
    iso = "epoch(try_cast(time AS TIMESTAMPTZ))"
    if all(re.fullmatch(_ISO, cell) for cell in sample if ":" in cell):
        # Left to itself, DuckDB would read 02-01-24 as a day in the year 2.
        return f"CASE WHEN time[5] = '-' THEN {iso} END"
    if short := next((cell for cell in sample if re.fullmatch(r"\s*\d+:[\d.,]+\s*", cell)), None):
        raise InputError(
            f"the time {quoted(short)} lacks either its hours or its seconds; "
            "save times as H:MM:SS, as full dates, or as seconds"
        )
    parts = f"regexp_extract(upper(time), '{_SPELT}', {list(_PARTS)})"
    days = f"SELECT DISTINCT coalesce(nullif({parts}.day, ''), CASE WHEN NOT contains(time, ':') "
    days += f"THEN upper(trim(time)) END) FROM cells LIMIT {_MAX_DAYS}"
    midnights = _midnights([day for (day,) in db.sql(days).fetchall() if day])
    if not midnights and not any(re.match(r"\s*\d+:", cell) for cell in sample):
        return "NULL::DOUBLE"
    # Clock times with no day count from 0, but only in a table where none has a day.
    midnights = midnights or {"": 0.0}
    lists = [list(midnights), list(midnights.values())]
    db.execute("SET VARIABLE midnights = map(?::VARCHAR[], ?::DOUBLE[])", lists)
    return f"list_transform([{parts}], lambda piece: {_FROM_PARTS})[1]"


def _midnights(days: list[str]) -> dict[str, float]:
    """When each day begins, by the one format that reads most of them."""
    readings = [_read(days, form) for form in _DAY_FORMATS]
    best = max(readings, key=len)
    # Only the time between days matters, so a single day needs no choice. Dots mean day first.
    for other in readings:
        rival = other.keys() == best.keys() and len({other[day] - best[day] for day in best}) > 1
        if rival and not all("." in day for day in best):
            one, two = sorted(best)[:2]
            raise InputError(
                f"in {quoted(one)} and {quoted(two)}, does the day or the month come first? "
                "Save dates as YYYY-MM-DD"
            )
    return best


def _read(days: list[str], form: str) -> dict[str, float]:
    midnights: dict[str, float] = {}
    for day in days:
        if elapsed := re.fullmatch(r"(\d+) DAYS?", day):
            midnights[day] = int(elapsed[1]) * UNITS["d"]
        words = re.sub(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)\w*|(?<=\d)(ST|ND|RD|TH)\b|\bAT$", "", day)
        with contextlib.suppress(ValueError):
            midnight = datetime.strptime(" ".join(re.findall(r"\w+", words)), form)
            midnights[day] = midnight.replace(tzinfo=UTC).timestamp()
    return midnights
