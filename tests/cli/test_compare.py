import json
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from zonemesh.balancer.strategies.static import Static
from zonemesh.cli.commands.compare import command
from zonemesh.cli.options.batch import strategy_texts
from zonemesh.errors import InputError

QUICK = ["--seeds", "2", "--avatars", "100", "--seconds", "12", "--jobs", "1"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(command, [*QUICK, *arguments], catch_exceptions=False)


def test_commas_separate_strategies_but_not_their_settings():
    texts = strategy_texts(["static, progrega:near=1.1,tolerance=2,kdtree:tolerance=1", "static"])
    assert texts == ["static", "progrega:near=1.1,tolerance=2", "kdtree:tolerance=1"]


@pytest.mark.slow
def test_it_prints_intervals_and_never_overwrites_an_earlier_report():
    assert "±" in run("towns", "-s", "static,kdtree").stdout
    printed = json.loads(run("roam", "-s", "static", "--json").stdout)
    assert printed == json.loads(Path("comparison-2/results.json").read_text())
    assert {path.name for path in Path("comparison").iterdir()} == {
        "results.json",
        "runs.csv",
        "report.html",
        "charts",
    }
    assert "kdtree" in "".join(
        ElementTree.parse("comparison/charts/01-towns-waste.svg").getroot().itertext()
    )
    assert "towns" in Path("comparison/report.html").read_text()


@pytest.mark.slow
def test_a_failed_strategy_gives_status_1_and_still_a_report():
    result = run("towns", "-s", "static,tests.balancer.offline.comparison.test_compare:Brittle")
    assert result.exit_code == 1
    assert "out of ideas" in result.stderr
    assert Path("comparison/report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["roam", "twons"], "did you mean 'towns'"),
        (["towns", "-s", "kdtre"], "did you mean 'kdtree'"),
        (["towns", "--gap", "2"], "only for traces"),
        (["towns", "--out", f"{__file__}/inside"], "cannot write"),
        (["towns", "runs.csv", "--out", "."], "would overwrite"),
        (["towns", "--sweep", "sever=2,3"], "did you mean 'servers'"),
        (["towns", "--sweep", "servers=2,many"], "servers is 'many'"),
        (["towns", "--sweep", "gap=1,2"], "none of the cases"),
        (["towns", "world.toml"], "a world file goes after --world"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(arguments, cause):
    with pytest.raises(InputError, match=cause):
        run("-s", "static", *arguments)
    assert not list(Path().iterdir())


@dataclass(frozen=True)
class Interruptible(Static):
    """Notes each run that it starts, and presses Ctrl-C at the second."""

    def propose(self, snapshot, seed):
        with Path("started").open("a") as file:
            file.write("x")
        if Path("started").read_text() == "xx":
            raise KeyboardInterrupt
        return super().propose(snapshot, seed)


@pytest.mark.slow
def test_a_stopped_study_goes_on_where_it_was():
    arguments = "towns", "-s", f"{__name__}:Interruptible:tolerance=1000", "--json"
    assert run(*arguments).exit_code == 1
    resumed = run(*arguments)
    assert (Path("started").read_text(), resumed.exit_code) == ("xxx", 0)
    assert [path.name for path in Path().glob("comparison*")] == ["comparison"]
    runs = [json.loads(result.stdout)["runs"] for result in (resumed, run(*arguments))]
    assert Path("started").read_text() == "xxxxx"
    went_on, afresh = ([each | {"plan_ms": 0} for each in found] for found in runs)
    assert went_on == afresh
