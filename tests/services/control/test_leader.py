import math
import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

from tests.services.control.simulated_fleet import WORLD, SimulatedFleet
from zonemesh.balancer.model.placement import completed, divided
from zonemesh.balancer.strategies.contract import Strategy
from zonemesh.balancer.strategies.static import Static
from zonemesh.errors import InputError
from zonemesh.services.control.errors import ConflictError, FencedError
from zonemesh.services.control.planning.figures import LiveFigures
from zonemesh.services.control.planning.leader import Proposal
from zonemesh.services.protocol.stubs import balancer_pb2 as pb


@dataclass(frozen=True)
class Divide(Strategy):
    def propose(self, snapshot, seed):
        servers = np.arange(snapshot.servers)
        return divided(WORLD, snapshot.latest.weights + 1e-6, snapshot.capacities, servers)


def planning_times(sim, seconds, tolerance):
    """The times and reasons at which the strategy would be asked."""
    asked = []
    for _ in range(seconds * 4):
        sim.run(0.25)
        if due := sim.leader.due_job(tolerance):
            asked.append((sim.now, due.reason))
    return asked


def test_strategy_is_asked_every_five_seconds_as_in_the_simulator():
    times = [time for time, _ in planning_times(SimulatedFleet("a", "b"), 20, tolerance=1)]
    assert np.diff(times).tolist() == [5, 5, 5]


def test_balanced_fleet_is_left_alone_but_a_swap_is_asked_at_the_next_moment():
    sim = SimulatedFleet("a", "b")
    sim.run(3, Static())
    assert planning_times(sim, 10, tolerance=1.15) == []
    sim.leader.request_plan("swapped")
    assert planning_times(sim, 10, tolerance=1.15) == [(16.25, "swapped")]


def test_servers_that_start_one_by_one_in_an_empty_world_get_an_even_plan():
    sim = SimulatedFleet()
    sim.weights[:] = 0
    for name in "abcd":
        sim.join(name)
        sim.run(2)
    assert [sim.cells(name) for name in "abcd"] == [9, 9, 9, 9]


def test_server_that_joins_late_is_given_cells_at_once():
    sim = SimulatedFleet("a", "b")
    sim.run(3, Static())
    sim.join("c")
    sim.run(0.25, Static())
    assert sim.cells("c") > 0


def test_servers_are_indexed_in_the_order_of_their_numbers():
    sim = SimulatedFleet("cell-10", "cell-2", "cell-1")
    assert [server.id for server in sim.leader.plan.servers] == ["cell-1", "cell-2", "cell-10"]


def test_late_report_does_not_make_a_plan_undo_the_last():
    sim = SimulatedFleet("a", "b")
    sim.weights[sim.mask("a")] = 30
    before = sim.leader.plan
    sim.run(1.25, Divide())
    after = sim.leader.plan
    assert (after.owners != before.owners).any()
    sim.reporting.remove("a")
    for _ in range(8):
        sim.run(0.75, Divide(tolerance=1))
        sim.report("a", before)
        sim.run(0.25, Divide(tolerance=1))
        assert sim.leader.snapshot.latest.weights.sum() == sim.weights.sum()
    sim.reporting.add("a")
    sim.run(10, Divide(tolerance=1))
    assert sim.leader.plan is after


def test_proposal_made_before_a_drain_gives_the_draining_server_nothing():
    sim = SimulatedFleet("a", "b", "c")
    sim.run(2)
    job = sim.leader.make_job("slow")
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    with pytest.raises(ConflictError, match="fleet has changed"):
        sim.leader.apply(Proposal(job, completed(job.snapshot), "slow", 9.0), sim.now)
    sim.run(20, Divide(tolerance=1))
    assert sim.cells("a") == 0


def test_server_is_drained_only_once_it_reports_no_avatars_under_the_new_plan():
    sim = SimulatedFleet("a", "b")
    sim.weights[:] = 0
    sim.run(2.25)
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    sim.run(0.25)
    assert not sim.members["a"].is_drained
    sim.run(1)
    assert sim.members["a"].is_drained


