"""Real training on a real Ray. Ray must not be imported before `ray_session` has set it up."""

import csv
import os
import re
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from platformdirs import user_cache_path

from tests.connections import LOOPBACKS, dialled, watching_connections
from tests.waiting import until
from zonemesh.balancer.learning.config import EVOLUTIONS, Material, TrainingConfig
from zonemesh.balancer.learning.envs.registry import environment_of
from zonemesh.balancer.learning.episodes import play_episode
from zonemesh.balancer.learning.run import Run, trainer_for
from zonemesh.balancer.learning.trainers.contract import initial_layers
from zonemesh.balancer.learning.trainers.ray_session import ray_session
from zonemesh.balancer.strategies.learned.policy import Policy
from zonemesh.balancer.strategies.learned.policy_file import load_policy, policy_bytes, read_policy
from zonemesh.errors import InputError

pytestmark = pytest.mark.slow

FEW_CASES = Material(cases=2)
TRAIN = [sys.executable, "-m", "zonemesh", "train"]


@pytest.fixture(scope="module")
def cluster():
    """The address of a running Ray, and the environment that lets another process join it."""
    with ray_session(None, 2):
        import ray

        folder = Path(ray._private.worker.global_worker.node.get_temp_dir_path())
        token = {"RAY_AUTH_TOKEN_PATH": str(folder / ".ray" / "auth_token")}
        yield ray.get_runtime_context().gcs_address, os.environ | token


def write_trace(path):
    random = np.random.default_rng(0)
    paths = random.uniform(0, 500, (60, 2)) + random.normal(0, 4, (100, 60, 2)).cumsum(axis=0)
    rows = [f"{t},{n},{x:.1f},{y:.1f}" for t in range(100) for n, (x, y) in enumerate(paths[t])]
    path.write_text("time,id,x,y\n" + "\n".join(rows))


def trained(folder, config):
    run = Run.new(folder, config)
    list(run.train())
    return run


@pytest.mark.parametrize(
    "config",
    [
        TrainingConfig("ppo", "ppo", 500, start_from="shipped", material=FEW_CASES),
        TrainingConfig("anneal", "ppo", 500, material=FEW_CASES),
        TrainingConfig("ppo-walker", "ppo", 500, observation="crop"),
        TrainingConfig("ppo-walker", "dqn", 1000),
    ],
    ids=lambda config: f"{config.strategy} by {config.algorithm}",
)
def test_the_served_policy_gives_rllibs_outputs(cluster, config):
    import torch

    environment = environment_of(config)
    view = environment.view
    with closing(trainer_for(config, view)) as trainer:
        while trainer.iterate()["steps"] < config.steps:
            pass
        made = Policy(config.strategy, config.policy_observation, view, trainer.members()[0])
        served = read_policy(policy_bytes(made))
        states = np.concatenate([play_episode(environment, served, seed)[1] for seed in range(2)])
        module, batch = trainer.algorithm.get_module(), {"obs": torch.tensor(states)}
        with torch.no_grad():
            if config.algorithm == "dqn":
                theirs = module.compute_q_values(batch)["qf_preds"].numpy()
            else:
                theirs = module.forward_inference(batch)["action_dist_inputs"].numpy()
    ours = served.scores(states)
    if view.continuous:
        # RLlib's outputs are the means of the actions, then the logarithms of their deviations.
        assert ours == pytest.approx(theirs[:, : view.actions], abs=1e-6)
    else:
        allowed = states[:, : view.actions] > 0
        assert ours[allowed] == pytest.approx(theirs[allowed], rel=1e-4, abs=0.01)
        assert (theirs[~allowed] < -1e8).all() and (ours[~allowed] == -np.inf).all()
    assert (served.layers[0][0] != initial_layers(config, view)[0][0]).any()


def test_imitation_teaches_a_new_policy_and_a_resumed_run_does_not_repeat_it(cluster, tmp_path):
    config = TrainingConfig("ppo", steps=600, imitation_steps=2000, material=FEW_CASES)
    run, environment = Run.new(tmp_path, config), environment_of(config)

    def reward():
        policy = run.policy(run.initial_layers)
        return sum(play_episode(environment, policy, seed)[0] for seed in range(10))

    untrained = reward()
    run.imitate(lambda share: None)
    assert untrained < 0 < reward()
    with closing(run.train()) as points:
        next(points)
    resumed = Run.resumed(tmp_path)
    assert (resumed.initial_layers[0][0] == run.initial_layers[0][0]).all()
    list(resumed.train())
    assert load_policy(resumed.policy_path, "ppo").training["steps"] >= 600


