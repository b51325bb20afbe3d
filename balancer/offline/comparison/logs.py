"""The files that `simulate` writes as it goes: each plan, and each avatar's server."""

import csv
import itertools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import numpy as np

from zonemesh.balancer.offline.cases import Case
from zonemesh.balancer.offline.comparison.exports import inert
from zonemesh.balancer.offline.simulator import Moment
from zonemesh.errors import InputError
from zonemesh.text import writing

Log = Callable[[Moment], None]
"""Is given each simulated frame."""


@contextmanager
def plan_log(path: Path) -> Iterator[Log]:
    """Write a line of JSON for each plan that is made."""

    def log(moment: Moment) -> None:
        if moment.plan_seconds is not None:
            line = {"time": round(moment.time, 6), "owners": moment.owners.tolist()}
            with writing(path):
                file.write(json.dumps(line) + "\n")

    with _opened(path) as file:
        yield log


@contextmanager
def owner_log(path: Path, case: Case) -> Iterator[Log]:
    """Write time,id,server for each avatar in each frame, with a trace's own ids."""
    if case.has_own_load_model:
        raise InputError(f"{case.name} gives only loads by cell, so it has no --owners")
    names = np.array([inert(name) for name in case.trace.id_names], object) if case.trace else None

    def log(moment: Moment) -> None:
        assert moment.load.avatars is not None
        ids, time = moment.load.avatars.frame.ids, f"{round(moment.time, 6):.16g}"
        shown = (ids if names is None else names[ids]).tolist()
        with writing(path):
            rows.writerows(zip(itertools.repeat(time), shown, moment.avatar_servers.tolist()))

    with _opened(path) as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["time", "id", "server"])
        yield log


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """Unlike `with writing(path), path.open()`, this leaves a strategy's own OSError alone."""
    with writing(path):
        file = path.open("w", encoding="utf-8", newline="")
    try:
        yield file
    finally:
        with writing(path):
            file.close()
