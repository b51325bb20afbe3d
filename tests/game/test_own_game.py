import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.waiting import until
from zonemesh.errors import InputError

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_game"


def test_the_guides_game_passes_the_guides_test(tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "own-game.md").read_text()
    game, test, *_ = re.findall(r"```python\n(.*?)```", guide, re.S)
    (tmp_path / "hunt.py").write_text(game)
    monkeypatch.syspath_prepend(tmp_path)
    exec(test, names := {})
    [run] = [value for name, value in names.items() if name.startswith("test_")]
    run()


@pytest.mark.parametrize("folder", [EXAMPLE, ROOT / "tests" / "data" / "release_1"])
def test_the_example_game_runs_with_todays_client_and_a_released_one(
    start_cluster, tmp_path, monkeypatch, folder
):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "studio"))
    env = {"ZONEMESH_GAME": "pasture:Pasture", "ZONEMESH_DEATH_TIMEOUT": "10"}
    cluster = start_cluster(capacities=(1000, 1000), strategy="static", env=env)

    def sheep():
        return sum(server["avatars"] for server in cluster.get("servers"))

    until(lambda: sheep() == 40)
    busiest = max(cluster.get("servers"), key=lambda server: server["avatars"])
    cluster[busiest["id"]].kill()
    until(lambda: cluster.get("status")["servers"] == 1 and sheep() == 40)

    dog = [sys.executable, folder / "dog.py", cluster.gateway_urls[0]]
    said = subprocess.run(dog, capture_output=True, text=True, check=True, timeout=90).stdout
    before, after = (list(map(int, re.findall(r"\d+", line)[:2])) for line in said.splitlines())
    assert before[0] == 0 and before[1] > 20
    assert after[0] == 1 and after[1] < 5

    cluster.stop()
    with pytest.raises(InputError, match="another game"):
        start_cluster(capacities=(1000,), strategy="static")
