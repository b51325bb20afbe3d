import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

CHAOS = [sys.executable, "-m", "zonemesh", "chaos"]


@pytest.mark.timeout(600)
def test_a_short_run_of_chaos_finds_no_violation():
    small = ["--faults=6", "--servers=3", "--bots=20", "--json"]
    run = subprocess.run([*CHAOS, *small], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    report = json.loads(run.stdout)
    assert report["violations"] == []
    assert set(report["summaries"]) == {
        *(f"kill {victim}" for victim in ("cell", "gateway", "leader", "redis")),
        *("freeze cell", "cut cell", "all"),
    }
    assert min(report["inputs"], report["gifts"], report["handoffs"]) > 0


def test_an_unknown_fault_is_refused_with_the_choices():
    run = subprocess.run([*CHAOS, "--only=flood"], capture_output=True, text=True)
    assert run.returncode == 2
    assert "no fault is named 'flood'" in run.stderr and "kill cell" in run.stderr