def test_last_server_cannot_be_drained_or_leave():
    sim = SimulatedFleet("a", "b")
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    with pytest.raises(ConflictError, match="b is the last server"):
        sim.leader.fleet.drain(sim.members["b"], sim.now)
    sim.status_fields["b"] = {"leaving": True}
    sim.run(1)
    assert (sim.notices("b"), sim.cells("b")) == (["drain_refused"], 36)


def test_servers_that_all_stop_together_keep_the_plan():
    sim = SimulatedFleet("a", "b", "c")
    plan = sim.leader.plan
    for name in "abc":
        sim.status_fields[name] = {"leaving": True}
    sim.run(1)
    assert sim.leader.plan is plan


def test_drained_server_takes_the_world_back_when_the_last_active_one_dies():
    sim = SimulatedFleet("a", "b")
    sim.leader.fleet.drain(sim.members["a"], sim.now)
    sim.reporting.remove("b")
    sim.run(10)
    assert (sim.live, sim.cells("a")) == ({"a"}, 36)


def test_server_whose_ticks_overrun_is_given_less_and_more_again_once_at_ease():
    sim = SimulatedFleet("a", "b")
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
    sim = SimulatedFleet("a", "b")
    sim.busy["a"] = 5
    sim.run(1)
    sim.busy["a"] = 0.9
    sim.run(5)
    assert sim.members["a"].effective_capacity == 200


def test_after_redis_is_lost_servers_keep_their_incarnations_and_the_epoch_still_rises():
    sim = SimulatedFleet(reclaiming=True)
    sim.join("a", incarnation=77, epoch=500)
    sim.status_fields["a"] = {"generation": "lost"}
    sim.run(5)
    assert (sim.leader.plan.epoch, sim.leader.plan.servers[0].incarnation) == (501, 77)
    assert not sim.leader.has_reclaimed(sim.now)
    sim.status_fields["a"] = {"generation": "first"}
    sim.run(1)
    assert sim.leader.has_reclaimed(sim.now)


@pytest.mark.parametrize(
    "registration", [{"name": ""}, {"name": "a b"}, {"capacity": 0}, {"capacity": float("nan")}]
)
def test_nonsense_registration_is_refused(registration):
    with pytest.raises(InputError):
        SimulatedFleet().join(**{"name": "a", **registration})