def test_dqns_target_never_takes_a_masked_action(cluster):
    import torch

    config = TrainingConfig("ppo-walker", "dqn")
    view = environment_of(config).view
    states = torch.rand(50, view.size)
    only = torch.arange(50) % 4
    states[:, :4] = torch.eye(4)[only]
    with closing(trainer_for(config, view)) as trainer:
        outputs = trainer.module.forward_train({"obs": torch.ones_like(states), "new_obs": states})
    for name in ("qf_next_preds", "qf_target_next_preds"):
        assert (outputs[name].argmax(dim=1) == only).all()


@pytest.mark.parametrize("algorithm", EVOLUTIONS)
def test_every_member_of_a_population_is_an_ordinary_policy(cluster, tmp_path, algorithm):
    run = trained(
        tmp_path, TrainingConfig("anneal", algorithm, 1, population=2, material=FEW_CASES)
    )
    one, two = (load_policy(tmp_path / f"member-{rank}.json", "anneal") for rank in (1, 2))
    assert (one.layers[0][0] != two.layers[0][0]).any()
    assert f"--algorithm {algorithm}" in one.training["command"]
    assert 0 < run.curve[-1]["diversity"] < 1


def test_evolution_resumed_on_actors_matches_an_unbroken_run_here(cluster, tmp_path):
    config = TrainingConfig("ppo-walker", "dvd-es", 10_000, population=2)
    whole = trained(tmp_path / "whole", config)
    with closing(Run.new(tmp_path / "cut", replace(config, env_runners=1)).train()) as points:
        next(points)
    resumed = Run.resumed(tmp_path / "cut")
    assert 0 < resumed.steps < config.steps
    list(resumed.train())
    assert resumed.curve == whole.curve
    ends = [load_policy(run.policy_path).layers[-1][0] for run in (whole, resumed)]
    assert (ends[0] == ends[1]).all()


def test_a_users_trace_trains_on_an_existing_cluster_in_other_processes(cluster, tmp_path):
    address, environment = cluster
    write_trace(tmp_path / "mine.csv")
    options = f"mine.csv --strategy anneal --steps 300 --env-runners 1 --ray-address {address}"
    done = subprocess.run(
        [*TRAIN, *options.split()], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    now, before = map(float, re.search(r"^mine +(\S+) +(\S+) ", done.stdout, re.MULTILINE).groups())
    assert now > 0 and before > 0
    made = load_policy(tmp_path / "policy" / "policy.json", "anneal")
    assert made.training["steps"] >= 300
    assert (made.layers[0][0] != load_policy("untrained", "anneal").layers[0][0]).any()
    import ray

    actors = ray._private.state.actors().values()
    assert any(actor["ActorClassName"] == "SingleAgentEnvRunner" for actor in actors)


def test_ctrl_c_saves_and_resume_finishes_with_no_outside_contact(tmp_path):
    home, log = tmp_path / "home", tmp_path / "log"
    home.mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    # Ray's sockets would not fit in a temporary folder with so long a path.
    environment["TMPDIR"] = str(tmp_path / ("t" * 120))
    Path(environment["TMPDIR"]).mkdir()
    environment["XDG_CACHE_HOME"] = str(user_cache_path())
    started = {"cwd": tmp_path, "env": environment | {"HOME": str(home)}, "text": True}
    options = ["--strategy", "ppo-walker", "--steps", "8000"]
    with (
        log.open("w") as file,
        subprocess.Popen([*TRAIN, *options], stderr=file, process_group=0, **started) as first,
    ):
        until(lambda: "Training" in log.read_text() or first.poll(), timeout=200, interval=0.01)
        children = psutil.Process(first.pid).children(recursive=True)
        os.killpg(first.pid, signal.SIGINT)
    assert first.returncode == 130, log.read_text()
    until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children))
    saved = load_policy(tmp_path / "policy" / "policy.json").training["steps"]
    watch = watching_connections("calls")
    done = subprocess.run([*watch, *TRAIN, "--resume", "policy"], capture_output=True, **started)
    assert done.returncode == 0, done.stderr
    assert "held-out divisions" in done.stdout
    with (tmp_path / "policy" / "curve.csv").open() as file:
        steps = [int(row["steps"]) for row in csv.DictReader(file)]
    assert steps == sorted(set(steps)) and saved in steps[:-1] and steps[-1] >= 8000
    assert "127.0.0.1" in dialled(tmp_path / "calls") <= LOOPBACKS
    assert not any(home.iterdir())


def test_a_folder_in_use_is_not_overwritten_and_a_stray_one_is_not_resumed(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        Run.new(tmp_path, TrainingConfig("ppo-walker"))
    with pytest.raises(InputError, match="no run to resume"):
        Run.resumed(tmp_path)
