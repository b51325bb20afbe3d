"""The cases on which planners are compared."""

from dataclasses import replace
from functools import partial

from benchmarks.data_sets import DATA_SETS
from zonemesh.balancer.model.load import loads_of
from zonemesh.balancer.offline.cases import Case, scenario_case, trace_case
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS
from zonemesh.world.files import read_setup
from zonemesh.world.grid import Setup, World

TRACES = {
    "shooter_round": ("traces/shooter_round.csv.gz", 2.0, 6.0),
    "battle_royale": ("traces/battle_royale.csv.gz", 3.0, 6.0),
    "harbour": ("traces/harbour.csv.gz", 10.0, 60.0),
    "lanes": ("cases/lanes.csv.gz", 0.5, 5.0),
    "students": ("traces/ucy_students003.txt", 0.4, 4.8),
}
"""Each trace's file among the data sets, and the seconds between its frames and its plans."""

GROUPS = {
    "small": [f"{name} small" for name in BENCHMARKS],
    "medium": [f"{name} medium" for name in BENCHMARKS],
    "turnover": [f"{name} small" for name in ("corridors", "concourse", "camps")],
    "untuned": [
        f"{name} small" for name in ("commute", "circle", "parties", "waves", "portals", "standing")
    ],
}
if (DATA_SETS / "traces").is_dir():
    GROUPS |= {"traces": [name for name in TRACES if name != "students"], "people": ["students"]}

_FINE_CELLS, _FINE_EVERY = 4, 2.0


def make_case(name: str, seed: int) -> Case:
    """A trace by its name, or a scenario as "name size"."""
    if name not in TRACES:
        scenario, size = name.split()
        return scenario_case(scenario, size, seed)
    file, step, every = TRACES[name]
    path = DATA_SETS / file
    if name == "students":  # Its times are frames of a video, and it has no world file.
        return trace_case(
            path, None, step=step, gap=step, every=every, columns="frame,id,x,y,unit=1/25"
        )
    setup = read_setup(path.with_name(f"{name}.toml"))
    return trace_case(path, setup, step=step, gap=step, every=every)


def with_fine_cells(case: Case) -> Case:
    """The same movement on cells of a quarter the side, planned every 2 s."""
    coarse, timing = case.setup.world, replace(case.timing, every=_FINE_EVERY)
    world: World = replace(
        coarse,
        columns=coarse.columns * _FINE_CELLS,
        rows=coarse.rows * _FINE_CELLS,
        cell_size=coarse.cell_size / _FINE_CELLS,
    )
    # A kd-tree reads no outlook, so only the first frame gets one.
    loads = partial(loads_of, world, case.frames(), timing.step, case.frame_count)
    return replace(case, setup=Setup(world, case.setup.capacities), timing=timing, loads=loads)
