import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from tests.data_sets import data_set
from zonemesh.balancer.offline.cases import case_from, scenario_case, trace_case
from zonemesh.balancer.offline.scenarios.registry import BENCHMARKS
from zonemesh.balancer.offline.simulator import Simulation
from zonemesh.balancer.offline.traces.writer import TraceWriter
from zonemesh.errors import InputError
from zonemesh.world.files import read_setup, setup_toml
from zonemesh.world.grid import DEFAULT_SETUP, Setup, World

SCORING = Path(__file__).parents[2] / "data" / "scoring"


def scored(case, planner):
    return asdict(Simulation(case.setup, planner, case.timing).run(case.loads()))


def written(path, frames):
    with TraceWriter(path) as writer:
        for time, xy in frames:
            writer.write(time, np.arange(len(xy)), xy)
    return path


def used(case):
    return np.mean([load.weights.sum() for load in case.loads()]) / sum(case.setup.capacities)


def test_the_worked_case_gets_its_figures():
    plans = map(json.loads, (SCORING / "plans.jsonl").read_text().splitlines())
    owners = {plan["time"]: np.array(plan["owners"], np.int32) for plan in plans}
    case = trace_case(SCORING / "trace.csv", read_setup(SCORING / "world.toml"))
    figures = scored(case, lambda snapshot: owners.get(snapshot.time))
    expected = json.loads((SCORING / "expected.json").read_text())
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_worked_case_with_absences_gets_its_figures():
    setup = read_setup(data_set("traces/shooter_round.toml"))
    case = trace_case(data_set("traces/shooter_round.csv.gz"), setup, step=2, gap=2)
    figures = scored(case, lambda _: np.arange(256, dtype=np.int32) % 16 // 4)
    expected = {"waste": 2.45, "peak": 3.2737, "cross": 0.1568, "overload": 0.9695}
    expected |= {"fragments": 0, "fragment_groups": 0, "forced": 0, "walked": 0.1938}
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=5e-5)


def test_pedestrians_with_no_header_are_all_read():
    path = data_set("traces/ucy_students003.txt")
    case = trace_case(path, step=0.4, gap=0.4, columns="frame,id,x,y,unit=1/25")
    assert sum(len(frame.ids) for frame in case.frames()) == len(np.loadtxt(path))


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_fleet_is_about_70_percent_used(name):
    case = scenario_case(name, seed=3, step=5)
    assert used(case) == pytest.approx(0.7, abs=0.02)
    assert np.divide(case.setup.capacities, case.setup.capacities[0]).tolist() == [*range(1, 9)]


def test_with_no_world_or_size_a_scenario_plays_in_the_default_world():
    case = case_from("Towns")
    assert (case.setup, case.frame_count) == (DEFAULT_SETUP, 301)


@pytest.mark.parametrize(("interval", "step", "gap"), [(2, 1, 6), (0.1, 1, 1)])
def test_the_default_gap_is_three_intervals_and_at_least_a_step(tmp_path, interval, step, gap):
    path = written(tmp_path / "t.csv", [(7 + n * interval, [[n, n]]) for n in range(30)])
    case = trace_case(path, step=step)
    assert (case.gap, case.timing.start) == (pytest.approx(gap), 7)


def test_a_fitted_world_holds_the_crowd_ignores_a_stray_and_can_be_saved(tmp_path):
    crowd = np.random.default_rng(0).random((5, 300, 2)) * (0.9, 0.3) + (-70.1, 5e3)
    crowd[2, 0] = 99999
    case = trace_case(written(tmp_path / "t.csv", enumerate(crowd)))
    world = case.setup.world
    assert (crowd[0] >= world.origin).all()
    assert (crowd[0] <= np.add(world.origin, world.size)).all()
    assert world.size[0] < 1.2
    assert used(case) == pytest.approx(0.7, abs=0.02)
    (tmp_path / "world.toml").write_text(setup_toml(case.setup))
    saved = trace_case(tmp_path / "t.csv", read_setup(tmp_path / "world.toml"))
    assert (case.fitted_toml, saved.fitted_toml) == (setup_toml(case.setup), "")
    assert [load.weights.tolist() for load in saved.loads()] == [
        load.weights.tolist() for load in case.loads()
    ]


def test_a_crowd_on_one_point_gets_a_world(tmp_path):
    case = trace_case(written(tmp_path / "t.csv", [(0, [[3, 3]]), (1, [[3, 3]])]))
    assert [load.weights.sum() for load in case.loads()] == [1, 1]


@pytest.mark.parametrize(
    ("world", "settings", "cause"),
    [
        (World(origin=(500, 0)), {}, "100% of the positions are outside.*x 10 to 20"),
        (World(ground=np.array([[False], [True]])), {}, "cells that the map closes"),
        (World(), {"step": 20}, "no frame to score"),
        (World(), {"step": 3, "gap": 0.5}, "raise --gap"),
        (World(), {"columns": "unit=d", "step": 0.1}, "limit of 5,000,000 frames"),
        (World(), {"columns": "unit=100"}, "every 1000 s.*unit=ms"),
        (World(), {"every": float("nan")}, "every must be"),
    ],
)
def test_a_trace_that_would_score_nothing_true_is_refused(tmp_path, world, settings, cause):
    path = written(tmp_path / "t.csv", [(time, [[10, 10], [20, 20]]) for time in (0, 10)])
    with pytest.raises(InputError, match=cause):
        trace_case(path, Setup(world, (1.0,)), **settings)


def test_a_trace_takes_its_options_from_the_file_beside_it_unless_they_are_given(tmp_path):
    path = written(tmp_path / "t.1.csv.gz", [(time, [[10, 10]]) for time in range(0, 9000, 1000)])
    beside = tmp_path / "t.1.toml"
    beside.write_text("[world]\nrows = 3\n[trace]\ncolumns = 'unit=ms'\nstep = 2\nfrom = 2")
    case = case_from(path)
    assert (case.setup.world.rows, case.frame_count, case.timing.start) == (3, 4, 2)
    case = case_from(path, DEFAULT_SETUP, step=1)
    assert (case.setup.world.rows, case.frame_count) == (15, 7)
    beside.write_text("")  # as `2> t.1.toml` leaves it
    assert case_from(path, columns="unit=ms").fitted_toml
    beside.write_text("step = 2")
    with pytest.raises(InputError, match=r"step belongs under the line \[trace\]"):
        case_from(path)


def test_on_a_map_alone_a_traces_positions_count_tiles_and_the_world_can_be_saved(tmp_path):
    rows = ["." * 20 + "@" * 21] * 31
    (level := tmp_path / "level.map").write_text("\n".join(["height 31", "width 41", "map", *rows]))
    case = case_from(
        written(tmp_path / "t.csv", [(t, [[19.5, 30.5], [t, 1]]) for t in (0, 1)]), world=level
    )
    world = case.setup.world
    assert (world.columns, world.rows, world.cell_size, world.open.sum()) == (21, 16, 2, 160)
    (tmp_path / "saved.toml").write_text(case.fitted_toml)
    assert np.array_equal(read_setup(tmp_path / "saved.toml").world.ground, world.ground)
    assert case_from("roam", world=level).setup.world.size == (21 * 50, 16 * 50)
