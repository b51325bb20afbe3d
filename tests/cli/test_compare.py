import json
from pathlib import Path

import pytest
from click.testing import CliRunner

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


def test_it_prints_intervals_and_never_overwrites_an_earlier_report():
    assert "±" in run("towns", "-s", "static,kdtree").stdout
    printed = json.loads(run("roam", "-s", "static", "--json").stdout)
    assert printed == json.loads(Path("comparison-2/results.json").read_text())
    assert {path.name for path in Path("comparison").iterdir()} == {
        "results.json",
        "runs.csv",
        "report.html",
    }
    assert "towns" in Path("comparison/report.html").read_text()


def test_a_failed_strategy_gives_status_1_and_still_a_report():
    result = run("towns", "-s", "static,tests.balancer.comparison.test_compare:Brittle")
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
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(arguments, cause):
    with pytest.raises(InputError, match=cause):
        run("-s", "static", *arguments)
    assert not list(Path().iterdir())
