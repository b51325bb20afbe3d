import numpy as np
import pytest

from zonemesh.balancer.learning import point_and_wall
from zonemesh.balancer.learning.config import TrainingConfig
from zonemesh.balancer.learning.trainers.diversity import LambdaBandit, diversity, novelty
from zonemesh.balancer.strategies.learned.policy import Policy, View


def test_two_policies_have_the_determinant_of_their_kernel():
    assert diversity([np.array([1.0, 0]), np.array([0, 1.0])]) == pytest.approx(1 - np.exp(-2))


def test_two_clusters_fool_mean_distance_but_not_the_determinant():
    clusters, spread = np.array([[0.0], [0], [3], [3]]), np.array([[0.0], [1], [2], [3]])
    assert novelty(clusters, clusters).mean() > novelty(spread, spread).mean()
    assert diversity(clusters) == pytest.approx(0) and diversity(spread) > 0.1


def test_the_bandit_returns_to_diversity_once_reward_stops_rising():
    bandit, random, reward, chosen = LambdaBandit(), np.random.default_rng(0), 0.0, []
    for generation in range(400):
        chosen.append(bandit.choose(reward, random))
        reward += generation < 200 and chosen[-1] == 0
    assert np.mean(chosen[100:200]) < 0.1 and np.mean(chosen[300:]) > 0.2


def test_dvd_es_keeps_a_population_diverse_where_plain_es_collapses_at_the_wall():
    es, dvd = (
        [point_and_wall.train(point_and_wall.WALLS["deep"], name, seed, 30) for seed in range(3)]
        for name in ("es", "dvd-es")
    )
    assert all(-700 < run["best_reward"] < -600 and not run["got_round"] for run in es)
    assert sum(run["diversity"] for run in dvd) > 2 * sum(run["diversity"] for run in es)


class Echo:
    """Rewards a first action that equals the state. The second action is free."""

    view = View(actions=2, rows=1, width=1, continuous=True)

    def reset(self, seed):
        self.states = list(np.random.default_rng(seed).uniform(-1, 1, (11, 1)).astype(np.float32))
        return self.states[-1], {}

    def step(self, action):
        reward = -abs(float(action[0] - self.states.pop()[0]))
        return self.states[-1], reward, len(self.states) == 1, False, {}


@pytest.mark.slow
def test_td3_learns_and_resumes_and_dvd_spreads_its_actors(tmp_path):
    from zonemesh.balancer.learning.trainers.td3 import Td3Trainer

    def trainer(algorithm):
        config = TrainingConfig("anneal", algorithm, population=3, learning_rate=0.005)
        return Td3Trainer(config, Echo.view, Echo())

    single, dvd, resumed = trainer("td3"), trainer("dvd-td3"), trainer("dvd-td3")
    curve = [single.iterate() for _ in range(10)]
    assert curve[-1]["reward"] > curve[0]["reward"] / 2
    [layers] = single.members()
    assert Policy("", "", Echo.view, layers).action(np.float32([0.5]))[0] > 0.2

    curve = [dvd.iterate() for _ in range(4)]
    assert max(point["diversity"] for point in curve if point["lambda"]) > 0.5
    dvd.save(tmp_path)
    resumed.restore(tmp_path)
    assert resumed.iterate() == pytest.approx(dvd.iterate())
