import pytest

from tests.services.control.simulated_fleet import SimulatedFleet
from zonemesh.services.control.errors import ConflictError, FencedError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb


@pytest.fixture
def sim():
    sim = SimulatedFleet("a", "b", "c")
    sim.join("gateway", role=pb.ROLE_GATEWAY)
    sim.run(12)
    return sim


def test_silent_server_is_fenced_after_the_timeout_and_not_before(sim):
    sim.reporting.remove("a")
    sim.run(2)
    assert "a" in sim.live
    sim.run(0.25)
    assert sim.live == {"b", "c"}
    assert sim.cells("b") + sim.cells("c") == 36
    assert sim.notices("a") == ["fenced"]


def test_killed_server_is_fenced_as_soon_as_a_peer_misses_it_too(sim):
    sim.kill("a")
    sim.status_fields["gateway"] = {"unreachable": ["a"]}
    sim.run(0.5)
    assert sim.live == {"b", "c"}


def test_server_whose_stream_drops_for_a_moment_keeps_its_incarnation(sim):
    incarnation, epoch = sim.members["a"].incarnation, sim.leader.plan.epoch
    sim.kill("a")
    sim.run(1.5)
    assert sim.join("a", incarnation=incarnation).incarnation == incarnation
    sim.run(5)
    assert sim.leader.plan.epoch == epoch


def test_fenced_incarnation_cannot_come_back(sim):
    sim.reporting.remove("a")
    sim.run(3)
    with pytest.raises(FencedError):
        sim.join("a", incarnation=sim.members["a"].incarnation)


def test_second_server_with_a_live_id_is_refused(sim):
    with pytest.raises(ConflictError, match="another cell server has the id a"):
        sim.join("a")


def test_server_that_starts_again_before_it_is_missed_keeps_its_region(sim):
    region, old = sim.mask("a"), sim.members["a"].incarnation
    sim.kill("a")
    sim.join("a")
    sim.run(0.25)
    assert (sim.mask("a") == region).all()
    assert [death.cause for death in sim.leader.unsaved[-1].entry.deaths] == ["started again"]
    assert old not in [server.incarnation for server in sim.leader.plan.servers]


def test_leader_that_hears_nobody_fences_nobody_and_lets_all_come_back(sim):
    sim.reporting.clear()
    sim.run(60)
    sim.reporting.add("a")
    sim.run(3)
    sim.reporting.update("bc")
    sim.run(10)
    assert sim.live == {"a", "b", "c"}


def test_leader_that_was_frozen_reads_its_reports_before_it_judges(sim):
    sim.now += 30
    sim.report("a")
    sim.leader.review(sim.now)
    sim.run(5)
    assert sim.live == {"a", "b", "c"}


def test_new_leader_waits_for_servers_to_find_it_but_not_for_ever(sim):
    successor = SimulatedFleet(plan=sim.leader.plan)
    successor.join("a", incarnation=sim.members["a"].incarnation)
    successor.run(3.5)
    successor.join("b", incarnation=sim.members["b"].incarnation)
    assert successor.live == {"a", "b", "c"}
    successor.run(1)
    assert successor.live == {"a", "b"}


def test_new_leader_soon_fences_a_server_that_died_with_the_old_one(sim):
    successor = SimulatedFleet(plan=sim.leader.plan)
    successor.join("a", incarnation=sim.members["a"].incarnation)
    successor.status_fields["a"] = {"unreachable": ["c"]}
    successor.run(1.25)
    assert successor.live == {"a", "b"}


def test_cluster_that_starts_slowly_keeps_its_plan(sim):
    successor = SimulatedFleet(plan=sim.leader.plan)
    for name in "cab":
        successor.run(8)
        successor.join(name)
    successor.run(20)
    assert not any(change.entry.deaths for change in successor.leader.unsaved)
    assert (successor.leader.plan.owners == sim.leader.plan.owners).all()


def test_server_that_a_gateway_cannot_reach_gets_no_cells_until_it_can(sim):
    sim.status_fields["gateway"] = {"unreachable": ["a"]}
    sim.run(2)
    assert sim.notices("a") == ["fenced"]
    sim.join("a")
    sim.run(30)
    assert (sim.members["a"].state, sim.notices("a")) == (pb.SERVER_STATE_UNREACHABLE, [])
    sim.status_fields["gateway"] = {}
    sim.run(6)
    assert sim.members["a"].active


def test_server_that_stalls_for_less_than_the_timeout_survives_the_complaints(sim):
    sim.reporting.remove("a")
    sim.run(1)
    sim.status_fields["gateway"] = {"unreachable": ["a"]}
    sim.run(0.75)
    sim.reporting.add("a")
    sim.run(0.5)
    sim.status_fields["gateway"] = {}
    sim.run(5)
    assert sim.live == {"a", "b", "c"}


def test_member_that_reaches_nobody_gets_nobody_fenced(sim):
    sim.status_fields["gateway"] = {"unreachable": ["a", "b", "c"]}
    sim.status_fields["a"] = {"unreachable": ["b"]}
    sim.run(20)
    assert sim.live == {"a", "b", "c"}


def test_complaints_never_take_out_most_of_the_fleet(sim):
    sim.status_fields["gateway"] = {"unreachable": ["a", "b"]}
    sim.run(1.75)
    (fenced,) = {"a", "b"} - sim.live
    sim.run(10)
    sim.join(fenced)
    sim.run(20)
    assert sum(sim.members[name].active and name in sim.live for name in "abc") == 2


def test_server_without_redis_is_fenced_only_while_others_have_it(sim):
    for name in "abc":
        sim.status_fields[name] = {"generation": "first", "redis_down": True}
    sim.run(20)
    assert sim.live == {"a", "b", "c"}
    sim.status_fields["b"] = sim.status_fields["c"] = {"generation": "first"}
    sim.run(8)
    assert sim.live == {"b", "c"}
