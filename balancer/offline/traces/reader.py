"""From a user's file to a trace: every cell is understood, or the error names its row."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

from zonemesh.balancer.offline.traces.columns import ROLES, UNITS, parse_columns
from zonemesh.balancer.offline.traces.database import database
from zonemesh.balancer.offline.traces.numbers import number_reader, plain
from zonemesh.balancer.offline.traces.tables import Table, open_table
from zonemesh.balancer.offline.traces.times import date_reader, seconds_per_unit
from zonemesh.balancer.offline.traces.trace import CHUNK, ROW, Trace
from zonemesh.errors import InputError
from zonemesh.text import quoted, unreadable
from zonemesh.world.files import LARGEST

MAX_ROWS = 1_000_000_000
MAX_IDS = 10_000_000
_SPELLING_SAMPLE = 5_000
_POSITION_SAMPLE = 200_000
_NOTHING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '-', '\\n')"
_DATE_TYPES = ("TIME", "DATE", "INTERVAL")
_GOOD, _NO_ROW, _NO_POSITION, _BAD = range(4)


def read_trace(path: Path, columns: str | None = None) -> Trace:
    wanted = parse_columns(columns)
    try:
        with tempfile.TemporaryDirectory(prefix="zonemesh-") as folder, database(folder) as db:
            table = open_table(db, path, wanted, Path(folder))
            dated = _parse(db, table)
            notes = _check(db, table)
            good = db.sql(f"SELECT time FROM parsed WHERE verdict = {_GOOD}")
            return _trace(db, seconds_per_unit(good, dated, wanted.unit, notes), notes)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise unreadable(path, error) from error
    except duckdb.Error as error:
        cause = " ".join(str(error).split("\n")[:3]).replace(f"{folder}/table", str(path))
        raise InputError(f"cannot read {path}: {cause[:300]}") from error


def _parse(db: DuckDBPyConnection, table: Table) -> bool:
    """Fill the table `parsed`, row for row. Says whether the times are dates."""
    cells = db.table("cells")
    types = dict(zip(cells.columns, map(str, cells.types), strict=True))
    sample = (
        cells.select("time::VARCHAR, x::VARCHAR, y::VARCHAR").limit(_SPELLING_SAMPLE).fetchall()
    )
    times = {row[0] for row in sample if row[0]}
    positions = {cell for row in sample for cell in row[1:] if cell}
    spelt_dates = 2 * sum(":" in cell for cell in times) > sum(bool(plain(cell)) for cell in times)
    reader = number_reader(positions, times, table.separator)
    value = {role: _value(role, types[role], reader) for role in ("time", "x", "y")}
    if spelt_dates and types["time"] == "VARCHAR":
        value["time"] = date_reader(db, times)
    text = {
        role: f"lower(trim(coalesce({role}::VARCHAR, ''), ' \t\u00a0\ufeff'))" for role in ROLES
    }
    db.execute(
        f"""CREATE TABLE parsed AS
        SELECT seconds AS time, hash(name) AS id, across AS x, up AS y, CASE
            WHEN isfinite(seconds) AND name <> '' AND abs(across) <= {LARGEST}
                AND abs(up) <= {LARGEST} AND surplus IS NULL THEN {_GOOD}
            WHEN {" || ".join(text.values())} IN ('', $header) THEN {_NO_ROW}
            WHEN across IS NULL AND ({text["time"]} ^@ '#' OR {text["id"]} ^@ '#') THEN {_NO_ROW}
            WHEN {text["x"]} IN {_NOTHING} AND {text["y"]} IN {_NOTHING}
                AND (seconds IS NOT NULL OR NOT regexp_matches({text["time"]}, '[0-9].*[0-9]'))
                THEN {_NO_POSITION}
            ELSE {_BAD} END::TINYINT AS verdict
        FROM (SELECT *, {value["time"]} AS seconds, {value["x"]} AS across, {value["y"]} AS up,
              {_name(types["id"])} AS name FROM cells LIMIT {MAX_ROWS + 1})""",
        {"header": table.header.lower()},
    )
    return spelt_dates or types["time"].startswith(_DATE_TYPES)


def _value(column: str, kind: str, reader: Callable[[str], str]) -> str:
    if kind == "VARCHAR":
        return reader(column)
    if column == "time" and kind.startswith(_DATE_TYPES):
        return "epoch(time)"
    if column == "time" and kind == "FLOAT":
        return "time::VARCHAR::DOUBLE"  # so that 0.1 stays 0.1, and falls on its frame
    return f"try_cast({column} AS DOUBLE)"


def _name(kind: str) -> str:
    """An id is text, except that 7.0 is 7."""
    if "INT" in kind:
        return "id::VARCHAR"
    text = "trim(id::VARCHAR)"
    return (
        "CASE WHEN contains(id::VARCHAR, '.0') OR contains(id::VARCHAR, ',0') "
        f"THEN regexp_replace({text}, '^(-?[0-9]+)[.,]0$', '\\1') ELSE {text} END"
    )


def _check(db: DuckDBPyConnection, table: Table) -> list[str]:
    """Refuse a table with a bad row. Gives notes on the rows that are left out."""
    tally = db.sql("SELECT verdict, count(*), min(rowid) FROM parsed GROUP BY verdict").fetchall()
    counts = {verdict: count for verdict, count, _ in tally}
    firsts = {verdict: first for verdict, _, first in tally}
    if sum(counts.values()) > MAX_ROWS:
        raise InputError(f"it has more than the limit of {MAX_ROWS:,} rows")
    if _BAD in counts:
        more = f" ({counts[_BAD]:,} rows are bad)" if counts[_BAD] > 1 else ""
        raise InputError(f"row {table.first_row + firsts[_BAD]}: {_fault(db, firsts[_BAD])}{more}")
    if _GOOD not in counts:
        raise InputError("it has no rows with a position")
    if _NO_POSITION not in counts:
        return []
    first = table.first_row + firsts[_NO_POSITION]
    return [f"Rows with no position are left out: {counts[_NO_POSITION]:,}, from row {first} on."]


def _fault(db: DuckDBPyConnection, index: int) -> str:
    query = f"SELECT COLUMNS(*)::VARCHAR FROM cells LIMIT 1 OFFSET {index}"
    *cells, surplus = db.sql(query).fetchall()[0]
    text = dict(zip(ROLES, cells, strict=True))
    time, x, y = db.sql(f"SELECT time, x, y FROM parsed WHERE rowid = {index}").fetchall()[0]
    if surplus is not None:
        return "more cells than columns; if commas split the cells, numbers need decimal points"
    if time is None or not np.isfinite(time):
        if (text["time"] or "").strip():
            return f"the time {quoted(text['time'])} is not a number or a date like the others"
        return "time is empty"
    for role, value in (("x", x), ("y", y)):
        if not (text[role] or "").strip():
            return f"{role} is empty"
        if value is None or np.isnan(value):
            return f"{role} is {quoted(text[role])}, which is not a number like the others"
        if not abs(value) <= LARGEST:
            return f"{role} is {quoted(text[role])}, but must be within ±{LARGEST:g}"
    return "id is empty"


def _trace(db: DuckDBPyConnection, unit: float, notes: list[str]) -> Trace:
    good = f"FROM parsed WHERE verdict = {_GOOD}"
    rows, first = db.sql(f"SELECT count(*), min(time) {good}").fetchall()[0]
    ids = db.sql(f"SELECT DISTINCT id {good} ORDER BY id LIMIT {MAX_IDS + 1}").fetchnumpy()["id"]
    if len(ids) > MAX_IDS:
        raise InputError(f"it has more than the limit of {MAX_IDS:,} ids")
    # Chosen by hash, so that the sample does not depend on the order of the rows.
    chosen = f"hash(time, id) % {rows // _POSITION_SAMPLE + 1} = 0"
    sample = db.sql(f"SELECT x, y {good} AND ({chosen} OR time = $1)", params=[first]).fetchnumpy()

    def chunks() -> Iterator[np.ndarray]:
        for part in _in_order(db):
            chunk = np.empty(len(part["time"]), ROW)
            seconds = (part["time"] - first) * unit
            # Spreadsheets write days with too few digits for anything finer.
            chunk["time"] = seconds.round(3) if unit >= UNITS["h"] else seconds
            chunk["id"] = np.searchsorted(ids, part["id"])
            chunk["xy"][:, 0], chunk["xy"][:, 1] = part["x"], part["y"]
            yield chunk

    positions = np.column_stack([sample["x"], sample["y"]])
    return Trace(chunks(), first * unit, len(ids), positions, notes)


def _in_order(db: DuckDBPyConnection) -> Iterator[dict[str, np.ndarray]]:
    """The good rows by time, and within a time as in the file, a chunk at once."""
    table, latest = "parsed", -np.inf
    for part in _chunks(db, table, "time"):
        if (np.diff(part["time"], prepend=latest) < 0).any():
            table = "ordered"
            db.execute("CREATE TABLE ordered AS FROM parsed ORDER BY time, rowid")
            break
        latest = part["time"][-1]
    return _chunks(db, table, "time, id, x, y")


def _chunks(db: DuckDBPyConnection, table: str, columns: str) -> Iterator[dict[str, np.ndarray]]:
    (rows,) = db.sql(f"SELECT count(*) FROM {table}").fetchall()[0]
    for start in range(0, rows, CHUNK):
        within = f"rowid >= {start} AND rowid < {start + CHUNK} AND verdict = {_GOOD}"
        part: dict = db.sql(f"SELECT {columns} FROM {table} WHERE {within}").fetchnumpy()
        if len(part["time"]):
            yield part
