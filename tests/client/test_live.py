"""Both clients against a real cluster, as their guide shows them."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import require
from tests.waiting import until
from zonemesh.client import BlockingClient, Client, Refusal, Refused
from zonemesh.services.launcher.cluster import LocalCluster

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/clients.md").read_text()
STEER, GIVE = 1, 3


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    with LocalCluster(data, capacities=(1000,), gateways=2, strategy="static") as cluster:
        yield cluster


def example(language, cluster):
    code = re.search(rf"```{language}\n(.*?)```", GUIDE, re.S)[1]
    return code.replace("ws://127.0.0.1:8002", cluster.gateway_urls[0])


def test_the_guides_python_player_walks(cluster):
    said = subprocess.check_output([sys.executable, "-c", example("python", cluster)], text=True)
    assert "arrived with 100 coins" in said


def test_the_guides_javascript_player_walks_from_the_packed_package(cluster, tmp_path):
    npm = require("npm"), "--silent", "--offline"
    packed = subprocess.check_output([*npm, "pack", ROOT / "clients/js"], cwd=tmp_path, text=True)
    subprocess.run([*npm, "install", "--prefix", ".", packed.strip()], cwd=tmp_path, check=True)
    (tmp_path / "player.mjs").write_text(example("js", cluster))
    node = [require("node"), "--experimental-websocket", "player.mjs"]
    assert "arrived with 100 coins" in subprocess.check_output(node, cwd=tmp_path, text=True)


def test_a_player_leaves_a_frozen_gateway_and_its_inputs_count_once(cluster):
    urls, seen = cluster.gateway_urls, []
    giver = BlockingClient(urls, spawn=(300, 300), silence=2)
    with giver, BlockingClient(urls[1], spawn=(305, 300), silence=60) as taker:
        taker.on("leave", seen.append)
        giver.until(lambda: taker.me.id in giver.entities, 60)
        frozen = cluster[f"gateway-{urls.index(giver.gateway)}"]
        frozen.freeze()
        try:
            for _ in range(3):
                giver.send(action=GIVE, target=taker.me.id)
            until(lambda: giver.me.coins == 97)
        finally:
            frozen.thaw()
        taker.until(lambda: taker.me.coins == 103, 60)
        giver.leave()
        assert taker.until(lambda: seen, 20)[0].id == giver.me.id


def test_a_second_client_with_the_token_ends_the_first_for_good(cluster):
    async def play():
        async with Client(cluster.gateway_urls) as first:
            first.send(action=STEER)
            await first.applied(60)
            async with Client(cluster.gateway_urls, token=first.token) as second:
                assert (second.me.id, second.send(action=STEER)) == (first.me.id, 2)
                with pytest.raises(Refused) as refusal:
                    await first.until(lambda: False, 60)
        assert refusal.value.code == Refusal.REPLACED

    asyncio.run(play())


def test_a_failed_join_says_why(cluster):
    with pytest.raises(Refused, match="no avatar has this token"):
        BlockingClient(cluster.gateway_urls, token=b"x" * 20).join()
    with pytest.raises(TimeoutError, match=r"cannot join at ws://127\.0\.0\.1"):
        BlockingClient(cluster.url.replace("http", "ws")).join(timeout=0.5)
