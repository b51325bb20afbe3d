import shlex
from dataclasses import replace

import numpy as np
import pytest

from zonemesh.balancer.learning.config import Material, TrainingConfig
from zonemesh.balancer.learning.data import held_out_cases, training_cases
from zonemesh.cli.commands.train import command
from zonemesh.cli.options.cases import typed_by_user
from zonemesh.errors import InputError


def test_the_end_of_a_trace_is_held_out_and_never_trained_on(tmp_path):
    rows = [f"{t},{n},{10 * n + t},{7 * n}" for t in range(101) for n in range(20)]
    (tmp_path / "walk.csv").write_text("time,id,x,y\n" + "\n".join(rows))
    material = Material((str(tmp_path / "walk.csv"),))
    (trained,), (held_out,) = training_cases(material), held_out_cases(material)
    assert [frame.time for frame in trained.frames()] == list(range(80))
    assert [frame.time for frame in held_out.frames()] == list(range(80, 101))
    assert len(list(held_out.loads())) == held_out.frame_count


def test_scenarios_are_judged_on_other_seeds():
    material = Material(("towns",), cases=5)
    starts = [
        next(case.frames()).xy for case in (*training_cases(material), *held_out_cases(material))
    ]
    assert len(np.unique(starts, axis=0)) == 7


def test_the_built_in_mix_varies_the_grid_the_fleet_and_the_map():
    setups = [case.setup for case in training_cases(Material(cases=30))]
    assert len({setup.world.cells for setup in setups}) > 15
    assert len({setup.capacities for setup in setups}) > 10
    assert {setup.world.ground is None for setup in setups} == {True, False}


def test_a_configs_command_makes_that_config():
    material = Material(("my trace.csv", "towns"), "w.toml", gap=2.0, columns="time=t,id=p")
    material = replace(material, where=("map=a b", "round!=1"), start=3.0, interpolate=True)
    config = TrainingConfig(
        "ppo-walker", "dqn", 77, 3, reward="jump=0", env_runners=1, material=material
    )
    with command.make_context("train", shlex.split(config.command())[2:]) as context:
        given = typed_by_user(context.params)
    assert TrainingConfig.from_flat(given | {"world": str(given["world"])}) == config


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"observation": "crop"}, "--observation is a choice of --strategy ppo-walker"),
        ({"algorithm": "dqn"}, "dqn is a choice of --strategy ppo-walker"),
        ({"strategy": "ppo-walker", "reward": "jumps=1"}, "unknown reward term 'jumps'"),
        ({"strategy": "ppo-walker", "reward": "jump=-1"}, "a penalty of 0 or more"),
        ({"strategy": "ppo-walker", "reward": "jump"}, "jump=SIZE"),
        ({"learning_rate": float("nan")}, "--learning-rate"),
    ],
)
def test_a_wrong_choice_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        TrainingConfig(**settings)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [("constant", [1, 1, 1]), ("linear", [1, 0.75, 0.02]), ("cosine", [1, 0.8536, 0.02])],
)
def test_the_learning_rate_follows_its_schedule(schedule, rates):
    config = TrainingConfig(steps=100, schedule=schedule)
    assert [config.rate_at(at, 1) for at in (0, 25, 120)] == pytest.approx(rates, abs=1e-4)
