import pytest

from tests.services.control.simulated_fleet import SimulatedFleet
from zonemesh.errors import InputError
from zonemesh.services.control.errors import ConflictError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

OLD = {"state": "x, y, hat", "visible": "x, y"}
NEW = {"state": "x, y, hat", "visible": "x, y, hat"}


@pytest.fixture
def sim():
    sim = SimulatedFleet()
    for name in "ab":
        sim.join(name, layout=OLD)
    sim.run(12)
    return sim


@pytest.mark.parametrize("role", [pb.ROLE_CELL_SERVER, pb.ROLE_GATEWAY])
def test_member_of_another_layout_is_refused_with_the_difference(sim, role):
    plan = sim.leader.plan
    with pytest.raises(InputError, match=r": its visible is x, y, hat, not x, y\. "):
        sim.join("new", role=role, layout=NEW)
    sim.run(1)
    assert (sim.leader.plan, sim.leader.fleet.gateways) == (plan, [])


def test_difference_at_the_end_of_a_long_layout_is_named_in_a_short_message():
    sim = SimulatedFleet()
    sim.join("old", layout={"state": "field, " * 5000})
    with pytest.raises(InputError, match="field, hat") as refusal:
        sim.join("new", layout={"state": "field, " * 5000 + "hat"})
    assert len(str(refusal.value)) < 2000


def test_server_that_reports_no_layout_is_admitted(sim):
    sim.join("node")
    sim.run(1)
    assert sim.live == {"a", "b", "node"}


def test_new_layout_that_reaches_a_new_leader_first_does_not_lock_the_running_servers_out(sim):
    successor = SimulatedFleet(plan=sim.leader.plan)
    with pytest.raises(ConflictError, match="may still be running"):
        successor.join("new", layout=NEW)
    successor.join("a", incarnation=sim.members["a"].incarnation, layout=OLD)
    with pytest.raises(InputError, match="visible"):
        successor.join("new", layout=NEW)


def test_layout_changes_once_every_member_of_the_old_one_has_stopped(sim):
    owners = sim.leader.plan.owners
    for name in "ab":
        sim.kill(name)
    sim.run(5)
    for name in "ab":
        sim.join(name, layout=NEW)
    sim.run(5)
    assert (sim.leader.plan.owners == owners).all()
