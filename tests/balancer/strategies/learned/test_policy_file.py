import json
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from zonemesh.balancer.strategies.learned.policy import Policy, untrained
from zonemesh.balancer.strategies.learned.policy_file import (
    MAX_BYTES,
    load_policy,
    policy_bytes,
    read_policy,
    view_of,
)
from zonemesh.balancer.strategies.registry import strategy_from
from zonemesh.errors import InputError
from zonemesh.world.grid import World


def new_policy(strategy="ppo", observation=None, seed=0):
    observation = observation or ("moves" if strategy == "ppo" else "features")
    view = view_of(strategy, observation, World())
    return Policy(strategy, observation, view, untrained(view, (8, 5), seed), {"seed": seed})


def edited(**changes):
    return json.dumps(json.loads(policy_bytes(new_policy())) | changes).encode()


@pytest.mark.parametrize("observation", ["features", "planes", "crop"])
def test_a_policy_comes_back_exactly(observation):
    policy = new_policy("ppo-walker", observation)
    back = read_policy(policy_bytes(policy), "ppo-walker", World())
    assert (back.view, back.training) == (policy.view, policy.training)
    assert pickle.dumps(back.layers) == pickle.dumps(policy.layers)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_policy_saved_again_on_windows_still_loads(encoding):
    text = policy_bytes(new_policy()).decode().replace("\n", "\r\n")
    assert read_policy(text.encode(encoding)).strategy == "ppo"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a whole policy"),
        (b"[" * 100_000, "not a whole policy"),
        (pickle.dumps({"format": "zonemesh-policy"}), "not a whole policy"),
        (policy_bytes(new_policy())[:-200], "not a whole policy"),
        (b" " * (MAX_BYTES + 1), "at most 16 MB"),
        (edited(version=2), "version 2"),
        (edited(sha256="0"), "checksum"),
        (edited(layers=[]), "checksum"),
        (edited(layers=7), "damaged"),
        (edited(layers=[{"weights": [[1e99]], "biases": [0]}]), "damaged"),
        (edited(layers=[{"weights": [[1], [1, 2]], "biases": [0]}]), "damaged"),
        (edited(strategy="anneal"), "no strategy 'anneal'"),
        (edited(strategy="ppo-walker", observation="crop"), "do not fit"),
        (policy_bytes(replace(new_policy(), layers=new_policy().layers[::2])), "do not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_policy(data)


def test_a_changed_byte_is_refused_or_leaves_the_weights_as_they_were():
    policy, random = new_policy(), np.random.default_rng(0)
    data, refused = policy_bytes(policy), 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] = random.choice(list(b'0123456789-e.,[]{}"\xff'))
        try:
            layers = read_policy(bytes(damaged)).layers
        except InputError:
            refused += 1
        else:
            assert pickle.dumps(layers) == pickle.dumps(policy.layers)
    assert refused > 200


def test_a_policy_for_another_strategy_or_grid_is_refused():
    planes = policy_bytes(new_policy("ppo-walker", "planes"))
    with pytest.raises(InputError, match="trained for 'ppo-walker', not for 'ppo'"):
        read_policy(planes, "ppo")
    with pytest.raises(InputError, match="another size than 20 × 20"):
        read_policy(planes, "ppo-walker", World(20, 20))


def test_a_strategy_reads_its_file_at_once_and_needs_it_no_more(tmp_path):
    path = tmp_path / "policy.json"
    with pytest.raises(InputError, match="cannot read the policy"):
        strategy_from(f"ppo:policy={path}")
    path.write_bytes(policy_bytes(new_policy(seed=5)))
    strategy = strategy_from(f"ppo:policy={path}")
    path.unlink()
    assert pickle.loads(pickle.dumps(strategy)).network.training == {"seed": 5}


@pytest.mark.parametrize("strategy", ["ppo", "ppo-walker"])
def test_a_shipped_policy_says_how_it_was_trained(strategy):
    training = load_policy("", strategy).training
    assert training["command"].startswith(f"zonemesh train --strategy {strategy} ")
    assert f"--seed {training['seed']}" in training["command"]
    assert {"ray", "torch", "numpy"} <= training["versions"].keys()


def test_serving_imports_neither_ray_nor_torch():
    program = (
        "import sys; from zonemesh.balancer.strategies.registry import strategy_from as make;"
        "make('ppo'), make('ppo-walker'); print({'ray', 'torch', 'gymnasium'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
