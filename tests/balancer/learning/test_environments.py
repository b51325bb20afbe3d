import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from balancer.cases import scenario_case
from balancer.learning.course import course_of
from balancer.placement import completed
from balancer.scores import cross, peak, utilisations
from balancer.snapshot import snapshot_of
from zonemesh.environments import REPLAN, WALKER, Material

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (REPLAN, {"material": Material(cases=3)}),
        (WALKER, {}),
        (WALKER, {"observation": "planes", "invalid_actions": "penalise"}),
        (WALKER, {"observation": "crop", "invalid_actions": "end"}),
    ],
)
def test_each_environment_passes_gymnasiums_checker(name, settings):
    check_env(gymnasium.make(name, **settings).unwrapped, skip_render_check=True)


def test_hindsight_is_the_scorers_waste_over_the_coming_frames():
    case = scenario_case("event", seed=1, avatars=300, seconds=60)
    loads, world, capacities = list(case.loads()), case.setup.world, np.array(case.setup.capacities)
    turn = course_of(case).turns[0]
    # So uneven that softening the maximum changes nothing.
    before = completed(snapshot_of(world, loads[0], capacities))
    after = before[::-1].copy()
    expected = 1.2 * loads[0].heads[before != after].sum() / 300
    for index, load in enumerate(loads[1:]):
        walked = load.flows.cut(after) * 60 / 300
        expected += 0.8 ** (index // 5) * (cross(load, after) + 0.1 * walked) / 5
        shares = capacities / capacities.sum()
        spread = shares @ (utilisations(load.weights / load.weights.sum(), after, shares) - 1) ** 2
        balance = peak(load.weights, after, capacities) + 0.3 * spread
        expected += 0.6 ** (index // 5) * balance / 5 * (index < 25)
    no_sides = np.full_like(world.sides, -1)
    assert turn.waste(no_sides, capacities, before, after) == pytest.approx(expected, rel=0.005)


def test_stopping_ends_a_plan_with_no_reward_and_the_next_plan_follows():
    environment = gymnasium.make(REPLAN, material=Material(cases=3))
    first, _ = environment.reset(seed=0)
    assert environment.step(0)[1:3] == (0, True)
    assert (environment.reset()[0] != first).any()


def step_back(invalid_actions, reward=""):
    environment = gymnasium.make(WALKER, invalid_actions=invalid_actions, reward=reward)
    seen, _ = environment.reset(seed=0)
    way = int(seen[4:].reshape(4, -1).any(axis=1).argmax())
    environment.step(way)
    seen, reward, over, _, _ = environment.step((way + 2) % 4)
    return bool(seen[(way + 2) % 4]), reward, over


def test_a_step_to_a_taken_cell_is_masked_penalised_or_the_end():
    assert step_back("mask")[0] is False
    assert step_back("penalise") == (True, pytest.approx(-0.06), False)
    assert step_back("penalise", "invalid=2, Step=0") == (True, -2, False)
    assert step_back("end") == (True, pytest.approx(-0.06 - 0.1 * 223 - 7), True)


def test_a_walker_that_repeats_a_useless_step_is_stopped():
    environment = gymnasium.make(WALKER, invalid_actions="penalise")
    environment.reset(seed=0)
    assert any(environment.step(0)[2] for _ in range(1000))
