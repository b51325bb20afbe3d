import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

from tests.services.control.cluster import WORLD, Rig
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


def moments(rig, seconds, tolerance):
    """The times and reasons at which the strategy would be asked."""
    asked = []
    for _ in range(seconds * 4):
        rig.run(0.25)
        if due := rig.leader.due(tolerance):
            asked.append((rig.now, due[0].reason))
    return asked


def test_strategy_is_asked_every_five_seconds_as_in_the_simulator():
    times = [time for time, _ in moments(Rig("a", "b"), 20, tolerance=1)]
    assert np.diff(times).tolist() == [5, 5, 5]


def test_balanced_fleet_is_left_alone_but_a_swap_is_asked_at_the_next_moment():
    rig = Rig("a", "b")
    rig.run(3, Static())
    assert moments(rig, 10, tolerance=1.15) == []
    rig.leader.want_plan("swapped")
    assert moments(rig, 10, tolerance=1.15) == [(16.25, "swapped")]


def test_servers_that_start_one_by_one_in_an_empty_world_get_an_even_plan():
    rig = Rig()
    rig.weights[:] = 0
    for name in "abcd":
        rig.join(name)
        rig.run(2)
    assert [rig.cells(name) for name in "abcd"] == [9, 9, 9, 9]


def test_server_that_joins_late_is_given_cells_at_once():
    rig = Rig("a", "b")
    rig.run(3, Static())
    rig.join("c")
    rig.run(0.25, Static())
    assert rig.cells("c") > 0


def test_servers_are_indexed_in_the_order_of_their_numbers():
    rig = Rig("cell-10", "cell-2", "cell-1")
    assert [server.id for server in rig.leader.plan.servers] == ["cell-1", "cell-2", "cell-10"]


def test_late_report_does_not_make_a_plan_undo_the_last():
    rig = Rig("a", "b")
    rig.weights[rig.mask("a")] = 30
    before = rig.leader.plan
    rig.run(1.25, Divide())
    after = rig.leader.plan
    assert (after.owners != before.owners).any()
    rig.speaking.remove("a")
    for _ in range(8):
        rig.run(0.75, Divide(tolerance=1))
        rig.report("a", before)
        rig.run(0.25, Divide(tolerance=1))
        assert rig.leader.seen.latest.weights.sum() == rig.weights.sum()
    rig.speaking.add("a")
    rig.run(10, Divide(tolerance=1))
    assert rig.leader.plan is after


def test_proposal_made_before_a_drain_gives_the_draining_server_nothing():
    rig = Rig("a", "b", "c")
    rig.run(2)
    asked = rig.leader.question("slow")
    rig.leader.fleet.drain(rig.seats["a"], rig.now)
    with pytest.raises(ConflictError, match="fleet has changed"):
        rig.leader.answer(asked, completed(asked.snapshot), "slow", 9.0, rig.now)
    rig.run(20, Divide(tolerance=1))
    assert rig.cells("a") == 0


def test_server_is_drained_only_once_it_reports_no_avatars_under_the_new_plan():
    rig = Rig("a", "b")
    rig.weights[:] = 0
    rig.run(2.25)
    rig.leader.fleet.drain(rig.seats["a"], rig.now)
    rig.run(0.25)
    assert not rig.seats["a"].is_drained
    rig.run(1)
    assert rig.seats["a"].is_drained


def test_last_server_cannot_be_drained_or_leave():
    rig = Rig("a", "b")
    rig.leader.fleet.drain(rig.seats["a"], rig.now)
    with pytest.raises(ConflictError, match="b is the last server"):
        rig.leader.fleet.drain(rig.seats["b"], rig.now)
    rig.says["b"] = {"leaving": True}
    rig.run(1)
    assert (rig.letters("b"), rig.cells("b")) == (["drain_refused"], 36)


