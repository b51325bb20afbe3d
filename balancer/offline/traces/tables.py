"""A user's file as the DuckDB view `cells`, with the columns time, id, x, y and surplus.

DuckDB only ever reads our own copy, so a file's name is never taken for SQL, a pattern or a URL.
"""

import csv
import glob
import io
import itertools
import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from xopen import xopen

from zonemesh.balancer.offline.traces.columns import ROLES, Columns
from zonemesh.errors import InputError
from zonemesh.text import as_text

MAX_BYTES = 100 * 2**30
MAX_LINE = 1_000_000
_HEAD_LINES = 200
_SEPARATORS = "\t;|, "
_NUMBER = re.compile(r"\s*[-+−]?[.,]?\d[\d.,\s'’]*(e[-+]?\d+)?\s*", re.IGNORECASE)
_COMMENT = re.compile(r"^#+ ")
# Room for empty cells that a spreadsheet leaves at the end of a row.
_SPARE_COLUMNS = 2


@dataclass(frozen=True)
class Table:
    first_row: int = 1
    """The number that an editor shows beside the first row of `cells`."""
    separator: str = ""
    header: str = ""
    """The headers of time, id, x and y run together, which joined files repeat."""


def open_table(db: DuckDBPyConnection, path: Path, columns: Columns, folder: Path) -> Table:
    copy = folder / "table"
    try:
        with ExitStack() as stack:
            stream = _unpacked(path, stack)
            if stream.peek(4).startswith(b"PAR1"):
                with copy.open("wb") as target:
                    shutil.copyfileobj(stream, target)
                return _parquet(db, copy, columns)
            return _delimited(db, as_text(stream), copy, columns)
    except (InputError, OSError, duckdb.Error):
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise InputError(f"it is damaged or cut short: {error}") from error


