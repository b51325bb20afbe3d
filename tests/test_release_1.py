"""What users stored with release 0.1.0 opens whole, through the interfaces that users call."""

import json
import math
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
import websocket

import zonemesh
from tests.waiting import until
from zonemesh.balancer.strategies.learned.policy_file import load_policy

RELEASE = Path(__file__).parent / "data" / "release_1"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
AVATARS = EXPECTED["cluster"]["avatars"]
POLICIES = EXPECTED["policies"]["files"]
ZONEMESH = [sys.executable, "-m", "zonemesh"]

RELEASED_PPO = "anneal"
"""The strategy that now loads the policies that the release trained for `ppo`."""


class Player:
    """A client that speaks the released protocol, and resumes a stored avatar."""

    def __init__(self, api, avatar, own_format):
        self.own_format = own_format
        gateway = until(lambda: api.get("world").json()["gateways"])[0]
        self.socket = websocket.create_connection(gateway, timeout=60)
        join = struct.pack("<HHff", 1, 1, math.nan, math.nan)
        self.socket.send_binary(join + bytes.fromhex(avatar["token"]))
        self.id, self.applied = struct.unpack("<8xII20x", self.socket.recv())

    def read_own(self):
        """The avatar's own fields in the next frame."""
        return list(struct.unpack_from("<20x" + self.own_format, self.socket.recv()))

    def skip_frames(self, count):
        for _ in range(count):
            self.socket.recv()

    def close(self):
        self.socket.close()


@contextmanager
def reopened(name, folder, *arguments):
    """Runs `zonemesh up` on a copy of a stored data folder, and gives a client of its API."""
    shutil.copytree(RELEASE / name, folder, dirs_exist_ok=True)
    command = [*ZONEMESH, "up", f"--world={RELEASE / 'world.toml'}", "--data=.", "--port=0"]
    with socket.socket() as reserved:
        # The data names its old servers' ports, which another program may be using by now.
        reserved.bind(("127.0.0.1", 0))
        address = b"127.0.0.1:%05d" % reserved.getsockname()[1]
        for path in folder.rglob("*.aof"):
            path.write_bytes(re.sub(rb"127\.0\.0\.1:\d{5}", address, path.read_bytes()))
        with subprocess.Popen(
            [*command, *arguments], cwd=folder, stdout=subprocess.PIPE, text=True
        ) as launcher:
            try:
                printed = ""
                while not (found := re.search(r"(http://[\d.:]+)/#token=(\w+)", printed)):
                    printed += (line := launcher.stdout.readline())
                    assert line, printed
                headers = {"Authorization": f"Bearer {found[2]}"}
                with httpx.Client(
                    base_url=f"{found[1]}/v1", headers=headers, trust_env=False, timeout=60
                ) as api:
                    until(lambda: api.get("status").json().get("ready"))
                    yield api
            finally:
                launcher.send_signal(signal.SIGINT)
                launcher.communicate(timeout=60)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with reopened("cluster", tmp_path_factory.mktemp("cluster")) as api:
        yield api


