"""Measured load, on a made-up processor clock that only the game and the tests advance."""

import numpy as np
import pytest

from zonemesh import Walkers, World
from zonemesh.services.cell.processor import ProcessorShare
from zonemesh.services.cell.server import Limits
from zonemesh.services.cell.tick_costs import Sample, TickCosts
from zonemesh.services.cell.warm_up import WarmUpServer

CALL, USUAL, DEAR = 100e-6, 10e-6, 200e-6
EACH_CELL = 20


class DearCorner(Walkers):
    """Avatars in cell 0 cost twenty times the rest."""

    clock, calls = 0.0, 0

    def step(self, states, scene):
        self.calls += 1
        self.clock += CALL + np.where(states["x"] < 50, DEAR, USUAL).sum()


class StatedCorner(DearCorner):
    def cost(self, states):
        return np.where(states["x"] < 50, 20, 1)


def running(game_type):
    game = game_type(World(4, 1, 50, 1))
    xy = np.column_stack([np.linspace(1, 199, 4 * EACH_CELL), np.full(4 * EACH_CELL, 25)])
    return game, WarmUpServer(game, Limits(100, 30), xy, cpu_clock=lambda: game.clock)


def costs_after(made_up, seconds):
    for _ in range(seconds):
        for _ in range(10):
            made_up.tick()
        made_up.server.load()
    return made_up.server.metering.costs


def test_a_dear_corner_is_found_within_seconds_and_the_fixed_cost_is_left_out():
    _, made_up = running(DearCorner)
    costs = costs_after(made_up, 8)
    expected = 10_000 * EACH_CELL * np.array([DEAR, USUAL, USUAL, USUAL])
    assert costs.by_cell == pytest.approx(expected, rel=0.25)
    assert costs.by_cell.sum() == pytest.approx(expected.sum(), rel=0.02)
    assert costs.fixed == pytest.approx(10_000 * CALL, rel=0.2)


def test_a_games_own_costs_need_no_trials():
    game, made_up = running(StatedCorner)
    costs = costs_after(made_up, 1).by_cell
    assert costs[0] / costs[1] == pytest.approx(20, rel=0.01) and game.calls == 10


def test_one_long_pause_changes_no_cost():
    game, made_up = running(DearCorner)
    before = costs_after(made_up, 8).by_cell
    with made_up.server.metering.timing(), made_up.server.metering.timing(0):
        game.clock += 0.2
    assert costs_after(made_up, 1).by_cell == pytest.approx(before, rel=0.05)


def test_the_prices_of_entities_views_and_inputs_are_learnt():
    random, model = np.random.default_rng(0), TickCosts()
    for _ in range(200):
        count = random.integers(50, 1000)
        seen, inputs = random.uniform(0, random.uniform(0, 100), count), random.uniform(0, count)
        rest = (600e-6 + 1e-6 * count + 0.1e-6 * seen.sum() + 2e-6 * inputs) * random.normal(
            1, 0.05
        )
        sample = Sample(seen, [count], inputs, np.zeros(1), rest)
        costs = model.update(sample, [np.ones(count)], np.zeros(1))
    assert costs == pytest.approx(1e-6 + 0.1e-6 * seen + 2e-6 * inputs / count, rel=0.2)
    assert model.fixed == pytest.approx(600e-6, rel=0.25)


def test_half_a_core_halves_the_usable_time_and_a_burst_does_not(monkeypatch):
    monkeypatch.setattr("zonemesh.services.cell.processor._quota", lambda: 1.0)
    share, found = ProcessorShare(), []
    for wall in [0.1] * 10 + [0.5] * 3 + [0.1] * 10 + [0.2] * 10:
        share.add_tick(0.1, wall)
        found.append(share.usable_milliseconds())
    assert set(found[:23]) == {500} and found[-1] == 250
