"""Studies and single runs from Python: data frames, sweeps, study files and notebooks."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from jupyter_client.manager import run_kernel

from zonemesh.balancer.offline.comparison.compare import compare
from zonemesh.balancer.offline.comparison.journal import fingerprint
from zonemesh.balancer.offline.comparison.simulate import simulate
from zonemesh.balancer.offline.comparison.sweeps import TOLERANCES
from zonemesh.balancer.strategies.static import Static
from zonemesh.errors import InputError
from zonemesh.world.files import read_setup

SCORING = Path(__file__).parents[3] / "data" / "scoring"
TRACE, WORLD = SCORING / "trace.csv", SCORING / "world.toml"
SHORT = {"avatars": 100, "seconds": 12}


def waste(*arguments, **options):
    return simulate(*arguments, **options).figures["waste"][0]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_data_frame_gives_the_files_figures_as_data_frames_of_its_own_kind(library):
    found = simulate(library.read_csv(TRACE), "kdtree", world=WORLD)
    assert found.figures["waste"][0] == waste(TRACE, "kdtree", world=WORLD)
    assert found.series["peak"].mean() == pytest.approx(found.figures["peak"][0])
    assert len(found.plans) == found.figures["plans"][0] * found.setup.world.cells
    study = compare({"mine": library.read_csv(TRACE)}, ["kdtree", Static], 1, world=WORLD, jobs=1)
    assert list(study.figures["strategy"]) == ["kdtree", "Static"]
    assert list(study.ranking["waste"]) == sorted(study.figures["waste"])
    assert study.figures["waste"][0] == found.figures["waste"][0]
    assert list(study.plans["server"][: len(found.plans)]) == list(found.plans["server"])
    for frame in (found.plans, study.ranking, study.figures, study.series, study.plans):
        assert isinstance(frame, library.DataFrame)


def test_a_sweep_tries_every_combination_and_equals_runs_made_by_hand(tmp_path):
    sweep = {"servers": [2, 3], "cell_size": [25], "kdtree.tolerance": ["1.05", 2]}
    found = compare(TRACE, ["kdtree", "static"], 1, sweep=sweep, jobs=1).figures
    assert len(found) == 2 * (2 + 1)
    world = simulate(TRACE).setup
    (left, bottom), (width, height) = world.world.origin, world.world.size
    (tmp_path / "w.toml").write_text(
        f"[world]\ncolumns = {-(-width // 25)}\nrows = {-(-height // 25)}\ncell_size = 25\n"
        f"view_radius = {world.world.view_radius}\norigin = [{left}, {bottom}]\n"
        f"[servers]\ncapacities = {[world.capacities[0]] * 3}"
    )
    (row,) = found[(found["servers"] == 3) & (found["kdtree.tolerance"] == 2)].itertuples()
    assert row.waste == waste(TRACE, "kdtree:tolerance=2", world=tmp_path / "w.toml")


def test_each_strategy_gets_its_best_tolerance_unless_it_names_one():
    found = compare(
        "armies", ["kdtree", "kdtree:tolerance=3"], 1, best_tolerance=True, jobs=1, **SHORT
    )
    wastes = {each: waste("armies", f"kdtree:tolerance={each}", **SHORT) for each in TOLERANCES}
    best, fixed = found.figures.itertuples()
    assert (best.waste, wastes[best.tolerance], fixed.tolerance) == (*[min(wastes.values())] * 2, 3)
    assert len(set(wastes.values())) > 1


def test_a_study_file_gives_each_case_its_own_options(tmp_path):
    renamed = TRACE.read_text().replace("time,id,x,y", "when,who,x,y")
    (tmp_path / "renamed.csv").write_text(renamed)
    (tmp_path / "renamed.toml").write_text(
        WORLD.read_text() + "\n[trace]\ncolumns = 'time=when,id=who'"
    )
    (study := tmp_path / "study.toml").write_text(
        """strategies = ["kdtree"]
        seeds = 1
        every = 4
        [[cases]]
        source = "renamed.csv"
        step = 2
        [[cases]]
        source = "towns"
        name = "few"
        avatars = 50
        seconds = 9"""
    )
    found = compare(study, jobs=1).figures
    assert dict(zip(found["case"], found["waste"], strict=True)) == {
        "renamed.csv": waste(TRACE, "kdtree", world=WORLD, step=2, every=4),
        "few": waste("towns", "kdtree", avatars=50, seconds=9, every=4),
    }
    study.write_text(study.read_text().replace("step", "stpe"))
    with pytest.raises(InputError, match="did you mean 'step'"):
        compare(study)


@dataclass(frozen=True)
class Stored(Static):
    file: str = ""


def test_a_finished_run_is_not_reused_once_a_setting_or_the_file_that_it_names_changes(tmp_path):
    (policy := tmp_path / "policy").write_text("1")
    before = fingerprint(Stored(file=str(policy)))
    assert before == fingerprint(Stored(file=str(policy)))
    assert before != fingerprint(Stored(file=str(policy), tolerance=2))
    policy.write_text("22")
    assert before != fingerprint(Stored(file=str(policy)))


NOTEBOOK = """
import numpy as np, zonemesh

class Stripes(zonemesh.Strategy):
    def propose(self, snapshot, seed):
        return np.arange(snapshot.world.cells) * snapshot.servers // snapshot.world.cells

found = zonemesh.compare("roam", [Stripes(), "static"], 2, jobs=2, avatars=50, seconds=6)
assert (found.failures, len(found.figures)) == ([], 4)
"""


@pytest.mark.slow
def test_a_class_defined_in_a_notebook_runs_in_other_processes():
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(NOTEBOOK, timeout=200)["content"]
    assert reply["status"] == "ok", reply["evalue"]


def test_advice_for_one_of_several_traces_says_how_to_set_it_for_that_one_alone():
    with pytest.raises(InputError, match=r"(?s)unit=1/RATE.*under \[trace\]"):
        compare([TRACE, SCORING.parent / "cases" / "ticks.csv"], ["static"], 1, jobs=1)


def test_a_world_made_in_python_needs_its_servers():
    setup = read_setup(WORLD)
    with pytest.raises(InputError, match="what read_setup returns"):
        waste(TRACE, "kdtree", world=setup.world)
    assert waste(TRACE, "kdtree", world=setup) == waste(TRACE, "kdtree", world=WORLD)
