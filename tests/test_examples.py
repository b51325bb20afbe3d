"""The strategy and planning examples, run from a folder outside the package."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.waiting import until

EXAMPLES = Path(__file__).parents[1] / "examples"
ZONEMESH = [sys.executable, "-P", "-m", "zonemesh"]


@pytest.fixture(autouse=True)
def _in_a_users_folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES / "strategy", tmp_path / "mine")
    monkeypatch.chdir(tmp_path / "mine")


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_a_users_strategy_conforms_simulates_and_compares():
    check = "import stripes, zonemesh; zonemesh.check_strategy(stripes.Stripes())"
    output(sys.executable, "-c", check)
    options = ["armies", "--seconds", "20", "--strategy", "stripes:Stripes:upright=true"]
    assert json.loads(output(*ZONEMESH, "simulate", *options, "--json"))["peak"] < 2
    assert "stripes:Stripes" in output(*ZONEMESH, "compare", *options, "--seeds", "2")


def test_an_installed_strategy_can_be_chosen_live_by_name(tmp_path, start_cluster):
    site = str(tmp_path / "site")
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    output(*pip, "--target", site, ".")
    cluster = start_cluster(strategy="static", env={"PYTHONPATH": site})
    token = {"Authorization": f"Bearer {cluster.token}"}
    answer = httpx.put(
        f"{cluster.url}/v1/strategy", json={"name": "stripes"}, headers=token, timeout=60
    )
    assert answer.status_code == 200
    until(lambda: "stripes" in json.dumps(cluster.get("history")))


def test_planning_needs_no_cluster():
    assert output(sys.executable, str(EXAMPLES / "plan.py")).count("fragments=0") == 2
