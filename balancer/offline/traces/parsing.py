"""Turns the cells of `source` into the table `parsed`. Every cell is understood, or refused."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from zonemesh.balancer.offline.traces.numbers import number_reader, plain
from zonemesh.balancer.offline.traces.roles import Roles
from zonemesh.balancer.offline.traces.selection import label_sql
from zonemesh.balancer.offline.traces.times import date_reader
from zonemesh.errors import InputError
from zonemesh.text import quoted
from zonemesh.world.files import LARGEST

MAX_ROWS = 1_000_000_000
GOOD, _NO_ROW, _NO_POSITION, _BAD = range(4)
"""The values of the column `verdict`."""
_SPELLING_SAMPLE = 5_000
_NOTHING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '-', '\\n')"
_SHEET_ERROR = "#(n/a|#+|[a-z/0]+[!?])"
_DATE_TYPES = ("TIME", "DATE", "INTERVAL")
_BLANKS = "' \t\u00a0\ufeff'"


@dataclass(frozen=True)
class Extras:
    """What `parsed` holds beside time, id, x, y, part and verdict."""

    wanted: str
    """The SQL that is true for the rows of `source` that count."""
    third_axis: int | None
    """The column to keep as the number `z`."""
    groups: list[int]
    """The columns to keep as labels, under their own names."""
    id_names: bool
    """Whether to keep each id's text as `name`; `id` is its hash."""


def parse_rows(db: DuckDBPyConnection, roles: Roles, extras: Extras) -> bool:
    """Fill `parsed`, row for row. Returns whether the times are dates or clock times."""
    _create_cells(db, roles, extras)
    cells = db.table("cells")
    types = dict(zip(cells.columns, map(str, cells.types), strict=True))
    spelt = cells.filter("wanted").select("time::VARCHAR, x::VARCHAR, y::VARCHAR")
    sample = spelt.limit(_SPELLING_SAMPLE).fetchall()
    times = {row[0] for row in sample if row[0]}
    positions = {cell for row in sample for cell in row[1:] if cell}
    spelt_dates = 2 * sum(":" in cell for cell in times) > sum(bool(plain(cell)) for cell in times)
    reader = number_reader(positions, times, roles.table.separator)
    value = {
        role: _number_sql(role, types[role], reader) for role in ("time", "x", "y", "z", "cost")
    }
    if spelt_dates and types["time"] == "VARCHAR":
        value["time"] = date_reader(db, times)
    name = "id::VARCHAR" if "INT" in types["id"] else label_sql("id")
    kept = [f"{label_sql(f'c{place}')} AS c{place}" for place in extras.groups]
    kept += ["name"] * extras.id_names + ["weight AS cost"] * ("cost" in roles.places)
    kept += [f"{value['z']} AS z"] * (extras.third_axis is not None)
    db.execute(
        f"""CREATE TABLE parsed AS
        SELECT seconds AS time, hash(name) AS id, across AS x, up AS y, part,
            {", ".join([_verdict_sql(roles), *kept])}
        FROM (SELECT *, {value["time"]} AS seconds, {value["x"]} AS across, {value["y"]} AS up,
              {value["cost"]} AS weight, {name} AS name FROM cells LIMIT {MAX_ROWS + 1})""",
        {"header": "".join(roles.table.names[roles.places[axis][0]] for axis in "xy").lower()},
    )
    return spelt_dates or types["time"].startswith(_DATE_TYPES)


def check_rows(db: DuckDBPyConnection, roles: Roles) -> tuple[int, list[str]]:
    """Refuse a table with a bad row. Returns the number of good rows, and notes on the rest."""
    tally = db.sql("SELECT verdict, count(*), min(rowid) FROM parsed GROUP BY verdict").fetchall()
    counts = {verdict: count for verdict, count, _ in tally}
    firsts = {verdict: first for verdict, _, first in tally}
    if sum(counts.values()) > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows")
    if _BAD in counts:
        more = f" ({counts[_BAD]:,} rows are bad)" if counts[_BAD] > 1 else ""
        index = firsts[_BAD]
        raise InputError(f"{_locate(db, roles, index)}: {_fault(db, roles, index)}{more}")
    notes = []
    if _NO_POSITION in counts:
        first = _locate(db, roles, firsts[_NO_POSITION])
        notes = [f"Rows with no position are left out: {counts[_NO_POSITION]:,}, from {first} on."]
    return counts.get(GOOD, 0), notes


