from dataclasses import dataclass

import numpy as np
import pytest

from zonemesh.balancer.model.load import Frame
from zonemesh.balancer.offline.cases import case_from
from zonemesh.balancer.offline.scenarios.contract import Scenario
from zonemesh.errors import InputError


@dataclass(frozen=True)
class Line(Scenario):
    speed: float = 1.0

    def frames(self, stage, times):
        return (Frame(time, [4, 9], [[self.speed * time, 0], [0, 0]]) for time in times)


def last_x(source):
    return list(case_from(source, seconds=3).frames())[-1].xy[0, 0]


def test_a_scenario_is_named_as_a_class_with_settings_or_given_as_an_object():
    sources = f"{__name__}:Line", f"{__name__}:Line:speed=2.5", Line, Line(speed=4)
    assert list(map(last_x, sources)) == [3, 7.5, 3, 12]


def test_an_installed_package_adds_a_scenario_by_name(tmp_path, monkeypatch):
    (info := tmp_path / "lines-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lines\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[zonemesh.scenarios]\nline = {__name__}:Line\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert last_x("line:speed=2") == 6


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([], "gave none at 0 s"),
        ([Frame(0, [1, 2], [1, 2])], r"shape \(n, 2\)"),
        ([Frame(0, [1, 1], np.zeros((2, 2)))], "twice"),
        ([Frame(0, [], []), Frame(1, [1], [[np.nan, 0]])], "at 1 s: a position"),
    ],
)
def test_a_frame_that_breaks_the_contract_is_named(frames, cause):
    broken = type("Broken", (Scenario,), {"frames": lambda *_: frames})
    with pytest.raises(InputError, match=cause):
        list(case_from(broken).loads())
