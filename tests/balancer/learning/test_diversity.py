import numpy as np
import pytest

from zonemesh.balancer.learning.trainers.diversity import diversity, novelty


def test_two_policies_have_the_determinant_of_their_kernel():
    assert diversity([np.array([1.0, 0]), np.array([0, 1.0])]) == pytest.approx(1 - np.exp(-2))


def test_two_clusters_fool_mean_distance_but_not_the_determinant():
    clusters = [np.array([x]) for x in (0.0, 0.0, 3.0, 3.0)]
    spread = [np.array([x]) for x in (0.0, 1.0, 2.0, 3.0)]

    def mean_novelty(all_):
        return np.mean([novelty(own, all_[:m] + all_[m + 1 :]) for m, own in enumerate(all_)])

    assert mean_novelty(clusters) > mean_novelty(spread)
    assert diversity(clusters) == pytest.approx(0) and diversity(spread) > 0.1
