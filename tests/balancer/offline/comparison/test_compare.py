import csv
import io
import json
import math
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.balancer.strategies.crowds import islands
from zonemesh.balancer.offline.cases import case_from
from zonemesh.balancer.offline.comparison.batches import Source, compare_sources
from zonemesh.balancer.offline.comparison.compare import compare
from zonemesh.balancer.offline.comparison.exports import as_csv, as_json, as_text
from zonemesh.balancer.offline.comparison.report import render_report
from zonemesh.balancer.offline.comparison.results import Estimate
from zonemesh.balancer.offline.simulator import Simulation, planner_for
from zonemesh.balancer.strategies.published.kdtree import KdTree
from zonemesh.balancer.strategies.published.progrega import Progrega
from zonemesh.balancer.strategies.static import Static
from zonemesh.world.files import read_setup
from zonemesh.world.grid import Setup

SHORT = {"avatars": 200, "seconds": 20}
SCORING = Path(__file__).parents[3] / "data" / "scoring"
HOSTILE = '=cmd|"<img src=x onerror=alert(1)>'


@dataclass(frozen=True)
class Brittle(Static):
    tolerance: float = 0.0

    def propose(self, snapshot, seed):
        if snapshot.time >= 10:
            raise RuntimeError("<b>out of ideas</b>")
        return super().propose(snapshot, seed)


@pytest.fixture(scope="module")
def mixed():
    strategies = {HOSTILE: Progrega(), "brittle": Brittle(), "kdtree": KdTree()}
    setup = Setup(islands(), (100.0, 200.0, 300.0))
    return compare(["towns", "roam"], strategies, [0, 1], setup=setup, jobs=1, **SHORT)


def test_each_run_has_the_figures_that_the_simulator_gives_alone():
    comparison = compare(["armies"], ["kdtree", "progrega"], [3, 4], jobs=1, **SHORT)
    assert len(comparison.runs) == 4
    for run in comparison.runs:
        case = case_from("armies", seed=run.seed, **SHORT)
        planner = planner_for({"kdtree": KdTree(), "progrega": Progrega()}[run.strategy], run.seed)
        assert run.result.figures == Simulation(case.setup, planner, case.timing).run(case.loads())
        assert run.result.series.time.tolist() == [5, 10, 15, 20]
        assert run.result.series.peak.mean() == pytest.approx(run.result.figures.peak)
        assert run.result.series.cross.mean() == pytest.approx(run.result.figures.cross)
        handoffs = run.result.figures.forced + run.result.figures.walked
        assert run.result.series.handoffs.mean() == pytest.approx(handoffs)


@pytest.mark.slow
def test_processes_give_the_same_results_in_the_same_order():
    shares = []
    alone, spread = (
        compare(["event"], ["static", "kdtree"], [0], jobs=jobs, progress=shares.append, **SHORT)
        for jobs in (1, 2)
    )
    assert [run.result.figures for run in alone.runs] == [run.result.figures for run in spread.runs]
    assert shares[0] < shares[-1] == 1


def test_a_traces_loads_are_computed_once_for_all_strategies_and_seeds():
    case, passes = case_from(str(SCORING / "trace.csv"), read_setup(SCORING / "world.toml")), []
    counted = replace(case, loads=lambda: passes.append(1) or case.loads())
    source = Source("trace", lambda seed: counted, seeded=False)
    comparison = compare_sources([source], {"a": Static(), "b": KdTree()}, range(3), jobs=1)
    assert (len(comparison.runs), len(passes)) == (6, 1)


def test_intervals_follow_students_t():
    assert Estimate.of([1, 2, 3]) == Estimate(2, pytest.approx(4.3027 / math.sqrt(3), abs=1e-4))
    assert Estimate.of([1]).text(1) == "1.0"


def test_the_gap_to_the_best_is_paired_by_seed(mixed):
    best, second, _ = mixed.ranked("towns")
    gaps = [second.runs[i].measures["waste"] - best.runs[i].measures["waste"] for i in (0, 1)]
    assert mixed.rows("towns")[second.strategy][1] == Estimate.of(gaps).text(3)


def test_a_failed_run_is_reported_and_spares_the_others(mixed):
    assert len(mixed.failures) == 4
    assert "at 10 s: RuntimeError" in mixed.failures[0]
    assert set(mixed.overall()) == {HOSTILE, "kdtree"}
    wastes = [mixed.summaries[case]["kdtree"].waste for case in ("towns", "roam")]
    assert mixed.overall()["kdtree"] == pytest.approx(np.sqrt(np.prod(wastes)))
    assert as_text(mixed).count("failed") == 2
    assert sum(run["error"] is not None for run in json.loads(as_json(mixed))["runs"]) == 4


def test_csv_keeps_names_from_running_as_formulas(mixed):
    rows = list(csv.DictReader(io.StringIO(as_csv(mixed))))
    assert len(rows) == 12
    assert rows[0]["strategy"] == f"'{HOSTILE}"
    assert float(rows[0]["waste"]) == mixed.runs[0].result.figures.waste


@pytest.mark.slow
def test_frames_with_nobody_in_them_leave_gaps_and_not_nans(tmp_path):
    rows = [f"{t},{i},{10 + 60 * i},10" for t in [*range(4), *range(40, 44)] for i in range(3)]
    (tmp_path / "gappy.csv").write_text("\n".join(["time,id,x,y", *rows]))
    comparison = compare([tmp_path / "gappy.csv"], ["static"], [0], jobs=1)
    assert None in json.loads(as_json(comparison))["runs"][0]["over_time"]["peak"]
    assert not re.search(r"\bnan\b", render_report(comparison)[0])


@pytest.mark.slow
def test_the_report_draws_in_a_browser_and_loads_nothing(mixed, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    (report := tmp_path / "report.html").write_text(render_report(mixed)[0], "utf-8")
    requests, complaints = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.as_uri())
        assert page.locator("img, b, script").count() == 0
        assert HOSTILE in page.inner_text("main")
        assert page.locator(".chart > svg").count() == 2 * 4
        assert page.locator(".chart > svg").first.bounding_box()["width"] > 500
        assert page.inner_text("h1") == mixed.finding
    assert (requests, complaints) == ([report.as_uri()], [])
