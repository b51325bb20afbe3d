import numpy as np
import pytest

from zonemesh.balancer.model.fleet_size import FleetSizer, cheapest_to_remove


def run(totals, servers=4, boot=30, peak=1.0):
    """Each second's active servers, of capacity 100, under an autoscaler that obeys the rule."""
    sizer, ready_at, counts = FleetSizer(boot), [], []
    for second, total in enumerate(totals):
        servers += ready_at.count(second)
        ready_at = [time for time in ready_at if time > second]
        loads = np.full(servers, total * (servers - peak) / servers / max(servers - 1, 1))
        loads[0] = total * peak / servers
        wanted = sizer.observe(second, loads, np.full(servers, 100.0))
        ready_at += [second + boot] * (wanted - servers - len(ready_at))
        servers = min(servers, wanted)
        counts.append(servers)
    return np.array(counts)


@pytest.mark.parametrize(
    ("total", "peak", "wanted"), [(0, 1, 1), (250, 1, 4), (920, 1, 11), (940, 1.3, 14), (90, 2, 2)]
)
def test_steady_load_gets_room_for_one_death_and_for_its_imbalance(total, peak, wanted):
    assert run([total] * 400, servers=16, peak=peak)[-1] == wanted


def test_a_fleet_shrinks_only_with_room_to_spare():
    assert [run([990] * 400, servers)[-1] for servers in (2, 16)] == [11, 12]


def test_a_slow_rise_is_foreseen_over_a_long_boot():
    totals = 2000 + 4.0 * np.arange(1200)
    assert (totals < 100 * run(totals, servers=34, boot=240))[600:].all()


def test_servers_are_asked_for_early_enough_for_a_rush():
    totals = np.concatenate([np.full(200, 250), 250 + 2.5 * np.arange(200)])
    assert (totals < 100 * run(totals)).all()


@pytest.mark.parametrize("seed", range(3))
def test_noisy_load_at_a_threshold_does_not_make_the_count_flap(seed):
    totals = np.random.default_rng(seed).normal(595, 10, 1800)
    assert np.count_nonzero(np.diff(run(totals, servers=7))) <= 2


def test_rule_that_has_just_started_gives_no_server_up():
    assert run([10] * 60, servers=8).min() == 8


def test_imbalance_before_the_first_plan_asks_for_no_server():
    sizer, even, capacities = FleetSizer(), np.full(64, 70.0), np.full(64, 100.0)
    uneven = even + np.append(63 * 4, np.full(63, -4))
    loads = [uneven] * 3 + [even] * 30
    assert {sizer.observe(second, each, capacities) for second, each in enumerate(loads)} == {64}


def test_small_servers_that_carry_least_are_given_up_first():
    sizer, loads = FleetSizer(), np.array([90.0, 9, 90, 9])
    wanted = [sizer.observe(second, loads, loads / 0.3) for second in range(200)]
    assert (wanted[-1], cheapest_to_remove(loads)) == (2, 3)
