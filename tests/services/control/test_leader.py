import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

from tests.services.control.cluster import WORLD, SimulatedCluster
from zonemesh.balancer.model.placement import completed, divided
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.static import Static
from zonemesh.errors import InputError
from zonemesh.services.control.membership.fleet import ConflictError, FencedError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb


@dataclass(frozen=True)
class Divide(Strategy):
    def propose(self, snapshot, seed):
        servers = np.arange(snapshot.servers)
        return divided(WORLD, snapshot.latest.weights + 1e-6, snapshot.capacities, servers)


def moments(sim, seconds, tolerance):
    """The times and reasons at which the strategy would be asked."""
    asked = []
    for _ in range(seconds * 4):
        sim.run(0.25)
        if due := sim.leader.due(tolerance):
            asked.append((sim.now, due[0].reason))
    return asked


def test_strategy_is_asked_every_five_seconds_as_in_the_simulator():
    times = [time for time, _ in moments(SimulatedCluster("a", "b"), 20, tolerance=1)]
    assert np.diff(times).tolist() == [5, 5, 5]


def test_balanced_fleet_is_left_alone_but_a_swap_is_asked_at_the_next_moment():
    sim = SimulatedCluster("a", "b")
    sim.run(3, Static())
    assert moments(sim, 10, tolerance=1.15) == []
    sim.leader.want_plan("swapped")
    assert moments(sim, 10, tolerance=1.15) == [(16.25, "swapped")]


def test_servers_that_start_one_by_one_in_an_empty_world_get_an_even_plan():
    sim = SimulatedCluster()
    sim.weights[:] = 0
    for name in "abcd":
        sim.join(name)
        sim.run(2)
    assert [sim.cells(name) for name in "abcd"] == [9, 9, 9, 9]


def test_server_that_joins_late_is_given_cells_at_once():
    sim = SimulatedCluster("a", "b")
    sim.run(3, Static())
    sim.join("c")
    sim.run(0.25, Static())
    assert sim.cells("c") > 0


def test_servers_are_indexed_in_the_order_of_their_numbers():
    sim = SimulatedCluster("cell-10", "cell-2", "cell-1")
    assert [server.id for server in sim.leader.plan.servers] == ["cell-1", "cell-2", "cell-10"]


def test_late_report_does_not_make_a_plan_undo_the_last():
    sim = SimulatedCluster("a", "b")
    sim.weights[sim.mask("a")] = 30
    before = sim.leader.plan
    sim.run(1.25, Divide())
    after = sim.leader.plan
    assert (after.owners != before.owners).any()
    sim.speaking.remove("a")
    for _ in range(8):
        sim.run(0.75, Divide(tolerance=1))
        sim.report("a", before)
        sim.run(0.25, Divide(tolerance=1))
        assert sim.leader.seen.latest.weights.sum() == sim.weights.sum()
    sim.speaking.add("a")
    sim.run(10, Divide(tolerance=1))
    assert sim.leader.plan is after


def test_proposal_made_before_a_drain_gives_the_draining_server_nothing():
    sim = SimulatedCluster("a", "b", "c")
    sim.run(2)
    asked = sim.leader.question("slow")
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    with pytest.raises(ConflictError, match="fleet has changed"):
        sim.leader.answer(asked, completed(asked.snapshot), "slow", 9.0, sim.now)
    sim.run(20, Divide(tolerance=1))
    assert sim.cells("a") == 0


def test_server_is_drained_only_once_it_reports_no_avatars_under_the_new_plan():
    sim = SimulatedCluster("a", "b")
    sim.weights[:] = 0
    sim.run(2.25)
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    sim.run(0.25)
    assert not sim.members["a"].is_drained
    sim.run(1)
    assert sim.members["a"].is_drained


def test_last_server_cannot_be_drained_or_leave():
    sim = SimulatedCluster("a", "b")
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    with pytest.raises(ConflictError, match="b is the last server"):
        sim.leader.fleet.drain(sim.members["b"], sim.now)
    sim.says["b"] = {"leaving": True}
    sim.run(1)
    assert (sim.outbox("b"), sim.cells("b")) == (["drain_refused"], 36)


