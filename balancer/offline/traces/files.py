"""Copies a user's files, unpacked and as UTF-8, into the folder that DuckDB may read.

DuckDB only ever reads these copies, so a file's name is never taken for SQL, a pattern or a URL.
"""

import io
import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from xopen import xopen

from zonemesh.balancer.offline.traces.delimited import (
    Layout,
    find_layout,
    read_head,
    row_blocks,
)
from zonemesh.errors import InputError
from zonemesh.text import as_text

MAX_BYTES = 100 * 2**30
MAX_FILES = 100_000
_SUFFIXES = re.compile(
    r"(\.(csv|tsv|tab|txt|dat|log|parquet|pq|jsonl|ndjson|json))?(\.(gz|zst|xz|bz2|zip))?$",
    re.IGNORECASE,
)
_NOT_DATA = re.compile(r"[._~]|(readme|licen[cs]e|copying)\b", re.IGNORECASE)
_JSON_COMMENT = re.compile(r"^[ \t]*(#|%|//|```).*", re.MULTILINE)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]')

Format = Layout | Literal["parquet", "json"]


@dataclass(frozen=True)
class Copy:
    """One file, ready for DuckDB."""

    path: Path
    format: Format
    first_row: int = 1
    """The number that an editor shows beside the copy's first row."""


def trace_name(path: Path) -> str:
    """A path without the suffixes of its format and compression."""
    return _SUFFIXES.sub("", path.as_posix(), count=1)


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The tables in a folder and those below it, and the files with other suffixes."""
    tables: list[Path] = []
    others: list[Path] = []
    for path in folder.rglob("*"):
        path = path.relative_to(folder)
        if not any(map(_NOT_DATA.match, path.parts)) and (folder / path).is_file():
            is_table = trace_name(path) != path.as_posix() or not path.suffix
            (tables if is_table else others).append(path)
        if len(tables) + len(others) > MAX_FILES:
            raise InputError(f"it holds more than the limit of {MAX_FILES:,} files")
    if not tables:
        raise InputError("it holds no CSV, TSV, text, JSON Lines or Parquet file")
    return sorted(tables), sorted(others)


def copy_table(path: Path, target: Path, expected: Collection[str]) -> Copy:
    """Copy a file to `target`. Its content tells its format; `expected` helps to find a header."""
    try:
        with ExitStack() as stack:
            stream = _unpacked(path, stack)
            if stream.peek(4).startswith(b"PAR1"):
                with target.open("wb") as file:
                    shutil.copyfileobj(stream, file)
                return Copy(target, "parquet")
            text = as_text(stream)
            start = stream.peek(1 << 16).decode(text.encoding, "replace")
            if _JSON_START.match(_JSON_COMMENT.sub("", start)):
                # Whole lines, so that the pattern sees where each one starts.
                blocks = iter(lambda: text.read(1 << 20) + text.readline(1 << 24), "")
                _write(target, (_JSON_COMMENT.sub("", block) for block in blocks))
                return Copy(target, "json")
            head = read_head(text)
            layout, skipped = find_layout(head, expected)
            _write(target, row_blocks(head, text, layout, skipped))
            return Copy(target, layout, skipped + 1)
    except (InputError, OSError):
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
            raise InputError(f"the archive holds {len(names)} files; unpack it and name the folder")
        stream = archive.open(names[0])
    else:
        stream = xopen(stream, "rb", threads=0)
    return stack.enter_context(io.BufferedReader(stream, 1 << 16))


def _write(target: Path, blocks: Iterable[str]) -> None:
    with target.open("w", encoding="utf-8", newline="") as file:
        for block in blocks:
            file.write(block)
            if file.tell() > MAX_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
