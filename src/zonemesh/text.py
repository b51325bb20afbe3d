"""Reads users' text files, and puts users' words into messages."""

import difflib
import io
import json
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zonemesh.errors import InputError

# In [1,200, 2,400] TOML sees four servers, where the writer meant two.
_GROUPED_DIGITS = re.compile(
    r"^[^#\n]*capacities\W*\[(?=[^]]*\d,\s+\d)[^]#]*?(\d+,\d+)", re.I | re.M
)


def as_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    """Unicode with plain line ends. Stray bytes stay distinct, as they may be part of an id."""
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "backslashreplace")


def read_text(path: Path, limit: int) -> str:
    """A whole file of at most `limit` characters."""
    try:
        with path.open("rb") as stream, as_text(stream) as file:
            text = file.read(limit + 1)
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from error
    if len(text) > limit:
        raise InputError(f"{path} is longer than the limit of {limit:,} characters")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's content. An error shows the line at fault."""
    text = read_text(path, 1_000_000)
    if grouped := _GROUPED_DIGITS.search(text):
        raise InputError(
            f"{path}: is {grouped[1]} one capacity or two? Write numbers as 1200 or 2.5, "
            "with a comma and a space between them"
        )
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        shown = ": " + quoted(text.split("\n")[int(line[1]) - 1]) if line else ""
        raise InputError(f"{path} is not valid TOML: {error}{shown}") from error


def unreadable(path: Path | str, error: Exception) -> InputError:
    return InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write to `path` into an InputError."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error


def printable(text: str) -> str:
    """A user's text on one line, with a space for each control character."""
    return "".join(each if each.isprintable() else " " for each in text)


def print_comments(lines: Iterable[str]) -> None:
    """Print lines to standard error after a `#`, so that it can be saved as a TOML file."""
    for line in lines:
        print(f"# {printable(line)}", file=sys.stderr, flush=True)


def quoted(text: object) -> str:
    """A user's value, short and on one line."""
    return repr(text if len(text := str(text)) <= 60 else text[:57] + "…")


def choices(wrong: str, known: Iterable[str]) -> str:
    """The end of an error message: the known words, with the closest to `wrong` first."""
    known = list(known)
    close = difflib.get_close_matches(wrong, known, n=1)
    return (f"did you mean {close[0]!r}? " if close else "") + f"choose from {', '.join(known)}"
