import subprocess
import sys
from itertools import islice

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.ndimage import label

from zonemesh.balancer.learning.episode_data import episode_data_of
from zonemesh.balancer.offline.cases import scenario_case
from zonemesh.balancer.offline.simulator import Simulation
from zonemesh.balancer.search.parameters import CostParameters
from zonemesh.environments import MOVES, REPLAN, WALKER, Material
from zonemesh.errors import InputError
from zonemesh.world.grid import Setup, World

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (REPLAN, {"material": Material(cases=3)}),
        (MOVES, {"material": Material(cases=3)}),
        (WALKER, {}),
        (WALKER, {"observation": "planes", "invalid_actions": "penalise"}),
        (WALKER, {"observation": "crop", "invalid_actions": "end"}),
    ],
)
def test_each_environment_passes_gymnasiums_checker(name, settings):
    check_env(gymnasium.make(name, **settings).unwrapped, skip_render_check=True)


@pytest.mark.parametrize(("step", "every"), [(1, 5), (3, 6)])
def test_the_waste_of_the_intervals_is_the_simulators_for_the_same_plans(step, every):
    case = scenario_case("event", seed=1, avatars=300, seconds=60, step=step, every=every)
    episode = episode_data_of(case)
    plans = iter(episode.plans[1:])
    simulation = Simulation(case.setup, lambda snapshot: next(plans, None), case.timing)
    figures = simulation.run(islice(case.loads(), round((60 - every) / step) + 1))
    assert figures.forced > 0
    assert np.mean(episode.wastes[:-1]) == pytest.approx(figures.waste, rel=1e-4)


def test_an_outage_takes_a_server_away_and_brings_it_back():
    episode = episode_data_of(scenario_case("roam", seed=2, avatars=300, seconds=45), outage=True)
    assert [len(set(plan)) for plan in episode.plans[1:]] == [8, 8, 8, 8, 7, 7, 7, 8]


def test_a_world_with_one_server_is_refused():
    with pytest.raises(InputError, match="nothing to learn with one server"):
        episode_data_of(scenario_case("roam", setup=Setup(World(), (100.0,)), seconds=20))


def test_a_policy_careless_of_handoffs_earns_less_than_anneals_parameters():
    environment = gymnasium.make(REPLAN, material=Material(cases=3))
    usual = np.zeros(environment.action_space.shape, np.float32)
    careless = usual.copy()
    for name, amount in {
        "payback": 1,
        "soon_links": -1,
        "soon_flows": -1,
        "lasting_flows": -1,
    }.items():
        careless[CostParameters._fields.index(name)] = amount

    def rewards(action):
        for seed in range(6):
            environment.reset(seed=seed)
            over = False
            while not over:
                _, reward, _, over, _ = environment.step(action)
                yield reward

    assert np.mean([*rewards(careless)]) < -0.5 < np.mean([*rewards(usual)]) < 0.5


@pytest.mark.slow
def test_the_environments_run_where_ray_and_torch_cannot_be_imported():
    program = """
import sys
sys.modules.update(ray=None, torch=None)
import gymnasium
from zonemesh.environments import MOVES, REPLAN, WALKER, Material
for name in MOVES, REPLAN, WALKER:
    environment = gymnasium.make(name, material=Material(("roam",), cases=1))
    environment.reset(seed=0)
    environment.step(environment.action_space.sample())
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_moves_that_anneals_cost_likes_save_real_waste_and_random_ones_lose_it():
    environment = gymnasium.make(MOVES, material=Material(cases=3), hindsight=1.0).unwrapped
    random = np.random.default_rng(0)

    def total_reward(choose):
        total = 0.0
        for seed in range(12):
            environment.reset(seed=seed)
            finished = False
            while not finished:
                _, reward, finished, _, _ = environment.step(choose())
                total += reward
        return total

    assert total_reward(lambda: 0) == 0
    assert total_reward(lambda: environment.estimated_rewards().argmax()) > 0
    assert total_reward(lambda: random.integers(environment.action_space.n)) < 0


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


@pytest.mark.parametrize("seed", range(5))
def test_every_step_that_cuts_free_cells_off_is_charged_at_once(seed):
    only_splits = "step=0,fragment=0,unused=0,jump=0,split=2"
    environment = gymnasium.make(WALKER, observation="planes", reward=only_splits)
    seen, _ = environment.reset(seed=seed)
    random, over, cuts, uncharged = np.random.default_rng(seed), False, 0, 0
    while not over:
        free, _, agent, _ = seen[4:-1].reshape(4, 15, 15) > 0
        way = int(random.choice(np.flatnonzero(seen[:4])))
        free_after = free & ~np.roll(agent, [(0, 1), (1, 0), (0, -1), (-1, 0)][way], (0, 1))
        cut = label(free_after)[1] > label(free)[1]
        seen, reward, over, _, _ = environment.step(way)
        assert reward in ((-2,) if cut else (0, -2))
        cuts, uncharged = cuts + cut, uncharged + (reward == 0)
    assert 0 < cuts < uncharged