def test_servers_that_all_stop_together_keep_the_plan():
    rig = Rig("a", "b", "c")
    plan = rig.leader.plan
    for name in "abc":
        rig.says[name] = {"leaving": True}
    rig.run(1)
    assert rig.leader.plan is plan


def test_drained_server_takes_the_world_back_when_the_last_active_one_dies():
    rig = Rig("a", "b")
    rig.leader.fleet.drain(rig.seats["a"], rig.now)
    rig.speaking.remove("b")
    rig.run(10)
    assert (rig.live, rig.cells("a")) == ({"a"}, 36)


def test_server_whose_ticks_overrun_is_given_less_and_more_again_once_at_ease():
    rig = Rig("a", "b")
    rig.run(2, Divide())
    for _ in range(20):
        rig.busy["a"] = rig.cells("a") / 9
        rig.run(1, Divide())
    assert 6 <= rig.cells("a") <= 12
    assert rig.live == {"a", "b"}
    rig.busy["a"] = 0.2
    rig.run(60, Divide())
    assert rig.cells("a") >= 16


def test_one_slow_second_costs_no_capacity():
    rig = Rig("a", "b")
    rig.busy["a"] = 5
    rig.run(1)
    rig.busy["a"] = 0.9
    rig.run(5)
    assert rig.seats["a"].effective_capacity == 200


def test_after_redis_is_lost_servers_keep_their_incarnations_and_the_epoch_still_rises():
    rig = Rig(reclaiming=True)
    rig.join("a", incarnation=77, epoch=500)
    rig.says["a"] = {"generation": "lost"}
    rig.run(5)
    assert (rig.leader.plan.epoch, rig.leader.plan.servers[0].incarnation) == (501, 77)
    assert not rig.leader.has_reclaimed(rig.now)
    rig.says["a"] = {"generation": "first"}
    rig.run(1)
    assert rig.leader.has_reclaimed(rig.now)


@pytest.mark.parametrize(
    "wish", [{"name": ""}, {"name": "a b"}, {"capacity": 0}, {"capacity": float("nan")}]
)
def test_nonsense_registration_is_refused(wish):
    with pytest.raises(InputError):
        Rig().join(**{"name": "a", **wish})


@pytest.mark.parametrize("seed", range(25))
def test_every_plan_gives_each_cell_to_an_active_server_whatever_happens(seed):
    chance, rig, held = random.Random(seed), Rig("a", "b", "c"), []
    fleet = rig.leader.fleet

    def answer_late():
        asked = held.pop(chance.randrange(len(held)))
        rig.leader.answer(asked, Divide().propose(asked.snapshot, 0), "late", 0.0, rig.now)

    events = [
        lambda name: rig.join(name, chance.choice([100, 300])),
        lambda name: rig.join(name, incarnation=rig.seats[name].incarnation),
        rig.kill,
        rig.speaking.discard,
        lambda name: fleet.drain(fleet.servers[name], rig.now),
        lambda name: fleet.undrain(fleet.servers[name]),
        lambda name: rig.says[name].update(leaving=True),
        lambda name: rig.says[name].update(unreachable=chance.sample("abcde", 2)),
        lambda _: held.append(rig.leader.question("held")),
        lambda _: held and answer_late(),
    ]
    for _ in range(80):
        with suppress(KeyError, ConflictError, FencedError):
            chance.choice(events)(chance.choice("abcde"))
        rig.run(chance.choice([0, 0.25, 1]), Divide(tolerance=1))

    plans = [change.plan for change in rig.leader.unsaved if change.plan]
    assert [plan.epoch for plan in plans] == list(range(1, len(plans) + 1))
    fenced, live = set(), set()
    for plan in plans:
        assert plan.owners.min() >= 0
        assert {plan.servers[owner].state for owner in plan.owners} == {pb.SERVER_STATE_ACTIVE}
        before, live = live, {server.incarnation for server in plan.servers}
        assert not live & fenced
        fenced |= before - live
