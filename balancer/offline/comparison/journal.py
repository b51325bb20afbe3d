"""Keeps the finished runs of a study on disk, so that a study that was stopped can go on."""

import contextlib
import hashlib
import json
import sys
from dataclasses import asdict, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from zonemesh import balancer
from zonemesh.balancer.model.scores import Figures
from zonemesh.balancer.offline.comparison.runs import HeaviestFrame, Result, Series
from zonemesh.text import writing

_PREFIX = "unfinished"


class Journal:
    """A line of JSON for each finished run, under a key that changes with anything it depends on.

    Args:
        folder: where the study's files go. Every journal in it is read.
        tag: tells this study's journal from another's.
    """

    def __init__(self, folder: Path, tag: str = "study") -> None:
        self.path = folder / f"{_PREFIX}-{tag}.jsonl"

    def read(self) -> dict[str, Result]:
        results = {}
        for path in self._paths():
            with path.open("rb") as lines:
                for line in lines:
                    # A kill can cut the last line short. That run is simply made again.
                    with contextlib.suppress(ValueError, KeyError, TypeError):
                        entry = json.loads(line)
                        results[entry["key"]] = _result(entry["result"])
        return results

    def add(self, key: str, result: Result) -> None:
        line = json.dumps({"key": key, "result": asdict(result)}, default=np.ndarray.tolist)
        with writing(self.path), self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")

    def remove(self) -> None:
        for path in self._paths():
            path.unlink()

    def _paths(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{_PREFIX}-*.jsonl"))


def fingerprint(*values: object) -> str:
    """A hash of values, and of the code and files that strategies and scenarios among them use."""
    return hashlib.sha256(repr([_own_code(), *map(_described, values)]).encode()).hexdigest()[:32]


def _described(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, dict):
        return [(key, _described(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return [_described(each) for each in value]
    if isinstance(value, str | Path):
        return str(value), _stamp(Path(value))  # A setting may name a file, such as a policy.
    if value is None or isinstance(value, int | float):
        return value
    kind = type(value)
    source = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if not (source and is_dataclass(value)):
        code = hashlib.sha256(cloudpickle.dumps(value)).hexdigest()
    else:
        code = repr([_described(getattr(value, field.name, None)) for field in fields(value)])
    beside = sorted(Path(source).parent.glob("*.py")) if source else []
    return kind.__qualname__, code, [_stamp(path) for path in beside]


@cache
def _own_code() -> object:
    return [_stamp(path) for path in sorted(Path(balancer.__file__).parent.rglob("*.py"))]


def _stamp(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            return path.stat().st_size, path.stat().st_mtime_ns
    return None


def _result(stored: dict[str, Any]) -> Result:
    heaviest = stored["heaviest"]
    rebuilt: dict[str, Any] = {
        "figures": Figures(**stored["figures"]),
        "series": Series(**{name: np.array(values) for name, values in stored["series"].items()}),
        "heaviest": HeaviestFrame(
            heaviest["time"], np.array(heaviest["weights"]), np.array(heaviest["owners"], np.int32)
        ),
        "plan_log": [(time, np.array(owners, np.int32)) for time, owners in stored["plan_log"]],
    }
    return Result(**stored | rebuilt)
