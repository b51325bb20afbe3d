import json
import subprocess
import sys

import pytest

from zonemesh.loadgen.chaos import run
from zonemesh.loadgen.chaos.faults import Action, Fault
from zonemesh.services.runtime import event_loop

pytestmark = pytest.mark.slow

CHAOS = [sys.executable, "-m", "zonemesh", "chaos"]


@pytest.mark.timeout(600)
def test_a_short_run_of_chaos_finds_no_violation():
    small = ["--faults=6", "--servers=3", "--bots=20", "--json"]
    ran = subprocess.run([*CHAOS, *small], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    report = json.loads(ran.stdout)
    assert report["violations"] == []
    assert set(report["summaries"]) == {
        *(f"kill {victim}" for victim in ("cell", "gateway", "leader", "redis")),
        *("freeze cell", "cut cell", "all"),
    }
    assert min(report["inputs"], report["gifts"], report["handoffs"]) > 0


def test_an_unknown_fault_is_refused_with_the_choices():
    ran = subprocess.run([*CHAOS, "--only=flood"], capture_output=True, text=True)
    assert ran.returncode == 2
    assert "no fault is named 'flood'" in ran.stderr and "kill cell" in ran.stderr


def test_a_server_that_is_added_follows_a_failover_of_redis(tmp_path, monkeypatch):
    kinds = Action("resize", "fleet"), Action("fail over", "redis")
    monkeypatch.setattr(run, "faults", lambda _: (Fault((kind,), 0.0) for kind in kinds))
    report = run.Report()
    event_loop.run(run.run_chaos(tmp_path, report, run.Subject(), count=2, bots=10, servers=2))
    assert (len(report.results), report.violations) == (2, [])