def _unpacked(path: Path, stack: ExitStack) -> io.BufferedReader:
    file = stack.enter_context(path.open("rb"))
    # With no name on the stream, its content tells how it is compressed, not its suffix.
    stream: Any = stack.enter_context(os.fdopen(file.fileno(), "rb", closefd=False))
    if stream.peek(4).startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is a workbook; save the sheet as CSV")
    if stream.peek(4).startswith(b"PK\x03\x04"):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        names = [name for name in archive.namelist() if not re.search(r"^__MACOSX|/$", name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise InputError("it is a workbook; save the sheet as CSV")
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files; it must hold just the trace")
        stream = archive.open(names[0])
    else:
        stream = xopen(stream, "rb", threads=0)
    return stack.enter_context(io.BufferedReader(stream))


def _parquet(db: DuckDBPyConnection, copy: Path, columns: Columns) -> Table:
    table = db.read_parquet(glob.escape(str(copy)), hive_partitioning=False)
    places = columns.in_header(table.columns)
    if places is None and columns.complete() and not columns.names:
        places = columns.places
    if places is None or max(places.values()) >= len(table.columns):
        raise columns.not_found(table.columns)
    chosen = ", ".join(f"#{places[role] + 1} AS {role}" for role in ROLES)
    table.select(f"{chosen}, NULL::VARCHAR AS surplus").create_view("cells")
    return Table()


def _delimited(
    db: DuckDBPyConnection, text: io.TextIOWrapper, copy: Path, columns: Columns
) -> Table:
    head = [_line(text) for _ in range(_HEAD_LINES)]
    if not any(line.strip() for line in head):
        raise InputError("it is empty")
    if "\0" in head[0]:
        raise InputError("it is not CSV, TSV or Parquet")
    skipped, separator, places, fields = _layout(head, columns)
    if max(places.values()) >= (width := len(fields)):
        raise InputError(f"--columns names more columns than the {width} it has")
    with copy.open("w", encoding="utf-8", newline="") as target:
        blocks = (_regular(block, separator) for block in _blocks("".join(head[skipped:]), text))
        for block in _with_quotes_closed(blocks, separator, width, skipped + 1):
            target.write(block)
            if target.tell() > MAX_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
    table = db.read_csv(
        glob.escape(str(copy)),
        columns={f"c{place}": "VARCHAR" for place in range(width + _SPARE_COLUMNS)},
        sep=separator,
        quotechar='"',
        escapechar='"',
        header=False,
        auto_detect=False,
        hive_partitioning=False,
        null_padding=True,
        strict_mode=False,
        # Padding short rows rules out reading in parallel, if a cell holds a line break.
        parallel=False,
    )
    chosen = ", ".join(f"c{places[role]} AS {role}" for role in ROLES)
    spare = ", ".join(f"nullif(trim(c{width + extra}), '')" for extra in range(_SPARE_COLUMNS))
    table.select(f"{chosen}, coalesce({spare}) AS surplus").create_view("cells")
    header = "".join(fields[places[role]].strip() for role in ROLES)
    return Table(skipped + 1, separator, header)


def _layout(head: list[str], columns: Columns) -> tuple[int, str, dict[str, int], list[str]]:
    """The lines before the first row, the separator, each role's column, and a full row's cells."""
    readings = [
        (index, separator, fields)
        for index, line in enumerate(head)
        for separator in _SEPARATORS
        if len(fields := _fields(_COMMENT.sub("", line), separator)) >= len(ROLES)
    ]
    rows = [each for each in readings if _is_row(each[2]) and not _COMMENT.match(head[each[0]])]
    for index, separator, fields in readings:
        places = columns.in_header(fields)
        # A title such as "Columns: time id x y" is no header, as the rows are not split that way.
        if places and (not rows or any(row[0] > index and row[1] == separator for row in rows)):
            if index + 1 < len(head) and columns.in_header(_fields(head[index + 1], separator)):
                continue
            return index + 1, separator, places, fields
    if not rows:
        first = next(line for line in head if line.strip())
        raise InputError(
            "it needs the columns time, id, x and y, split by commas, semicolons, tabs or spaces, "
            f"but begins {first.strip()[:60]!r}"
        )
    separator = max(_SEPARATORS, key=[row[1] for row in rows].count)
    index, _, fields = next(row for row in rows if row[1] == separator)
    above = [each[2] for each in readings if each[0] < index and each[1] == separator]
    header = next((each for each in reversed(above) if any(each)), None)
    if columns.complete() and (columns.any_header or header is None):
        return index, separator, columns.places, max(header or [], fields, key=len)
    if header is None:
        raise InputError(
            "it has no header; list its columns in order, as in --columns time,id,x,y "
            "(with _ for one to skip)"
        )
    raise columns.not_found(header)


def _is_row(fields: list[str]) -> bool:
    """Whether these could be a row, with its x and y."""
    return sum(bool(_NUMBER.fullmatch(field)) for field in fields) >= 2


def _fields(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([_regular(line, separator)], delimiter=separator), [])
    except csv.Error:
        return []


def _line(text: io.TextIOWrapper) -> str:
    if len(line := text.readline(MAX_LINE + 1)) > MAX_LINE:
        raise InputError(f"a line is longer than the limit of {MAX_LINE:,} characters")
    return line


def _blocks(head: str, text: io.TextIOWrapper) -> Iterator[str]:
    """The text in pieces of whole lines."""
    return itertools.chain([head], iter(lambda: text.read(1 << 20) + _line(text), ""))


def _with_quotes_closed(
    blocks: Iterable[str], separator: str, width: int, row: int
) -> Iterator[str]:
    """The blocks, unless a stray quote would take the rows after it for part of one cell."""
    cells = re.compile(rf'(?:^|{re.escape(separator)}) ?"((?:[^"]++|"")*+)("?)', re.MULTILINE)
    unclosed = ""
    for block in blocks:
        text, row, unclosed = unclosed + block, row - unclosed.count("\n"), ""
        if '"' in text and any(line.count('"') % 2 for line in text.split("\n")):
            for cell in cells.finditer(text):
                inner = [line.split(separator) for line in cell[1].split("\n")[1:]]
                if any(len(each) >= width - 1 and _is_row(each) for each in inner):
                    row += text.count("\n", 0, cell.start())
                    raise InputError(f"row {row}: a quote is opened and not closed")
                unclosed = "" if cell[2] else cell[0][:MAX_LINE]
        row += text.count("\n")
        yield block


def _regular(lines: str, separator: str) -> str:
    """Lines with single spaces, if those separate, and a cell on each, so that rows count true."""
    if separator == " ":
        lines = "\n".join(" ".join(line.split()) for line in lines.split("\n"))
    if lines.startswith("\n") or "\n\n" in lines:
        lines = re.sub(r"(?m)^\n", separator + "\n", lines)
    return lines
