"""Works out from the data which order of columns fits a table that has no header."""

import itertools
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection

from zonemesh.arrays import FloatArray
from zonemesh.balancer.offline.traces.columns import ROLES
from zonemesh.balancer.offline.traces.roles import Roles
from zonemesh.balancer.offline.traces.tables import Table
from zonemesh.errors import InputError
from zonemesh.text import printable

_SAMPLE_ROWS = 100_000
_MOST_COLUMNS = 12
_CLEARLY = 3
"""An order is clearly right if avatars' steps are this many times shorter than in the other."""
_DATA_ROWS = "FROM source WHERE NOT regexp_matches(coalesce(c0::VARCHAR, ''), '^\\s*([#%]|$)')"


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """A column's first values. Text is given as numbers that are equal where the text is."""

    values: FloatArray
    is_number: bool
    is_clock: bool

    @property
    def is_whole(self) -> bool:
        return bool((self.values % 1 == 0).all())

    @property
    def varies(self) -> bool:
        return self.is_number and bool(np.ptp(self.values) > 0)


def sample_columns(db: DuckDBPyConnection, table: Table) -> list[ColumnSample]:
    """The first rows of the table's own columns."""
    selected = ", ".join(
        f"coalesce({_number_sql(place)}, 'nan') AS number{place}, "
        f"(hash(c{place}) >> 12)::DOUBLE AS code{place}, "
        f"contains(coalesce(c{place}::VARCHAR, ''), ':') AS clock{place}"
        for place in range(table.width)
    )
    found = db.sql(f"SELECT {selected} {_DATA_ROWS} LIMIT {_SAMPLE_ROWS}").fetchnumpy()
    samples = []
    for place in range(table.width):
        numbers = np.asarray(found[f"number{place}"])
        valid = np.isfinite(numbers)
        if len(numbers) and valid.mean() > 0.8:
            filled = np.where(valid, numbers, np.median(numbers[valid]))
            samples.append(ColumnSample(filled, True, False))
        else:
            is_clock = bool(np.any(found[f"clock{place}"]))
            samples.append(ColumnSample(np.asarray(found[f"code{place}"]), False, is_clock))
    return samples


