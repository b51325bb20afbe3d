import json

import numpy as np
from click.testing import CliRunner

from tests.balancer.strategies.crowds import written
from zonemesh.balancer.model.scores import fragment_cells
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.papers.park import as_described, as_first_published
from zonemesh.balancer.offline.papers.park_setting import SETUP, park_snapshot
from zonemesh.cli.commands.reproduce import command


def test_every_avatar_weighs_as_much_as_there_are_avatars():
    load = park_snapshot(0).latest
    assert load.heads.sum() == 750
    assert (load.weights == load.heads * 750).all()


def test_avatars_keep_walking_inside_the_world():
    frames = [frame.xy for frame in scenario_case("park", setup=SETUP, seconds=400).frames()]
    assert 0 <= np.min(frames) < np.max(frames) <= 750
    assert np.median(np.hypot(*(frames[-1] - frames[-2]).T)).round(6) == 4


def test_as_described_a_boxed_in_region_ends_where_the_original_jumps():
    snapshot = written([1, 9, 2], [3, 1])
    assert as_described(snapshot).tolist() == [-1, 0, 1]
    assert as_first_published(snapshot).tolist() == [1, 0, 1]


def test_as_described_the_fragments_are_exactly_the_unowned_cells():
    for seed in range(5):
        owners = as_described(park_snapshot(seed))
        assert (fragment_cells(SETUP.world, owners) == (owners == -1)).all()


def test_the_command_keeps_every_division_and_takes_further_strategies():
    arguments = ["park", "--divisions", "3", "-s", "static"]
    divisions = json.loads(CliRunner().invoke(command, [*arguments, "--json"]).stdout)["divisions"]
    assert [len(runs) for runs in divisions.values()] == [3] * 5
    assert [run["fragments"] for run in divisions["static"]] == [0, 0, 0]
    paper, ours = (divisions[name] for name in divisions if name.startswith("ppo-walker"))
    assert sum(run["fragments"] for run in paper) > sum(run["fragments"] for run in ours) + 10
    assert "13.85 (7–29)" in CliRunner().invoke(command, arguments).stdout
