"""Both clients against a real cluster whose game has a login hook."""

import asyncio
import json
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest

from tests.programs import require
from zonemesh import GUEST, Walkers
from zonemesh.client import BlockingClient, Client, Refusal, Refused
from zonemesh.services.launcher.cluster import LocalCluster

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
JOIN_IN_NODE = """
import { Client } from "./clients/js/src/index.js";

const [url, login, token] = process.argv.slice(1);
const player = await new Client(url, { login, token }).join();
console.log(JSON.stringify([player.me.id, player.token]));
player.leave();
"""


class Members(Walkers):
    def login(self, credentials):
        return {b"guest": GUEST, b"wrong": None}.get(credentials, credentials.decode())


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    env = {"ZONEMESH_GAME": f"{__name__}:Members", "ZONEMESH_TOKEN_LIFETIME": "0.001"}
    data = tmp_path_factory.mktemp("data")
    with (
        chdir(ROOT),
        LocalCluster(data, capacities=(1000,), strategy="static", env=env) as cluster,
    ):
        yield cluster.gateway_urls[0]


def join_in_python(url, login, token=""):
    with BlockingClient(url, login=login, token=bytes.fromhex(token)) as player:
        return player.me.id, player.token.hex()


def join_in_node(url, login, token=""):
    node = [require("node"), "--experimental-websocket", "--input-type=module", "-e", JOIN_IN_NODE]
    return json.loads(subprocess.check_output([*node, url, login, token], cwd=ROOT))


@pytest.mark.parametrize("join", [join_in_python, join_in_node])
def test_a_token_with_a_login_links_a_guest_to_the_account(url, join):
    account = join.__name__
    guest, token = join(url, "guest")
    assert join(url, account, token)[0] == guest
    assert join(url, account)[0] == guest


@pytest.mark.parametrize("join", [join_in_python, join_in_node])
def test_a_login_gets_in_although_its_token_is_unknown(url, join):
    account = f"late {join.__name__}"
    assert join(url, account, "ab" * 20)[0] == join(url, account)[0]


def test_a_guest_whose_token_has_expired_resumes_the_same_avatar(url):
    async def play():
        async with Client(url, login="guest") as player:
            avatar, codes = player.me.id, []
            player.on("disconnect", lambda code, _: codes.append(code))
            player.drop_connection()
            await player.until(lambda: Refusal.LOGIN in codes and player.session.welcomed, 60)
            assert player.session.avatar == avatar

    asyncio.run(play())


def test_a_refused_login_is_final(url):
    with pytest.raises(Refused, match="the login was refused"):
        join_in_python(url, "wrong")