def no_header_error(db: DuckDBPyConnection, table: Table) -> InputError:
    """The error that shows the first rows, each column's range, and an order that fits if any."""
    samples = sample_columns(db, table)[:_MOST_COLUMNS]
    places = range(len(samples))
    cells = ", ".join(f"coalesce(c{place}::VARCHAR, '')" for place in places)
    rows = [("column", *table.names[: len(samples)])]
    rows += [("", *row) for row in db.sql(f"SELECT {cells} {_DATA_ROWS} LIMIT 3").fetchall()]
    for label, function in (("least", "min"), ("greatest", "max")):
        ends = ", ".join(
            f"printf('%.10g', {function}({_number_sql(place)}))"
            if samples[place].is_number
            else f"coalesce({function}(c{place}::VARCHAR), '')"
            for place in places
        )
        rows.append((label, *db.sql(f"SELECT {ends} {_DATA_ROWS}").fetchall()[0]))
    shown = [[printable(cell)[:24] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  " + "  ".join(map(str.rjust, row, widths)) for row in shown]
    intro = "it has no header, so say what its columns hold. The first rows, and the ranges:"
    return InputError("\n".join([intro, *lines, _advice(samples, table.is_folder)]))


def check_time_and_id(samples: list[ColumnSample], roles: Roles) -> None:
    """Refuse a reading in which avatars jump about, if they walk with another time and id."""
    places = [place for role in ROLES for place in roles.places[role]]
    if len(places) > len(ROLES) or max(places) >= len(samples):
        return
    time, avatar, x, y = (samples[place] for place in places)
    fitting = _fitting_order(samples[:_MOST_COLUMNS])
    if not (fitting or (time.is_number and time.is_whole and avatar.is_number)):
        return
    other = fitting or {"time": places[1], "id": places[0]}
    step = _typical_step(samples[other["time"]], samples[other["id"]], x, y)
    jumps = _CLEARLY * step < _typical_step(time, avatar, x, y)
    if jumps or (fitting and other["id"] != places[1] and not _could_be_time_and_id(time, avatar)):
        raise InputError(
            "with these columns as time and id, avatars would jump about; they walk with "
            f"{roles.option_for(**other)}. If your order is right, add check=no to it"
        )


def _advice(samples: list[ColumnSample], is_folder: bool) -> str:
    keyed = _fitting_order(samples) if not is_folder else None
    if keyed is None:
        return (
            "List the columns in order in --columns, with the words time, id, x and y, and _ for "
            "one to skip. For degrees write lon and lat; for frames add unit=1/RATE."
            + " With no id, each file is one avatar."
            * is_folder
        )
    role_of, time = {place: role for role, place in keyed.items()}, keyed["time"]
    order = ",".join(role_of.get(place, "_") for place in range(max(role_of) + 1))
    if not (samples[time].is_number and samples[time].is_whole):
        return f"The data fits --columns {order}"
    return (
        f"The data fits --columns {order},unit=UNIT\nUNIT is what column {time + 1} counts: "
        "s, ms, or 1/25 for frames at 25 a second."
    )


def _fitting_order(samples: list[ColumnSample]) -> dict[str, int] | None:
    """The column of each role in the leftmost reading in which avatars walk, if that is clear."""
    usable = [place for place, each in enumerate(samples) if not _numbers_rows(each)]
    for pair in sorted(itertools.combinations(usable, 2), key=max):
        axes = _ground_axes(samples, [place for place in usable if place not in pair])
        keys = np.column_stack([samples[place].values for place in pair])
        if len(axes) < 2 or len(np.unique(keys, axis=0)) < 0.95 * len(keys):
            continue
        x, y = (samples[place] for place in axes)
        longest = np.hypot(x.values.std(), y.values.std()) / 4
        steps = sorted(
            (step, time, avatar)
            for time, avatar in (pair, pair[::-1])
            if _could_be_time_and_id(samples[time], samples[avatar])
            and (step := _typical_step(samples[time], samples[avatar], x, y)) < longest
        )
        if len(steps) == 2 and _CLEARLY * steps[0][0] >= steps[1][0]:
            return None
        if steps:
            return dict(zip(ROLES, (*steps[0][1:], *axes), strict=True))
    return None


def _could_be_time_and_id(time: ColumnSample, avatar: ColumnSample) -> bool:
    """Whether ids are labels that mostly have several rows, which come in order of time."""
    if avatar.is_clock or not avatar.is_whole or not (time.varies or time.is_clock):
        return False
    order = np.argsort(avatar.values, kind="stable")
    same_avatar = np.diff(avatar.values[order]) == 0
    rises = np.diff(time.values[order])[same_avatar] >= 0
    return bool(same_avatar.mean() >= 0.5 and (time.is_clock or rises.mean() > 0.95))


def _ground_axes(samples: list[ColumnSample], places: list[int]) -> list[int]:
    """The first two columns that vary, passing over a second that is plainly a height."""
    axes = [place for place in places if samples[place].varies][:3]
    spans = [np.ptp(samples[place].values) for place in axes]
    return axes[::2] if len(axes) == 3 and 10 * spans[1] < min(spans[::2]) else axes[:2]


def _numbers_rows(sample: ColumnSample) -> bool:
    return sample.is_number and bool((np.diff(sample.values) == 1).all())


def _typical_step(
    time: ColumnSample, avatar: ColumnSample, x: ColumnSample, y: ColumnSample
) -> float:
    """The median distance between an avatar's successive rows; NaN if none has two."""
    order = np.lexsort((time.values, avatar.values) if time.is_number else (avatar.values,))
    same_avatar = np.diff(avatar.values[order]) == 0
    steps = np.hypot(np.diff(x.values[order]), np.diff(y.values[order]))[same_avatar]
    return float(np.median(steps)) if len(steps) else np.nan


def _number_sql(place: int) -> str:
    return f"try_cast(replace(c{place}::VARCHAR, ',', '.') AS DOUBLE)"
