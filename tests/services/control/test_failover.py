"""Real balancers and Redis through deaths and restarts, with stand-in servers."""

import asyncio
import re
import time
from dataclasses import replace
from functools import partial

import pytest
import redis

from tests.balancer.strategies.learned.test_policy_file import new_policy
from tests.services.control.conftest import balancer_alone
from tests.services.control.stand_ins import Crowd, api_of
from tests.waiting import until
from zonemesh.balancer.strategies.learned.policy_file import SHIPPED, policy_bytes
from zonemesh.errors import InputError
from zonemesh.services.control.servicer import SERVICE
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.protocol.stubs.balancer_pb2_grpc import (
    BalancerServicer,
    add_BalancerServicer_to_server,
)
from zonemesh.services.runtime import rpc
from zonemesh.services.store import keys

pytestmark = pytest.mark.slow


DUMP_ALL = (
    "local all = {} for i, k in ipairs(KEYS) do all[i] = redis.call('DUMP', k) end return all"
)
RESTORE_ALL = "for i, k in ipairs(KEYS) do redis.call('RESTORE', k, 0, ARGV[i], 'REPLACE') end"


def ready(api, **wanted):
    def status():
        answer = api.get("status").json()
        return answer.get("ready") and wanted.items() <= answer.items() and answer

    return until(status)


def store_of(cluster):
    return redis.Redis.from_url(cluster.settings.redis, password=cluster.settings.secret)


def test_standby_answers_the_api_and_takes_over_from_a_frozen_then_a_killed_leader(start_balancer):
    live = start_balancer(balancers=2)
    cluster, servers = live.cluster, [live.crowd.add(name) for name in "ab"]
    first = cluster.settings.balancers.index(ready(live.api)["leader"])
    old, new = api_of(cluster, first), api_of(cluster, 1 - first)
    ready(new)
    new.post("servers/a/drain").raise_for_status()
    new.put("strategy", json={"name": "static", "settings": {"tolerance": 2}}).raise_for_status()
    plan = old.get("plan").json()

    cluster[f"balancer-{first}"].freeze()
    ready(new, leader=cluster.settings.balancers[1 - first], servers=2)
    cluster[f"balancer-{first}"].thaw()
    ready(old, leader=cluster.settings.balancers[1 - first])

    cluster[f"balancer-{1 - first}"].kill()
    ready(old, leader=cluster.settings.balancers[first], servers=2)
    assert old.get("plan").json() == plan
    assert old.get("strategy").json()["settings"] == {"tolerance": 2}
    assert old.get("servers").json()[0]["state"] in ("draining", "drained")
    assert [server.times_fenced for server in servers] == [0, 0]


def test_new_leader_plans_nothing_until_it_has_counted_and_then_keeps_a_swaps_promise(
    start_balancer,
):
    live = start_balancer()
    api, server = live.api, live.crowd.add("a")

    def exported():
        return api.get(f"{live.cluster.url}/metrics").text

    ready(api, avatars=225)
    server.load = lambda: None
    live.cluster["balancer-0"].kill()
    live.cluster["balancer-0"].start()
    until(lambda: live.cluster.get("status")["servers"] == 1)

    status = api.get("status").json()
    assert not status["ready"]
    assert "yet to count" in status["notices"][0]
    assert api.post("rebalance").status_code == 503
    assert "zonemesh_leader 1.0" in exported()
    assert "zonemesh_avatars " not in exported()

    api.put("strategy", json={"name": "static", "settings": {"tolerance": 50}}).raise_for_status()
    live.cluster["balancer-0"].kill()
    live.cluster["balancer-0"].start()
    until(lambda: live.cluster.get("status")["servers"] == 1)

    del server.load
    (swap,) = until(lambda: api.get("history").json()[0]["swaps"], 200)
    assert swap["settings"] == {"tolerance": 50}
    assert ready(api)["avatars"] == 225
    assert api.post("rebalance").status_code == 200
    assert "zonemesh_avatars 225.0" in exported()


def test_leader_tells_of_a_lost_redis_and_refills_one_that_comes_back_empty(start_balancer):
    live = start_balancer()
    api, servers = live.api, [live.crowd.add(name) for name in "ab"]
    api.put("strategy", json={"name": "static", "settings": {"tolerance": 2}}).raise_for_status()
    ready(api)
    before = servers[0].client.plan

    live.cluster["redis"].kill()
    shown = api.get("plan").json()
    assert api.post("servers/a/drain").status_code == 503
    status = until(lambda: not (got := api.get("status").json())["redis_up"] and got)
    assert re.search(r"Redis is out of reach.* \d+ seconds old", status["notices"][0])
    assert [server["state"] for server in api.get("servers").json()] == ["active", "active"]
    assert api.get("plan").json() == shown
    for file in (live.cluster.data / "redis").rglob("appendonly.aof*"):
        file.unlink()
    live.cluster["redis"].start()

    after = until(lambda: (plan := servers[0].client.plan).generation != before.generation and plan)
    ready(api)
    assert after.epoch > before.epoch
    assert (after.servers, after.owners.tolist()) == (before.servers, before.owners.tolist())
    with store_of(live.cluster) as store:
        assert set(map(int, store.smembers(keys.LIVE))) == {s.incarnation for s in before.servers}
        assert b'"tolerance":2' in store.hget(keys.CLUSTER, "strategy")


