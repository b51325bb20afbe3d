import pytest

from tests.services.control.cluster import Rig
from zonemesh.services.control.membership.fleet import ConflictError, FencedError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb


@pytest.fixture
def rig():
    rig = Rig("a", "b", "c")
    rig.join("gateway", role=pb.ROLE_GATEWAY)
    rig.run(12)
    return rig


def test_silent_server_is_fenced_after_the_timeout_and_not_before(rig):
    rig.speaking.remove("a")
    rig.run(2)
    assert "a" in rig.live
    rig.run(0.25)
    assert rig.live == {"b", "c"}
    assert rig.cells("b") + rig.cells("c") == 36
    assert rig.letters("a") == ["fenced"]


def test_killed_server_is_fenced_as_soon_as_a_peer_misses_it_too(rig):
    rig.kill("a")
    rig.says["gateway"] = {"unreachable": ["a"]}
    rig.run(0.5)
    assert rig.live == {"b", "c"}


def test_server_whose_stream_drops_for_a_moment_keeps_its_incarnation(rig):
    incarnation, epoch = rig.seats["a"].incarnation, rig.leader.plan.epoch
    rig.kill("a")
    rig.run(1.5)
    assert rig.join("a", incarnation=incarnation).incarnation == incarnation
    rig.run(5)
    assert rig.leader.plan.epoch == epoch


def test_fenced_incarnation_cannot_come_back(rig):
    rig.speaking.remove("a")
    rig.run(3)
    with pytest.raises(FencedError):
        rig.join("a", incarnation=rig.seats["a"].incarnation)


def test_second_server_with_a_live_id_is_refused(rig):
    with pytest.raises(ConflictError, match="another cell server has the id a"):
        rig.join("a")


def test_server_that_starts_again_before_it_is_missed_keeps_its_region(rig):
    region, old = rig.mask("a"), rig.seats["a"].incarnation
    rig.kill("a")
    rig.join("a")
    rig.run(0.25)
    assert (rig.mask("a") == region).all()
    assert old not in [server.incarnation for server in rig.leader.plan.servers]


def test_leader_that_hears_nobody_fences_nobody_and_lets_all_come_back(rig):
    rig.speaking.clear()
    rig.run(60)
    rig.speaking.add("a")
    rig.run(3)
    rig.speaking.update("bc")
    rig.run(10)
    assert rig.live == {"a", "b", "c"}


def test_leader_that_was_frozen_reads_its_reports_before_it_judges(rig):
    rig.now += 30
    rig.report("a")
    rig.leader.review(rig.now)
    rig.run(5)
    assert rig.live == {"a", "b", "c"}


def test_new_leader_waits_for_servers_to_find_it_but_not_for_ever(rig):
    heir = Rig(plan=rig.leader.plan)
    heir.join("a", incarnation=rig.seats["a"].incarnation)
    heir.run(3.5)
    heir.join("b", incarnation=rig.seats["b"].incarnation)
    assert heir.live == {"a", "b", "c"}
    heir.run(1)
    assert heir.live == {"a", "b"}


def test_new_leader_soon_fences_a_server_that_died_with_the_old_one(rig):
    heir = Rig(plan=rig.leader.plan)
    heir.join("a", incarnation=rig.seats["a"].incarnation)
    heir.says["a"] = {"unreachable": ["c"]}
    heir.run(1.25)
    assert heir.live == {"a", "b"}


def test_cluster_that_starts_slowly_keeps_its_plan(rig):
    heir = Rig(plan=rig.leader.plan)
    for name in "cab":
        heir.run(8)
        heir.join(name)
    heir.run(20)
    assert (heir.leader.plan.owners == rig.leader.plan.owners).all()


def test_server_that_a_gateway_cannot_reach_gets_no_cells_until_it_can(rig):
    rig.says["gateway"] = {"unreachable": ["a"]}
    rig.run(2)
    assert rig.letters("a") == ["fenced"]
    rig.join("a")
    rig.run(30)
    assert (rig.seats["a"].state, rig.letters("a")) == (pb.SERVER_STATE_UNREACHABLE, [])
    rig.says["gateway"] = {}
    rig.run(6)
    assert rig.seats["a"].active


def test_server_that_stalls_for_less_than_the_timeout_survives_the_complaints(rig):
    rig.speaking.remove("a")
    rig.run(1)
    rig.says["gateway"] = {"unreachable": ["a"]}
    rig.run(0.75)
    rig.speaking.add("a")
    rig.run(0.5)
    rig.says["gateway"] = {}
    rig.run(5)
    assert rig.live == {"a", "b", "c"}


def test_member_that_reaches_nobody_gets_nobody_fenced(rig):
    rig.says["gateway"] = {"unreachable": ["a", "b", "c"]}
    rig.says["a"] = {"unreachable": ["b"]}
    rig.run(20)
    assert rig.live == {"a", "b", "c"}


def test_complaints_never_take_out_most_of_the_fleet(rig):
    rig.says["gateway"] = {"unreachable": ["a", "b"]}
    rig.run(1.75)
    (fenced,) = {"a", "b"} - rig.live
    rig.run(10)
    rig.join(fenced)
    rig.run(20)
    assert sum(rig.seats[name].active and name in rig.live for name in "abc") == 2


def test_server_without_redis_is_fenced_only_while_others_have_it(rig):
    for name in "abc":
        rig.says[name] = {"generation": "first", "redis_down": True}
    rig.run(20)
    assert rig.live == {"a", "b", "c"}
    rig.says["b"] = rig.says["c"] = {"generation": "first"}
    rig.run(8)
    assert rig.live == {"b", "c"}
