import numpy as np
import pytest

import zonemesh

WORLD = zonemesh.World(6, 4)


def test_weights_alone_give_a_balanced_plan_that_is_then_left_alone():
    weights = np.full((4, 6), 10)
    first = zonemesh.plan(WORLD, [100, 200], weights=weights)
    assert first.utilisations.tolist() == pytest.approx([0.8, 0.8])
    again = zonemesh.plan(WORLD, [100, 200], weights=weights, owners=first.owners)
    assert again.figures.cells_moved == 0


def test_two_crowds_are_not_cut():
    xy = np.random.default_rng(0).normal(0, 12, (200, 2)) + np.repeat(
        [[50, 50], [250, 150]], 100, 0
    )
    figures = zonemesh.plan(WORLD, [1e4, 1e4], positions=xy.tolist()).figures
    assert (figures.cross, figures.fragments) == (0, 0)
    assert figures.peak < 1.1


@pytest.mark.parametrize(
    ("capacities", "given", "cause"),
    [
        ([], {"positions": []}, "capacities"),
        ([1, 0], {"positions": []}, "capacities"),
        ([1], {}, "either"),
        ([1], {"positions": [[1, 2, 3]]}, "pairs"),
        ([1], {"positions": [[1, float("nan")]]}, "finite"),
        ([1], {"positions": [[1, 2], [3]]}, "equal length"),
        ([1], {"weights": np.ones((6, 4))}, "4 rows of 6"),
        ([1], {"weights": -np.ones(24)}, "negative"),
        ([1], {"positions": [], "owners": [1] * 24}, "owners"),
        ([1], {"positions": [], "strategy": "aneal"}, "did you mean 'anneal'"),
    ],
)
def test_bad_input_is_refused_by_name(capacities, given, cause):
    with pytest.raises(zonemesh.InputError, match=cause):
        zonemesh.plan(WORLD, capacities, **given)


def test_a_named_strategy_plans_for_hard_borders_unless_it_sets_a_margin():
    weights = np.ones((5, 5))
    weights[2, 2] = 16
    hard, soft = (
        zonemesh.plan(zonemesh.World(5, 5), [1] * 4, weights=weights, strategy=name).owners
        for name in ("anneal", "anneal:margin=1")
    )
    assert (hard == hard[12]).sum() == 1
    assert np.array_equal(
        hard,
        zonemesh.plan(
            zonemesh.World(5, 5), [1] * 4, weights=weights, strategy="anneal:margin=0"
        ).owners,
    )
    assert not np.array_equal(hard, soft)