def test_servers_that_all_stop_together_keep_the_plan():
    sim = SimulatedCluster("a", "b", "c")
    plan = sim.leader.plan
    for name in "abc":
        sim.says[name] = {"leaving": True}
    sim.run(1)
    assert sim.leader.plan is plan


def test_drained_server_takes_the_world_back_when_the_last_active_one_dies():
    sim = SimulatedCluster("a", "b")
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    sim.speaking.remove("b")
    sim.run(10)
    assert (sim.live, sim.cells("a")) == ({"a"}, 36)


def test_server_whose_ticks_overrun_is_given_less_and_more_again_once_at_ease():
    sim = SimulatedCluster("a", "b")
    sim.run(2, Divide())
    for _ in range(20):
        sim.busy["a"] = sim.cells("a") / 9
        sim.run(1, Divide())
    assert 6 <= sim.cells("a") <= 12
    assert sim.live == {"a", "b"}
    sim.busy["a"] = 0.2
    sim.run(60, Divide())
    assert sim.cells("a") >= 16


def test_one_slow_second_costs_no_capacity():
    sim = SimulatedCluster("a", "b")
    sim.busy["a"] = 5
    sim.run(1)
    sim.busy["a"] = 0.9
    sim.run(5)
    assert sim.members["a"].effective_capacity == 200


def test_after_redis_is_lost_servers_keep_their_incarnations_and_the_epoch_still_rises():
    sim = SimulatedCluster(reclaiming=True)
    sim.join("a", incarnation=77, epoch=500)
    sim.says["a"] = {"generation": "lost"}
    sim.run(5)
    assert (sim.leader.plan.epoch, sim.leader.plan.servers[0].incarnation) == (501, 77)
    assert not sim.leader.has_reclaimed(sim.now)
    sim.says["a"] = {"generation": "first"}
    sim.run(1)
    assert sim.leader.has_reclaimed(sim.now)


@pytest.mark.parametrize(
    "wish", [{"name": ""}, {"name": "a b"}, {"capacity": 0}, {"capacity": float("nan")}]
)
def test_nonsense_registration_is_refused(wish):
    with pytest.raises(InputError):
        SimulatedCluster().join(**{"name": "a", **wish})


@pytest.mark.parametrize("seed", range(25))
def test_every_plan_gives_each_cell_to_an_active_server_whatever_happens(seed):
    rng, sim, held = random.Random(seed), SimulatedCluster("a", "b", "c"), []
    fleet = sim.leader.fleet

    def answer_late():
        asked = held.pop(rng.randrange(len(held)))
        sim.leader.answer(asked, Divide().propose(asked.snapshot, 0), "late", 0.0, sim.now)

    events = [
        lambda name: sim.join(name, rng.choice([100, 300])),
        lambda name: sim.join(name, incarnation=sim.members[name].incarnation),
        sim.kill,
        sim.speaking.discard,
        lambda name: fleet.drain(fleet.servers[name], sim.now),
        lambda name: fleet.undrain(fleet.servers[name]),
        lambda name: sim.says[name].update(leaving=True),
        lambda name: sim.says[name].update(unreachable=rng.sample("abcde", 2)),
        lambda _: held.append(sim.leader.question("held")),
        lambda _: held and answer_late(),
    ]
    for _ in range(80):
        with suppress(KeyError, ConflictError, FencedError):
            rng.choice(events)(rng.choice("abcde"))
        sim.run(rng.choice([0, 0.25, 1]), Divide(tolerance=1))

    plans = [change.plan for change in sim.leader.unsaved if change.plan]
    assert [plan.epoch for plan in plans] == list(range(1, len(plans) + 1))
    fenced, live = set(), set()
    for plan in plans:
        assert plan.owners.min() >= 0
        assert {plan.servers[owner].state for owner in plan.owners} == {pb.SERVER_STATE_ACTIVE}
        before, live = live, {server.incarnation for server in plan.servers}
        assert not live & fenced
        fenced |= before - live
