"""Study files: the cases, strategies, seeds and sweeps of a comparison, in TOML."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from zonemesh.balancer.offline.case_options import OPTIONS, checked_options, convert, option_name
from zonemesh.balancer.offline.scenarios.registry import is_scenario
from zonemesh.errors import InputError
from zonemesh.text import choices, quoted, read_toml

_KEYS: dict[str, Any] = {
    "cases": list[str | dict[str, Any]],
    "strategies": list[str],
    "seeds": PositiveInt,
    "seed": NonNegativeInt,
    "sweep": dict[str, Any],
    "best_tolerance": bool,
    "handoff_cost": float,
}
_SOURCE_KEYS = ("source", "trace", "scenario")


def is_study_file(source: object) -> bool:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml"


def read_study(path: Path) -> dict[str, Any]:
    """The values of _KEYS that a file sets, and under `options` those shared by its cases.

    Paths count from the file's folder, where `module:Class` is also looked for.
    """
    document = {option_name(key): value for key, value in read_toml(path).items()}
    try:
        if "cases" not in document:
            raise InputError("a study file lists its [[cases]]; a world file goes after --world")
        for key in document.keys() - _KEYS.keys() - OPTIONS.keys():
            raise InputError(f"unknown key {quoted(key)}; {choices(key, [*_KEYS, *OPTIONS])}")
        study = {
            key: convert(key, document[key], kind) for key, kind in _KEYS.items() if key in document
        }
        shared = {key: value for key, value in document.items() if key not in _KEYS}
        study["options"] = checked_options(shared, path.parent)
        study["cases"] = [_case(each, path.parent) for each in study["cases"]]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    sweep = study.get("sweep", {})
    for key in ("world", "map"):
        if isinstance(sweep.get(key), list):
            sweep[key] = [str(path.parent / str(each)) for each in sweep[key]]
    if (folder := str(path.parent.resolve())) not in sys.path:
        sys.path.append(folder)
    return study


def parse_sweep(texts: Iterable[str]) -> dict[str, list[str]]:
    """Parse the option `--sweep`: each text is `setting=value,value,…`."""
    sweep: dict[str, list[str]] = {}
    for text in texts:
        if not (found := re.fullmatch(r"([^=]+)=(.+)", text)):
            raise InputError(
                f"write --sweep SETTING=VALUE,VALUE, as in servers=4,8, not {quoted(text)}"
            )
        values = [value.strip() for value in found[2].split(",")]
        sweep.setdefault(found[1].strip(), []).extend(filter(None, values))
    return sweep


def _case(written: str | dict[str, Any], folder: Path) -> dict[str, Any]:
    entry = {"source": written} if isinstance(written, str) else dict(written)
    sources = [str(entry.pop(key)) for key in _SOURCE_KEYS if key in entry]
    if len(sources) != 1:
        raise InputError('each case needs one source, such as source = "round.csv"')
    if misplaced := sorted(entry.keys() & _KEYS.keys()):
        raise InputError(f"{misplaced[0]} belongs above the first [[cases]]")
    named = {"name": entry.pop("name")} if "name" in entry else {}
    source = sources[0] if is_scenario(sources[0]) else str(folder / sources[0].replace("\\", "/"))
    return {"source": source, **named, **checked_options(entry, folder)}
