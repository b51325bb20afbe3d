"""Reads a user's file, folder or data frame as a trace, or refuses it with the cause."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

from zonemesh.arrays import FloatArray
from zonemesh.balancer.offline.traces import axes, ordering, selection
from zonemesh.balancer.offline.traces.columns import parse_columns
from zonemesh.balancer.offline.traces.database import database
from zonemesh.balancer.offline.traces.headers import UNITS, folded
from zonemesh.balancer.offline.traces.parsing import GOOD, Extras, check_rows, parse_rows
from zonemesh.balancer.offline.traces.roles import Roles, assign_roles
from zonemesh.balancer.offline.traces.summary import check_ids, summarise
from zonemesh.balancer.offline.traces.tables import open_table
from zonemesh.balancer.offline.traces.times import check_counts_up, check_rate_given, time_unit
from zonemesh.balancer.offline.traces.trace import CHUNK, ROW, Trace
from zonemesh.errors import InputError
from zonemesh.text import unreadable

MAX_IDS = 10_000_000
_POSITION_SAMPLE = 200_000


def read_trace(
    source: Any,
    columns: str | None = None,
    *,
    where: Sequence[str] = (),
    start: float | None = None,
    until: float | None = None,
    id_names: bool = False,
) -> Trace:
    """Read a trace.

    Args:
        source: the Path of a file or a folder, or a pandas or Polars data frame.
        columns, where, start, until: as the options `--columns`, `--where`, `--from`, `--until`.
        id_names: whether to keep each id's text.
    """
    wanted, conditions = parse_columns(columns), selection.parse_where(where)
    expected = {folded(name) for name in (*wanted.named.values(), *wanted.listed)}
    label = str(source) if isinstance(source, Path) else "the data frame"
    try:
        with tempfile.TemporaryDirectory(prefix="zonemesh-") as folder, database(folder) as db:
            table = open_table(db, source, expected, Path(folder))
            if not (table.has_header or wanted.listed or len(wanted.named) >= 3):
                raise ordering.no_header_error(db, table)
            roles = _with_date(db, assign_roles(wanted, table))
            return _read(db, roles, conditions, (start, until), id_names, label)
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    except OSError as error:
        raise unreadable(label, error) from error
    except duckdb.Error as error:
        cause = re.sub(rf"{re.escape(folder)}.\d+", "", " ".join(str(error).split("\n")[:3]))
        cause = cause.removeprefix("Invalid Input Error: ").replace(' in file "",', "").strip()
        raise InputError(f"cannot read {label}: {cause[:300]}") from error


def _with_date(db: DuckDBPyConnection, roles: Roles) -> Roles:
    """Join a column `date` to a time column that holds only clock times."""
    dates = [place for place in roles.unused if folded(roles.names[place]) == "date"]
    if dates and len(time := roles.places["time"]) == 1:
        query = f"SELECT c{time[0]}::VARCHAR AS cell FROM source WHERE cell <> '' LIMIT 1"
        if any(re.match(r"\s*\d+:\d\d:", cell) for (cell,) in db.sql(query).fetchall()):
            return replace(roles, places=roles.places | {"time": (dates[0], *time)})
    return roles


def _read(
    db: DuckDBPyConnection,
    roles: Roles,
    conditions: list[selection.Condition],
    span: tuple[float | None, float | None],
    id_names: bool,
    label: str,
) -> Trace:
    check = roles.columns.check
    check_rate_given(roles.name("time"), roles.columns)
    samples = ordering.sample_columns(db, roles.table) if check and roles.by_position else []
    ordering.check_time_and_id(samples, roles)
    third = axes.third_axis(roles, samples) if check else None
    groups = selection.group_columns(roles, conditions)
    extras = Extras(selection.where_sql(db, roles, conditions), third, groups, id_names)
    is_dated = parse_rows(db, roles, extras)
    count, notes = check_rows(db, roles)
    if not count and conditions:
        raise selection.no_match_error(db, roles, conditions)
    if not count:
        raise InputError("it has no rows with a position")

    rows = f"FROM parsed WHERE verdict = {GOOD}"
    times = db.sql(f"SELECT time {rows}")
    check_counts_up(times, roles.name("time"), roles.columns)
    unit = time_unit(times, is_dated, roles.name("time"), roles.columns)
    crs = roles.columns.settings.get("crs")
    projection = axes.choose_projection(db, rows, crs) if roles.degrees else None
    first, last = db.sql(f"SELECT min(time), max(time) {rows}").fetchall()[0]
    rows += f" AND {selection.span_sql(first, last, unit, *span)}"
    for place in groups:
        selection.check_one_world(db, rows, f"c{place}", roles.names[place])

    sample = _sample(db, rows, "x, y" if third is None else "x, y, coalesce(z, 'nan') AS z")
    trace = _to_trace(db, rows, unit, sample[:, :2], projection, "cost" in roles.places)
    if check and not roles.degrees:
        axes.check_not_degrees(roles, trace.sample, trace.speed)
    if third is not None:
        axes.check_ground_plane(roles, third, sample)
    trace.is_dated = is_dated
    notes += axes.placeholder_notes(roles, sample[:, :2])
    trace.notes = roles.table.notes + notes + check_ids(trace, roles)
    trace.summary = summarise(trace, label, roles, unit, projection, conditions)
    if id_names:
        query = f"SELECT any_value(name) AS name {rows} GROUP BY id ORDER BY id"
        trace.id_names = db.sql(query).fetchnumpy()["name"].tolist()
    return trace


def _sample(db: DuckDBPyConnection, rows: str, columns: str) -> FloatArray:
    """Some of `rows` (a FROM clause), chosen by hash so that their order does not matter."""
    count, first = db.sql(f"SELECT count(*), min(time) {rows}").fetchall()[0]
    if not count:
        raise InputError("it has no rows between --from and --until")
    chosen = f"hash(time, id) % {count // _POSITION_SAMPLE + 1} = 0 OR time = '{first!r}'::DOUBLE"
    found = db.sql(f"SELECT {columns} {rows} AND ({chosen})").fetchnumpy()
    return np.column_stack([np.asarray(values) for values in found.values()])


def _to_trace(
    db: DuckDBPyConnection,
    rows: str,
    unit: float,
    sample: FloatArray,
    projection: axes.Projection | None,
    has_costs: bool,
) -> Trace:
    (first,) = db.sql(f"SELECT min(time) {rows}").fetchall()[0]
    ids = db.sql(f"SELECT DISTINCT id {rows} ORDER BY id LIMIT {MAX_IDS + 1}").fetchnumpy()["id"]
    if len(ids) > MAX_IDS:
        raise InputError(f"it has more than the limit of {MAX_IDS:,} ids")

    def on_plane(xy: FloatArray) -> FloatArray:
        return projection.apply(xy) if projection else xy

    def chunks() -> Iterator[np.ndarray]:
        for part in _in_order(db, rows, "time, id, x, y" + ", cost" * has_costs):
            chunk = np.empty(len(part["time"]), ROW)
            seconds = (part["time"] - first) * unit
            # Spreadsheets write days with too few digits for anything finer.
            chunk["time"] = seconds.round(3) if unit >= UNITS["h"] else seconds
            chunk["id"] = np.searchsorted(ids, part["id"])
            chunk["xy"] = on_plane(np.column_stack([part["x"], part["y"]]))
            chunk["cost"] = part.get("cost", 0)
            yield chunk

    return Trace(chunks(), first * unit, len(ids), on_plane(sample), has_costs)


def _in_order(db: DuckDBPyConnection, rows: str, columns: str) -> Iterator[dict[str, np.ndarray]]:
    """Chunks of `rows` by time, and within a time as in the file."""
    latest = -np.inf
    for part in _chunks(db, rows, "time"):
        if (np.diff(part["time"], prepend=latest) < 0).any():
            db.execute(f"CREATE TABLE ordered AS SELECT {columns} {rows} ORDER BY time, rowid")
            return _chunks(db, "FROM ordered WHERE true", columns)
        latest = part["time"][-1]
    return _chunks(db, rows, columns)


def _chunks(db: DuckDBPyConnection, rows: str, columns: str) -> Iterator[dict[str, np.ndarray]]:
    first, last = db.sql(f"SELECT min(rowid), max(rowid) {rows}").fetchall()[0]
    for start in range(first, last + 1, CHUNK):
        within = f"rowid >= {start} AND rowid < {start + CHUNK}"
        part: dict = db.sql(f"SELECT {columns} {rows} AND {within}").fetchnumpy()
        if len(part["time"]):
            yield part
