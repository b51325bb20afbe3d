"""Users' files as text, and their words in messages."""

import difflib
import io
import json
from collections.abc import Iterable
from pathlib import Path

from zonemesh.errors import InputError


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


def unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


def quoted(text: object) -> str:
    """A user's value, short and on one line."""
    return repr(text if len(text := str(text)) <= 60 else text[:57] + "…")


def choices(wrong: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(wrong, known, n=1)
    return (f"did you mean {close[0]!r}? " if close else "") + f"choose from {', '.join(known)}"
