import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from tests.services.simulation.cluster import Cluster
from tests.services.simulation.network import scratch_redis
from tests.waiting import until
from tests.whole_views import WholeViewSession
from zonemesh.errors import InputError
from zonemesh.services.protocol.layout import load_game
from zonemesh.services.store.creation import character_claims

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "own_game"


def test_the_guides_game_plays(tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "own-game.md").read_text()
    (tmp_path / "rovers.py").write_text(re.search(r"```python\n(.*?)```", guide, re.S)[1])
    monkeypatch.syspath_prepend(tmp_path)
    with scratch_redis() as connection:
        cluster = Cluster(connection, game=load_game("rovers:Rovers"))
        cluster.store.call(character_claims(cluster.game, cluster.plan), lambda claimed: None)
        [player] = cluster.join((18, 5), session=WholeViewSession)
        player.send(struct.pack("<f", 0))
        cluster.run(30)
    frame = player.session.frame
    x, y, metres = struct.unpack_from("<fff", frame.body)
    assert (y, frame.version, frame.durable) == (5, 2, 1)
    assert x - 18 == metres > 10
    others = list(struct.iter_unpack("<Ifff", frame.body[12:]))
    assert len(others) == frame.in_view > 10
    assert all(1 <= avatar <= 100 and heading > 0.4 for avatar, _, _, heading in others)
    assert sum(len(cell.server.table) for cell in cluster.cells.values()) == 101


def test_the_example_game_runs_from_its_own_folder(start_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "studio"))
    env = {"ZONEMESH_GAME": "pasture:Pasture", "ZONEMESH_DEATH_TIMEOUT": "10"}
    cluster = start_cluster(capacities=(1000, 1000), strategy="static", env=env)

    def sheep():
        return sum(server["avatars"] for server in cluster.get("servers"))

    until(lambda: sheep() == 40)
    busiest = max(cluster.get("servers"), key=lambda server: server["avatars"])
    cluster[busiest["id"]].kill()
    until(lambda: cluster.get("status")["servers"] == 1 and sheep() == 40)

    dog = [sys.executable, "dog.py", cluster.gateway_urls[0]]
    said = subprocess.run(dog, capture_output=True, text=True, check=True, timeout=90).stdout
    before, after = (list(map(int, re.findall(r"\d+", line)[:2])) for line in said.splitlines())
    assert before[0] == 0 and before[1] > 20
    assert after[0] == 1 and after[1] < 5

    cluster.stop()
    with pytest.raises(InputError, match="another game"):
        start_cluster(capacities=(1000,), strategy="static")