def test_redis_that_loses_its_last_writes_takes_no_epoch_or_incarnation_back(start_balancer):
    live = start_balancer()
    api, a, b = live.api, live.crowd.add("a"), live.crowd.add("b")
    ready(api)
    with store_of(live.cluster) as store:
        names = store.keys()
        dumps = store.eval(DUMP_ALL, len(names), *names)
        fenced, late = b.client.incarnation, live.crowd.add("late")
        live.crowd.loop.call_soon_threadsafe(b.client.register_afresh)
        until(lambda: b.client.incarnation not in (0, fenced))
        api.put("strategy", json={"name": "static", "settings": {"tolerance": 2}})
        before = late.client.plan
        store.eval(RESTORE_ALL, len(names), *names, *dumps)

        until(lambda: a.client.plan.generation != before.generation)
        ready(api, servers=3)
        assert set(map(int, store.smembers(keys.LIVE))) == {
            member.client.incarnation for member in (a, b, late)
        }
        assert b'"tolerance":2' in store.hget(keys.CLUSTER, "strategy")
    assert (a.times_fenced, late.times_fenced) == (0, 1)
    for member in (a, b, late):
        epochs = [plan.epoch for plan in member.plans]
        assert epochs == sorted(set(epochs))


def test_server_on_another_database_gets_no_cells_and_all_are_told_why(start_balancer, caplog):
    live = start_balancer()
    settings, layout = live.cluster.settings, {"state": "x, y"}
    right = live.crowd.add("right", layout=layout)
    elsewhere = replace(settings, redis=f"{settings.redis}/1")
    wrong = live.crowd.add("wrong", layout=layout, settings=elsewhere, wait=False)
    until(lambda: "wrong uses another Redis" in caplog.text)
    assert "wrong uses another Redis" in live.api.get("status").json()["notices"][-1]
    assert (len(right.cells), wrong.plans) == (225, [])
    with pytest.raises(InputError, match="its state is x, y, z, not x, y"):
        live.crowd.add("newer", layout={"state": "x, y, z"})


def test_avatars_that_no_server_reports_in_mid_handoff_are_still_counted(start_balancer):
    live = start_balancer()
    live.crowd.weights[3:] = 0
    owner = live.crowd.add("a", layout={"state": "x, y"}).client.incarnation
    with store_of(live.cluster) as store:
        store.sadd(f"{keys.PREFIX}owned:{owner}", *range(5))
        store.sadd(f"{keys.PREFIX}owners", owner)
    ready(live.api, avatars=5)
    assert live.api.get("servers").json()[0]["avatars"] == 3


def test_member_leaves_a_balancer_that_answers_pings_and_nothing_else(start_balancer):
    live = start_balancer()
    settings = live.cluster.settings

    class Hung(BalancerServicer):
        async def Attend(self, reports, context):
            await asyncio.Event().wait()

    add = partial(add_BalancerServicer_to_server, Hung())
    server, port = live.crowd.run(rpc.serve(settings, 0, SERVICE, add)).result()
    hung_first = replace(settings, balancers=(f"127.0.0.1:{port}", *settings.balancers))
    assert len(live.crowd.add("a", settings=hung_first).cells) == 225
    live.crowd.run(server.stop(0)).result()


def test_stalled_server_is_slow_not_dead_and_one_that_is_gone_is_fenced(start_balancer):
    live = start_balancer(env={"ZONEMESH_DEATH_TIMEOUT": "4"})
    other_process = Crowd(live.cluster.settings)
    try:
        live.crowd.add("steady")
        slow = other_process.add("slow")
        ready(live.api, servers=2)
        incarnation = slow.client.incarnation

        async def long_tick():
            time.sleep(6)

        other_process.run(long_tick()).result()
        ready(live.api, servers=2)
        assert slow.times_fenced == 0
    finally:
        other_process.close()
    ready(live.api, servers=1)
    with store_of(live.cluster) as store:
        until(lambda: not store.sismember(keys.LIVE, incarnation))


def test_restart_keeps_plan_strategy_and_policy_and_refuses_another_world(tmp_path):
    policy, settings = (SHIPPED / "ppo.json").read_bytes(), {"policy": "mine", "tolerance": 50}
    with balancer_alone(tmp_path) as live:
        api = live.api
        for name in "ab":
            live.crowd.add(name)
        ready(api, avatars=225)
        kept = api.put("policies/mine", content=policy).json()
        api.put("strategy", json={"name": "ppo", "settings": settings}).raise_for_status()
        until(lambda: api.get("history").json()[0]["strategy"] == "ppo", 200)
        for_another_strategy = policy_bytes(new_policy("ppo-walker"))
        for bad in (policy[:-100], b"\x80\x04junk", for_another_strategy):
            assert api.put("policies/mine", content=bad).status_code == 422
        assert api.delete("policies/mine").status_code == 409
        before, history = api.get("plan").json(), api.get("history").json()
        assert history[0]["result"] != "failed"

    with balancer_alone(tmp_path) as live:
        for name in "ba":
            live.crowd.add(name)
        assert ready(live.api)["notices"] == []
        after = live.api.get("plan").json()
        assert (after["owners"], after["servers"]) == (before["owners"], before["servers"])
        assert after["epoch"] > before["epoch"]
        assert live.api.get("strategy").json() == {"name": "ppo", "settings": settings}
        assert live.api.get("policies").json() == [kept]
        assert history[0] in live.api.get("history").json()

    other = tmp_path / "other.toml"
    other.write_text(
        "[world]\ncolumns = 20\nrows = 15\ncell_size = 50\nview_radius = 30\n"
        "[servers]\ncapacities = [1]"
    )
    cluster = LocalCluster(tmp_path, other, capacities=(), gateways=0, strategy="static")
    with pytest.raises(InputError, match=r"another world \(columns 15, not 20\).*--data"), cluster:
        pass