def _create_cells(db: DuckDBPyConnection, roles: Roles, extras: Extras) -> None:
    """Create the view `cells`, in which the columns in use go by their roles."""
    chosen = {"z": "NULL::DOUBLE", "cost": "1::DOUBLE"}
    if extras.third_axis is not None:
        chosen["z"] = f"c{extras.third_axis}"
    for role, places in roles.places.items():
        joined = f"concat_ws(' ', {', '.join(label_sql(f'c{place}') for place in places)})"
        chosen[role] = joined if len(places) > 1 else f"c{places[0]}"
    columns = [f"{sql} AS {role}" for role, sql in chosen.items()]
    columns += [f"c{place}" for place in extras.groups]
    db.execute(
        f"""CREATE VIEW cells AS SELECT {", ".join(columns)}, surplus, part,
            {"c0" if roles.table.separator else "''"}::VARCHAR AS first_cell,
            {extras.wanted} AS wanted FROM source"""
    )


def _verdict_sql(roles: Roles) -> str:
    time, x, y, first_cell = (
        f"lower(trim(coalesce({column}::VARCHAR, ''), {_BLANKS}))"
        for column in ("time", "x", "y", "first_cell")
    )
    x_limit, y_limit = _limits(roles)
    # An id may start with a comment mark, as in #7, but not with a mark and a space.
    return f"""CASE
        WHEN NOT wanted OR first_cell ^@ '# ' OR first_cell ^@ '% ' THEN {_NO_ROW}
        WHEN isfinite(seconds) AND name <> '' AND abs(across) <= {x_limit} AND abs(up) <= {y_limit}
            AND weight BETWEEN 0 AND {LARGEST} AND surplus IS NULL THEN {GOOD}
        WHEN {time} || {x} || {y} = '' OR {x} || {y} = nullif($header, '') THEN {_NO_ROW}
        WHEN {first_cell}[1] IN ('#', '%') AND (across IS NULL OR seconds IS NULL)
            AND NOT (up IS NOT NULL AND regexp_full_match({first_cell}, '{_SHEET_ERROR}'))
            THEN {_NO_ROW}
        WHEN {x} IN {_NOTHING} AND {y} IN {_NOTHING}
            AND (seconds IS NOT NULL OR NOT regexp_matches({time}, '[0-9].*[0-9]'))
            THEN {_NO_POSITION}
        WHEN {roles.degrees} AND up = 91 THEN {_NO_POSITION} -- as ships report it, in AIS
        ELSE {_BAD} END::TINYINT AS verdict"""


def _limits(roles: Roles) -> tuple[float, float]:
    return (360, 90) if roles.degrees else (LARGEST, LARGEST)


def _number_sql(column: str, kind: str, reader: Callable[[str], str]) -> str:
    if kind == "VARCHAR":
        return reader(column)
    if column == "time" and kind.startswith(_DATE_TYPES):
        return "epoch(time)"
    if column == "time" and kind == "FLOAT":
        return "time::VARCHAR::DOUBLE"  # so that 0.1 stays 0.1, and falls on its frame
    return f"try_cast({column} AS DOUBLE)"


def _locate(db: DuckDBPyConnection, roles: Roles, index: int) -> str:
    (part,) = db.sql(f"SELECT part FROM parsed WHERE rowid = {index}").fetchall()[0]
    (first,) = db.sql(f"SELECT min(rowid) FROM parsed WHERE part = {part}").fetchall()[0]
    return roles.table.locate(part, index - first)


def _fault(db: DuckDBPyConnection, roles: Roles, index: int) -> str:
    """What is wrong with the row of this index."""
    columns = ("time", "id", "x", "y", "cost", "surplus")
    selected = ", ".join(f"trim(coalesce({column}::VARCHAR, ''))" for column in columns)
    row = db.sql(f"SELECT {selected} FROM cells LIMIT 1 OFFSET {index}").fetchall()[0]
    text = dict(zip(columns, row, strict=True))
    time, x, y = db.sql(f"SELECT time, x, y FROM parsed WHERE rowid = {index}").fetchall()[0]
    if text["surplus"]:
        return "more cells than columns; if commas split the cells, numbers need decimal points"
    if time is None or not math.isfinite(time):
        if text["time"]:
            return f"the time {quoted(text['time'])} is not a number or a date like the others"
        return "time is empty"
    for axis, value, limit in zip("xy", (x, y), _limits(roles), strict=True):
        name = roles.name(axis) if roles.degrees else axis
        if not text[axis]:
            return f"{name} is empty"
        if value is None or math.isnan(value):
            return f"{name} is {quoted(text[axis])}, which is not a number like the others"
        if not abs(value) <= limit:
            flat = f" degrees; if they are not degrees, use {roles.columns.option_with(crs='none')}"
            fault = f"{name} is {quoted(text[axis])}, but must be within ±{limit:g}"
            return fault + flat if roles.degrees else fault
    if not text["id"]:
        return f"id is empty; to leave such rows out, add --where {roles.name('id') + '!='!r}"
    return f"the cost is {quoted(text['cost'])}, but must be a number from 0"