@pytest.mark.parametrize("seed", range(25))
def test_every_plan_gives_each_cell_to_an_active_server_whatever_happens(seed):
    rng, sim, held = random.Random(seed), SimulatedFleet("a", "b", "c"), []
    fleet = sim.leader.fleet

    def answer_late():
        job = held.pop(rng.randrange(len(held)))
        sim.leader.apply(Proposal(job, Divide().propose(job.snapshot, 0), "late", 0.0), sim.now)

    events = [
        lambda name: sim.join(name, rng.choice([100, 300])),
        lambda name: sim.join(name, incarnation=sim.members[name].incarnation),
        sim.kill,
        sim.reporting.discard,
        lambda name: fleet.drain(fleet.servers[name], sim.now),
        lambda name: fleet.undrain(fleet.servers[name]),
        lambda name: sim.status_fields[name].update(leaving=True),
        lambda name: sim.status_fields[name].update(unreachable=rng.sample("abcde", 2)),
        lambda _: held.append(sim.leader.make_job("held")),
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


@pytest.mark.parametrize("killed", [True, False])
def test_deaths_entry_counts_the_dead_servers_avatars_and_load(killed):
    sim = SimulatedFleet("a", "b", "c")
    sim.run(12)
    if killed:
        sim.kill("a")
        sim.status_fields["b"] = {"unreachable": ["a"]}
    sim.reporting.discard("a")
    sim.run(4)
    entry = sim.leader.unsaved[-1].entry
    assert [death.server for death in entry.deaths] == ["a"]
    assert (entry.after.cells_moved, entry.after.avatars_moved) == (12, 12)
    assert entry.before.peak == pytest.approx(1)
    assert entry.after.peak >= 1


def test_change_of_margin_alone_makes_a_plan_that_moves_nothing():
    sim = SimulatedFleet("a", "b")
    before = sim.leader.plan
    sim.leader.margin = 0.5
    sim.run(3)
    after = sim.leader.plan
    assert (after.epoch, after.margin) == (before.epoch + 1, 0.5)
    assert (after.owners == before.owners).all()


def test_member_that_saw_a_plan_which_redis_lost_starts_a_generation_and_readmits_nobody():
    old = SimulatedFleet("a", "b")
    sim = SimulatedFleet(plan=old.leader.plan)
    sim.join("a", incarnation=old.members["a"].incarnation, epoch=40)
    sim.run(0.25)
    assert (sim.leader.plan.epoch, sim.leader.reclaiming) == (41, True)
    assert sim.leader.plan.generation != old.leader.plan.generation
    with pytest.raises(FencedError):
        sim.join("fenced-long-ago", incarnation=5)


def test_gateway_that_outlived_all_else_raises_the_epoch_and_holds_no_joins_up():
    sim = SimulatedFleet()
    sim.join("gateway", role=pb.ROLE_GATEWAY, epoch=40)
    sim.join("a")
    sim.run(0.25)
    assert (sim.leader.plan.epoch, sim.leader.plan.generation) == (41, "first")


def test_no_registration_makes_the_others_epochs_unacceptable():
    sim = SimulatedFleet("a")
    with pytest.raises(InputError):
        sim.join("b", epoch=2**53 - 1)
    sim.join("b", epoch=2**32)
    sim.run(1)
    sim.join("c", epoch=sim.leader.plan.epoch)
    sim.run(1)
    assert sim.live == {"a", "b", "c"}


@pytest.mark.parametrize("seed", range(10))
def test_no_accepted_report_or_fleet_makes_the_leader_raise(seed):
    rng, sim = random.Random(seed), SimulatedFleet()
    figures = LiveFigures(sim.leader.plan, sim.leader.snapshot)

    def amounts():
        return rng.choices([0, 1e-44, 1e-9, 1, 9e14], k=5)

    def cells():
        return rng.choices(range(WORLD.cells), k=5)

    def load():
        links, flows = ({"first": cells(), "second": cells(), "values": amounts()} for _ in "lf")
        lists = {"cells": cells(), "weights": amounts(), "heads": amounts()}
        return {**lists, "links": links, "flows": flows, "pairs": amounts()[0]}

    for number in range(WORLD.cells + 4):
        sim.join(f"s{number}", rng.choice([1e-3, 1, 1e12]), soft_borders=rng.random() < 0.5)
        sim.reporting.clear()
        sim.leader.margin = rng.choice([0, 1])
        sim.run(0.25)
        for member in sim.members.values():
            counts = {"split_pairs": amounts()[0], "forced": rng.choice([0, 2**64 - 1])}
            outlook = {"soon": load(), "later_cells": cells(), "later_heads": amounts()}
            message = pb.Load(**load(), busy=amounts()[0], owner_counts=counts, outlook=outlook)
            member.on_status(pb.Status(epoch=2**64 - 1, load=message), WORLD.cells, sim.now)
        sim.run(0.75)
        figures.set_plan(sim.leader.plan)
        figures.observe(sim.leader.snapshot, sim.leader.current_reports(sim.now), None)
        assert math.isfinite(figures.sample(0, "any").waste)
    assert sim.leader.plan.owners.min() >= 0


def test_noise_and_a_burst_leave_a_measured_capacity_alone_but_a_slower_core_does_not():
    rng, server = random.Random(0), SimulatedFleet("a").members["a"]

    def capacities_after(measurements):
        for capacity in measurements:
            server.on_status(pb.Status(load={"measured": {"capacity": capacity}}), WORLD.cells, 0)
            yield server.measured_capacity

    noisy = [rng.uniform(760, 840) for _ in range(60)]
    assert len(set(capacities_after([800, *noisy, 300, 300, 300, *noisy]))) == 1
    assert list(capacities_after([400] * 9))[-1] == 400


def test_noise_in_measured_costs_asks_for_no_plan_but_a_real_change_does():
    sim, rng = SimulatedFleet("a", "b"), np.random.default_rng(0)
    sim.leader.fleet.by_cost = True
    sim.run(15, Static())

    def is_plan_due(factor):
        sim.weights = rng.uniform(9, 11, WORLD.cells) * np.where(sim.mask("a"), factor, 1)
        for _ in range(24):
            sim.run(0.25)
            if sim.leader.due_job(tolerance=1.0):
                return True
        return False

    assert [is_plan_due(factor) for factor in (1, 1.1, 0.9, 2)] == [False, False, False, True]
