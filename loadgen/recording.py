"""A live cluster's movement, written as a trace."""

import itertools
import json
import math
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zonemesh.arrays import FloatArray, Positions
from zonemesh.balancer.offline.traces.writer import TraceWriter
from zonemesh.loadgen.api import Api, Unavailable
from zonemesh.world.files import setup_toml
from zonemesh.world.grid import Setup, World


@dataclass
class Progress:
    """How much has been recorded."""

    seconds: float = 0.0
    rows: int = 0
    missed: int = 0
    """Frames that the cluster did not give in time."""


def world_files(setup: Setup, trace: Path) -> dict[Path, str]:
    """The world file that goes beside a trace, then its map if it has one, each with its text."""
    if not setup.capacities:
        raise Unavailable("the cluster has no cell server yet")
    stem, ground = re.sub(r"(\.(csv|tsv|txt|gz|zst|xz|bz2))+$", "", trace.name), setup.world.ground
    world, text = trace.with_name(f"{stem}.toml"), setup_toml(setup)
    if ground is None:
        return {world: text}
    named = f"[world]\nmap = {json.dumps(f'{stem}.map', ensure_ascii=False)}\n"
    head = "type octile\nheight {}\nwidth {}\nmap\n".format(*ground.shape)
    rows = "".join("".join(row) + "\n" for row in np.where(ground, ".", "@").tolist())
    return {world: text.replace("[world]\n", named), world.with_suffix(".map"): head + rows}


def record(
    api: Api, writer: TraceWriter, step: float, seconds: float | None, stop: threading.Event
) -> Iterator[Progress]:
    """Write a frame every `step` from time 0. A change of leader costs only a few frames."""
    began, progress = time.monotonic(), Progress()
    world = api.layout().setup.world if writer.with_costs else None
    last = math.inf if seconds is None else int(seconds / step + 1e-9)
    for frame in itertools.takewhile(lambda frame: frame <= last, itertools.count()):
        early = began + frame * step - time.monotonic()
        if stop.wait(max(0.0, early)):
            return
        progress.seconds = round(frame * step, 6)
        try:
            if early < -step:
                raise Unavailable("the frame is overdue")
            ids, xy = api.positions()
            costs = _costs_at(api, world, xy) if world else ()
        except Unavailable:
            progress.missed += 1
        else:
            writer.write(progress.seconds, ids, xy, costs)
            progress.rows += len(ids)
        yield progress


def _costs_at(api: Api, world: World, xy: Positions) -> FloatArray:
    """Each entity gets its cell's mean cost, or the world's if the cell was reported empty."""
    load, cells = api.get("load"), world.cell_of(xy)
    if load["costs"] is None:
        raise Unavailable("the fleet is not balanced by cost just now")
    costs, heads = np.array(load["costs"]), np.array(load["heads"])
    usual = costs.sum() / max(heads.sum(), 1)
    return np.where(heads > 0, costs / np.maximum(heads, 1), usual)[cells]