def restricted(value, model):
    """`value` without the keys that `model` lacks, because later releases may add keys."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: restricted(value[key], model[key]) for key in model if key in value}
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return [restricted(*pair) for pair in zip(value, model, strict=True)]
    return value


def types_of(value):
    """A JSON value with each number, text, flag and null replaced by its type."""
    if isinstance(value, dict):
        return {key: types_of(item) for key, item in value.items()}
    return [types_of(item) for item in value] if isinstance(value, list) else type(value)


@pytest.mark.slow
@pytest.mark.parametrize("avatar", AVATARS, ids=lambda avatar: avatar["id"])
def test_a_player_resumes_with_its_state_and_its_waiting_gift(api, avatar):
    coins = avatar["coins"] + avatar["waiting_gift"]
    with closing(Player(api, avatar, "ffII")) as player:
        assert (player.id, player.applied) == (avatar["id"], avatar["applied"])
        until(lambda: player.read_own()[2] >= coins, interval=0)
        assert player.read_own() == [*avatar["position"], coins, avatar["digest"]]


@pytest.mark.slow
def test_a_waiting_gift_arrives_once(api):
    (avatar,) = [avatar for avatar in AVATARS if avatar["waiting_gift"]]
    for _ in range(2):
        with closing(Player(api, avatar, "ffII")) as player:
            player.skip_frames(20)  # A gift, or a repeat of it, takes about 10 frames.
            until(lambda: player.read_own()[2] > avatar["coins"], interval=0)
            assert player.read_own()[2] == avatar["coins"] + avatar["waiting_gift"]


@pytest.mark.slow
def test_the_swapped_strategy_plans_with_the_uploaded_policy(api):
    stored = EXPECTED["cluster"]
    assert restricted(api.get("policies").json(), stored["policies"]) == stored["policies"]
    strategy = stored["strategy"] | {"name": RELEASED_PPO}
    assert restricted(api.get("strategy").json(), strategy) == strategy
    answer = api.post("rebalance", json={"dry_run": True})
    assert answer.status_code == 200, answer.text
    assert set(answer.json()["owners"]) == {0, 1}


@pytest.mark.slow
def test_the_history_is_kept(api):
    stored = EXPECTED["cluster"]["history"]
    assert restricted(api.get("history").json()[-len(stored) :], stored) == stored


@pytest.mark.slow
def test_a_released_game_keeps_its_characters_and_its_player(tmp_path):
    avatar, positions = EXPECTED["characters"]["player"], EXPECTED["characters"]["positions"]
    with reopened("characters", tmp_path, "--game=pasture:Pasture") as api:
        until(lambda: len(api.get("positions").content) >= 16 * len(positions))
        data = api.get("positions").content
        ids = np.frombuffer(data, "<u8", len(data) // 16)
        points = np.frombuffer(data, "<f4", offset=ids.nbytes).reshape(-1, 2)
        assert sorted(ids) == sorted(map(int, positions))
        np.testing.assert_allclose(points, [positions[str(each)] for each in ids], atol=0.01)
        with closing(Player(api, avatar, "ffI")) as player:
            assert (player.id, player.applied) == (avatar["id"], avatar["applied"])
            assert player.read_own() == [*avatar["position"], avatar["barks"]]


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_gives_the_released_output(name):
    observation = (np.arange(POLICIES[name]["input_size"], dtype=np.float32) % 7 + 1) / 8
    output = load_policy(RELEASE / "policies" / name).scores(observation)
    np.testing.assert_allclose(output, POLICIES[name]["output"], atol=1e-6)


def plan_with(strategy, name):
    setup = zonemesh.read_setup(RELEASE / "world.toml")
    strategy = f"{strategy}:policy={RELEASE / 'policies' / name}"
    return zonemesh.plan(setup.world, setup.capacities, weights=range(1, 13), strategy=strategy)


def test_a_ppo_policy_makes_a_balanced_plan():
    assert plan_with(RELEASED_PPO, "ppo.json").figures.peak < 1.15


@pytest.mark.parametrize("name", ["ppo-walker.json", "ppo-walker-dqn-planes.json"])
def test_a_walker_policy_makes_the_released_plan(name):
    assert plan_with("ppo-walker", name).owners.tolist() == POLICIES[name]["owners"]


@pytest.mark.slow
def test_compare_still_writes_every_key_of_the_released_results(tmp_path):
    arguments = "towns -s anneal,static --seeds 2 --size small --avatars 40 --seconds 20 -j 1"
    subprocess.run([*ZONEMESH, "compare", *arguments.split(), "--out", tmp_path], check=True)
    released = json.loads((RELEASE / "results.json").read_text())
    written = json.loads((tmp_path / "results.json").read_text())
    assert written["version"] == released["version"]
    assert types_of(restricted(written, released)) == types_of(released)
