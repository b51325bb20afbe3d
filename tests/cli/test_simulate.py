import json
import subprocess
import sys
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from zonemesh.balancer.model.scores import Figures
from zonemesh.balancer.offline.cases import trace_case
from zonemesh.balancer.offline.simulator import Simulation
from zonemesh.balancer.strategies.static import Static
from zonemesh.cli.commands.simulate import command
from zonemesh.world.files import read_setup

TRACE = Path(__file__).parents[1] / "data" / "scoring" / "trace.csv"
CASES = TRACE.parents[1] / "cases"


@dataclass(frozen=True)
class Chatty(Static):
    def propose(self, snapshot, seed):
        print("thinking")
        return super().propose(snapshot, seed)


@dataclass(frozen=True)
class Nonsense(Static):
    def propose(self, snapshot, seed):
        return np.zeros(3, np.int32)


def simulate(*arguments, strategy="static"):
    return CliRunner().invoke(command, [*map(str, arguments), "--strategy", strategy])


@pytest.mark.slow
def test_json_is_one_object_and_the_fitted_world_can_be_saved_and_used(tmp_path):
    arguments = [sys.executable, "-m", "zonemesh", "simulate", "/dev/stdin", "--json"]
    first = subprocess.run(
        [*arguments, "--strategy", "static"], input=TRACE.read_bytes(), capture_output=True
    )
    assert list(json.loads(first.stdout)) == [
        *(field.name for field in fields(Figures)),
        "server_hours",
    ]
    (tmp_path / "world.toml").write_bytes(first.stderr)
    again = simulate(TRACE, "--json", "--world", tmp_path / "world.toml")
    assert again.stdout == first.stdout.decode()
    assert again.stderr.splitlines()[1:] == first.stderr.decode().splitlines()[1:2]


def test_what_a_strategy_prints_does_not_spoil_the_json():
    result = simulate("roam", "--seconds", 6, "--json", strategy=f"{__name__}:Chatty")
    assert json.loads(result.stdout)["forced"] == 0
    assert "thinking" in result.stderr


def test_the_written_plans_score_what_was_printed(tmp_path):
    world, path = TRACE.with_name("world.toml"), tmp_path / "plans.jsonl"
    result = simulate(TRACE, "--world", world, "--plans", path, "--json", strategy="kdtree")
    plans = map(json.loads, path.read_text().splitlines())
    owners = {plan["time"]: np.array(plan["owners"], np.int32) for plan in plans}
    case = trace_case(TRACE, read_setup(world))
    figures = Simulation(case.setup, lambda now: owners.get(now.time), case.timing).run(
        case.loads()
    )
    assert json.loads(result.stdout).items() >= asdict(figures).items()


def test_on_a_map_closed_cells_have_no_owner_and_an_island_is_no_fragment(tmp_path):
    (tmp_path / "m.map").write_text("type octile\nheight 1\nwidth 4\nmap\n..@.\n")
    world, plans = tmp_path / "world.toml", tmp_path / "plans.jsonl"
    world.write_text("[world]\ncolumns=4\nrows=1\nmap='m.map'\n[servers]\ncapacities=[9]")
    result = simulate("towns", "--world", world, "--plans", plans, "--avatars", 20, "--seconds", 9)
    assert json.loads(plans.read_text()) == {"time": 0.0, "owners": [0, 0, -1, 0]}
    assert ["fragments", "0.0000"] in [line.split()[:2] for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("arguments", "strategy", "cause"),
    [
        (["twons"], "static", "did you mean 'towns'"),
        (["absent.csv"], "static", "No such file"),
        (["roam", "--gap", 3], "static", "only for traces"),
        ([TRACE, "--size", "large"], "static", "only for scenarios"),
        (["roam", "--from", 0], "static", "--from is only for traces"),
        ([TRACE, "--from", 9, "--until", 3], "static", "before --until"),
        (["roam", "--autoscale", "8:2"], "static", "MIN:MAX"),
        (["roam", "--boot", 5], "static", "needs --autoscale"),
        (["roam", "--step", 0], "static", "step must be"),
        (["roam", "--plans", "/absent/plans"], "static", "cannot write"),
        (["roam", "--every", 1e308, "--step", 0.1], "static", "every must be"),
        (["roam"], f"{__name__}:Nonsense", "no plan"),
    ],
)
def test_a_mistake_is_named(arguments, strategy, cause):
    assert cause in str(simulate(*arguments, strategy=strategy).exception)


def test_plans_never_overwrite_the_trace(tmp_path):
    (copy := tmp_path / "trace.csv").write_bytes(TRACE.read_bytes())
    assert "would overwrite" in str(simulate(copy, "--plans", copy).exception)
    assert copy.read_bytes() == TRACE.read_bytes()


def test_waste_from_quiet_frames_is_pointed_out_and_can_be_left_out():
    arguments = CASES / "quiet_then_busy.csv", "--world", CASES / "four.toml", "--json"
    whole = simulate(*arguments, strategy="kdtree")
    assert "59 of 70 frames with fewer avatars than servers" in whole.stderr
    assert json.loads(whole.stdout)["weighted_peak"] < json.loads(whole.stdout)["peak"] - 1
    busy = simulate(*arguments, "--from", 60, strategy="kdtree")
    assert (json.loads(busy.stdout)["peak"], "Note" in busy.stderr) == (1, False)
    assert "Try fewer servers" in simulate(*arguments, "--until", 30, strategy="kdtree").stderr


def test_owners_are_written_with_the_traces_own_ids(tmp_path):
    rows = [f"{time},{name},{x},10" for time in (7, 8) for name, x in (("ana", 10), ("=bo", 70))]
    (tmp_path / "t.csv").write_text("\n".join(["time,id,x,y", *rows]))
    world = "[world]\ncolumns = 2\nrows = 1\n[servers]\ncapacities = [1, 1]"
    (tmp_path / "t.toml").write_text(world)
    simulate(tmp_path / "t.csv", "--owners", tmp_path / "o.csv", "--plans", tmp_path / "p")
    left, right = json.loads((tmp_path / "p").read_text())["owners"]
    assert sorted((tmp_path / "o.csv").read_text().split()) == [
        *(line for time in (7, 8) for line in (f"{time},'=bo,{right}", f"{time},ana,{left}")),
        "time,id,server",
    ]
