"""Prepares delimited text for DuckDB, where its own sniffer falls short.

The sniffer does not split on runs of spaces, and takes a title or a comment for the header.
So the layout is found here, and DuckDB reads a UTF-8 copy of the rows.
"""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from zonemesh.balancer.offline.traces.headers import folded, usual_role
from zonemesh.balancer.offline.traces.numbers import plain
from zonemesh.errors import InputError

MAX_LINE = 1_000_000
_HEAD_LINES = 200
_SEPARATORS = "\t;|, "
_FEWEST_COLUMNS = 3
"""Time, x and y; in a folder, a file's name can be the id."""
_COMMENT = re.compile(r"^\s*[#%]+ ")


@dataclass(frozen=True)
class Layout:
    """How a file's rows are split."""

    separator: str
    width: int
    header: tuple[str, ...] | None


@dataclass(frozen=True)
class _Line:
    """One line, split by one of the separators."""

    index: int
    separator: str
    fields: list[str]
    is_comment: bool


def read_head(text: io.TextIOWrapper) -> list[str]:
    """The first lines, which must hold any header."""
    head = [_read_line(text) for _ in range(_HEAD_LINES)]
    if not any(line.strip() for line in head):
        raise InputError("it is empty")
    if "\0" in head[0]:
        raise InputError("it is not CSV, TSV, JSON Lines or Parquet")
    return head


def find_layout(head: list[str], expected: Collection[str]) -> tuple[Layout, int]:
    """The layout, and how many lines precede the first row. The user named `expected` columns."""
    lines = [
        _Line(index, separator, fields, bool(_COMMENT.match(line)))
        for index, line in enumerate(head)
        for separator in _SEPARATORS
        if len(fields := _split(_COMMENT.sub("", line), separator)) >= _FEWEST_COLUMNS
    ]
    rows = [line for line in lines if _is_row(line.fields) and not line.is_comment]
    if header := _recognised_header(lines, rows, expected):
        return Layout(header.separator, len(header.fields), _names(header)), header.index + 1
    if not rows:
        first = next(line for line in head if line.strip())
        raise InputError(
            "it needs the columns time, id, x and y, split by commas, semicolons, tabs or spaces, "
            f"but begins {first.strip()[:60]!r}"
        )
    separator = max(_SEPARATORS, key=[row.separator for row in rows].count)
    rows = [row for row in rows if row.separator == separator]
    filled = [sum(map(bool, row.fields)) for row in rows]
    # A title with numbers in it can pass for a row, but seldom fills the usual number of cells.
    usual = max(filled, key=filled.count)
    first_row = next(row for row, count in zip(rows, filled, strict=True) if count >= usual)
    above = [line for line in lines if line.index < first_row.index and _heads(line, first_row)]
    above = [line for line in above if not _is_row(line.fields)]
    if header := next((line for line in reversed(above) if not line.is_comment), None):
        width = max(len(header.fields), len(first_row.fields))
        return Layout(separator, width, _names(header)), header.index + 1
    return Layout(separator, len(first_row.fields), None), rows[0].index


def row_blocks(
    head: list[str], text: io.TextIOWrapper, layout: Layout, skipped: int
) -> Iterator[str]:
    """The text after `skipped` lines, in pieces that DuckDB reads line for line."""
    rest = iter(lambda: text.read(1 << 20) + _read_line(text), "")
    blocks = itertools.chain(["".join(head[skipped:])], rest)
    regular = (_regular(block, layout.separator) for block in blocks)
    return _with_quotes_closed(regular, layout, skipped + 1)


def _recognised_header(
    lines: list[_Line], rows: list[_Line], expected: Collection[str]
) -> _Line | None:
    """The line that names the most roles. Of several above one row, it is the last."""

    def next_row(line: _Line) -> _Line | None:
        below = (row for row in rows if row.index > line.index)
        return next((row for row in below if row.separator == line.separator), None)

    def score(line: _Line) -> int:
        if rows and not ((row := next_row(line)) and _heads(line, row)):
            return 0
        names = {folded(field) for field in line.fields}
        return len({name if name in expected else usual_role(name) for name in names} - {None})

    scored = [(score(line), line) for line in lines]
    most = max((points for points, _ in scored), default=0)
    if most < _FEWEST_COLUMNS:
        return None
    best = [line for points, line in scored if points == most]
    return max(
        (line for line in best if next_row(line) is next_row(best[0])), key=lambda line: line.index
    )


def _heads(line: _Line, row: _Line) -> bool:
    """Whether a line could be a row's header. A sentence splits too, but into another number."""
    may_be_prose = line.is_comment or line.separator == " "
    words = sum(bool(field.strip()) and not _is_number(field) for field in line.fields)
    is_text = words >= _FEWEST_COLUMNS
    fits = len(line.fields) == len(row.fields) or not may_be_prose
    return line.separator == row.separator and is_text and fits


def _names(header: _Line) -> tuple[str, ...]:
    return tuple(field.strip("#%\"'\ufeff \t\u00a0") for field in header.fields)


def _is_row(fields: list[str]) -> bool:
    """Whether these could be a row, with its x and y."""
    return sum(map(_is_number, fields)) >= 2


def _is_number(field: str) -> bool:
    return plain(field.strip(' "')) is not None


def _split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([_regular(line, separator)], delimiter=separator), [])
    except csv.Error:
        return []


def _read_line(text: io.TextIOWrapper) -> str:
    if len(line := text.readline(MAX_LINE + 1)) > MAX_LINE:
        raise InputError(f"a line is longer than the limit of {MAX_LINE:,} characters")
    return line


def _with_quotes_closed(blocks: Iterable[str], layout: Layout, row: int) -> Iterator[str]:
    """The blocks, unless a stray quote would take the rows after it for part of one cell."""
    separator = layout.separator
    cells = re.compile(rf'(?:^|{re.escape(separator)}) ?"((?:[^"]++|"")*+)("?)', re.MULTILINE)
    unclosed = ""
    for block in blocks:
        text, row, unclosed = unclosed + block, row - unclosed.count("\n"), ""
        if '"' in text and any(line.count('"') % 2 for line in text.split("\n")):
            for cell in cells.finditer(text):
                inner = [line.split(separator) for line in cell[1].split("\n")[1:]]
                if any(len(each) >= layout.width - 1 and _is_row(each) for each in inner):
                    row += text.count("\n", 0, cell.start())
                    raise InputError(f"row {row}: a quote is opened and not closed")
                unclosed = "" if cell[2] else cell[0][:MAX_LINE]
        row += text.count("\n")
        yield block


def _regular(lines: str, separator: str) -> str:
    """Reduce separating spaces to one, and give empty lines a cell so that DuckDB counts them."""
    if separator == " ":
        lines = "\n".join(" ".join(line.split()) for line in lines.split("\n"))
    if lines.startswith("\n") or "\n\n" in lines:
        lines = re.sub(r"(?m)^\n", separator + "\n", lines)
    return lines
