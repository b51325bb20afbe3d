"""The REST API of one real balancer, with two stand-in servers."""

import subprocess
import sys

import httpx
import numpy as np
import psutil
import pytest

from tests.services.control import unruly
from tests.services.control.conftest import balancer_alone
from tests.waiting import until
from zonemesh.balancer.strategies.learned.policy_file import SHIPPED
from zonemesh.services.protocol.stubs import balancer_pb2 as pb

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    env = {"ZONEMESH_PLAN_LIMIT": "3", "ZONEMESH_ALLOWED_HOSTS": "ops.example.com"}
    with balancer_alone(tmp_path_factory.mktemp("data"), env=env) as live:
        live.a, live.b = live.crowd.add("a", 1000, soft_borders=True), live.crowd.add("b", 2000)
        live.crowd.add("door", role=pb.ROLE_GATEWAY)
        until(lambda: live.api.get("status").json()["ready"])
        yield live


@pytest.fixture
def live(shared):
    yield shared
    shared.crowd.weights[:] = 1
    shared.a.speed = shared.b.speed = None
    shared.api.put("strategy", json={"name": "static"}).raise_for_status()
    for server in "ab":
        shared.api.delete(f"servers/{server}/drain").raise_for_status()
    shared.api.post("rebalance", json={"afresh": True}).raise_for_status()


def recorded(api, since=0, **wanted):
    def newest():
        records = [record for record in api.get("history").json() if record["time"] > since]
        return next((r for r in records if wanted.items() <= r.items()), None)

    return until(newest, 200)


def latest(api):
    return api.get("history").json()[0]["time"]


def test_status_servers_and_plan_agree(live):
    api = live.api
    status = until(lambda: (s := api.get("status").json())["avatars"] == 225 and s)
    assert (status["servers"], status["gateways"], status["strategy"]) == (2, 1, "static")
    assert (status["peak"], status["max_utilisation"]) == pytest.approx((1, 0.075))
    rows = [(s["id"], s["state"], s["cells"], s["load"]) for s in api.get("servers").json()]
    assert rows == [("a", "active", 75, 75), ("b", "active", 150, 150)]
    plan = api.get("plan").json()
    assert np.flatnonzero(np.array(plan["owners"]) == 0).tolist() == live.a.cells.tolist()
    assert api.get("world").json()["gateways"] == ["door:1"]
    assert api.get("load").json()["weights"] == [1] * 225
    assert api.get("figures").json()[-1]["avatars"] == 225


def test_positions_come_from_every_server(live):
    packed = until(lambda: len(got := live.api.get("positions").content) == 225 * 16 and got)
    assert np.frombuffer(packed, "<u8", 225).tolist() == list(range(225))
    xy = np.frombuffer(packed, "<f4", offset=225 * 8).reshape(-1, 2)
    np.testing.assert_array_equal(xy, live.crowd.world.centres)


def test_swap_leads_to_a_plan_by_a_users_strategy_even_when_all_is_balanced(live):
    since, region = latest(live.api), live.a.cells
    body = {"name": unruly.NAME, "settings": {"tolerance": "50"}}
    assert live.api.put("strategy", json=body).json()["settings"] == {"tolerance": 50}
    record = recorded(live.api, since, strategy=unruly.NAME, result="applied")
    assert "strategy swapped from static" in record["reason"]
    assert record["after"]["cells_moved"] == 225
    until(lambda: live.b.cells.tolist() == region.tolist())


@pytest.mark.parametrize(
    ("how", "told"),
    [
        ("raises", "RuntimeError: no idea"),
        ("babbles", "must have a server from 0 to 1"),
        ("crashes", "process ended"),
        ("hangs", "no answer in 3 seconds"),
    ],
)
def test_broken_strategy_changes_nothing_and_cells_are_still_reassigned(live, how, told):
    api = live.api
    since, plan = latest(api), api.get("plan").json()
    api.put("strategy", json={"name": unruly.NAME, "settings": {"how": how, "tolerance": 50}})
    assert told in recorded(api, since, result="failed")["error"]
    assert told in api.get("status").json()["notices"][0]
    assert api.get("plan").json() == plan
    if how == "raises":
        api.post("servers/a/drain").raise_for_status()
        until(lambda: len(live.b.cells) == 225)


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({"name": "progrga"}, "did you mean 'progrega'"),
        ({"name": "this:d"}, "unknown strategy"),
        ({"name": "static", "settings": {"tolerance": "high"}}, "finite number"),
        ({"name": "ppo", "settings": {"policy": str(SHIPPED / "ppo.json")}}, "no policy is named"),
        ({"nme": "static"}, "name: Field required"),
    ],
)
def test_bad_swap_is_refused_in_words(live, body, told):
    answer = live.api.put("strategy", json=body)
    assert (answer.status_code, live.api.get("strategy").json()["name"]) == (422, "static")
    assert told in answer.json()["detail"]


def test_preview_is_compared_again_and_not_applied_over_another_plan_than_was_shown(live):
    api = live.api
    first = api.post("rebalance?dry_run=true", json={"strategy": {"name": unruly.NAME}}).json()
    body = {"preview": first["preview"], "epoch": first["epoch"]}
    assert api.post("rebalance", json=body).json()["result"] == "applied"
    assert api.post("rebalance", json=body).status_code == 409
    again = api.post("rebalance?dry_run=true", json={"preview": first["preview"]}).json()
    assert (again["owners"], again["after"]["cells_moved"]) == (first["owners"], 0)


def test_dry_run_changes_nothing_and_its_plan_can_then_be_applied(live):
    api = live.api
    before = api.get("plan").json()
    preview = api.post("rebalance?dry_run=true", json={"strategy": {"name": unruly.NAME}}).json()
    assert (preview["result"], preview["after"]["cells_moved"]) == ("preview", 225)
    for misspelt in ({"json": {"dryRun": True}}, {"params": {"dryrun": 1}}):
        assert api.post("rebalance", **misspelt).status_code == 422
    assert api.get("plan").json() == before
    assert api.post("rebalance", json={"preview": preview["preview"]}).json()["result"] == "applied"
    assert api.get("plan").json()["owners"] == preview["owners"]
    api.post("servers/a/drain")
    assert api.post("rebalance", json={"preview": preview["preview"]}).status_code == 409


def test_drain_empties_a_server_spares_the_last_and_can_be_undone(live):
    api = live.api
    assert api.post("servers/a/drain").json()["cells"] == 0
    assert api.post("servers/b/drain").status_code == 409
    assert api.post("servers/nobody/drain").status_code == 404
    until(lambda: api.get("servers").json()[0]["state"] == "drained")
    assert api.delete("servers/a/drain").json()["state"] == "active"
    until(lambda: len(live.a.cells))


def test_cell_that_alone_exceeds_a_server_is_named(live):
    live.crowd.weights[17] = 5000
    status = until(lambda: (s := live.api.get("status").json())["oversized_cells"] and s)
    assert status["oversized_cells"] == [17]
    assert "smaller cells would help" in status["notices"][0]


def test_plan_for_a_callers_own_crowd_leaves_the_cluster_alone(live):
    body = {"world": {"columns": 4, "rows": 1}, "capacities": [10, 30]}
    body["strategy"] = {"name": "static"}
    made = live.api.post("plans", json={**body, "weights": [5, 5, 5, 5]}).json()
    assert (sorted(made["owners"]), made["utilisations"]) == ([0, 1, 1, 1], [0.5, 0.5])
    made = live.api.post("plans", json={**body, "positions": [[10, 10], [20, 10]]}).json()
    assert sum(np.multiply(made["utilisations"], [10, 30])) == pytest.approx(4)
    assert live.api.post("plans", json={**body, "weights": [1]}).status_code == 422


def test_changes_and_positions_need_the_token(live):
    with httpx.Client(base_url=live.api.base_url, trust_env=False) as stranger:
        assert stranger.get("status").status_code == 200
        paths = stranger.get(f"{live.cluster.url}/openapi.json").json()["paths"]
        guarded = [("get", "/v1/positions"), ("get", "/v1/token")]
        guarded += [(verb, path) for path in paths for verb in paths[path] if verb != "get"]
        assert len(guarded) >= 9
        for verb, path in guarded:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                answer = stranger.request(verb, live.cluster.url + path, headers=headers)
                assert answer.status_code == 401, path


def test_page_from_another_origin_cannot_use_the_api(live):
    def status(**headers):
        return httpx.get(f"{live.cluster.url}/v1/status", headers=headers, trust_env=False)

    assert status(origin=live.cluster.url).status_code == 200
    assert status(origin="http://other.example.com").status_code == 403
    through_proxy = {"origin": "https://proxy.example.com", "sec-fetch-site": "same-origin"}
    assert status(**through_proxy).status_code == 200
    assert status(origin="null").status_code == 403
    assert status(host="other.example.com").status_code == 403
    assert status(host="ops.example.com").status_code == 200


def test_body_is_json_whatever_curl_calls_it_and_has_a_limit(live):
    form = {"content-type": "application/x-www-form-urlencoded"}
    assert live.api.put("strategy", content='{"name": "static"}', headers=form).status_code == 200
    assert "not JSON" in live.api.put("strategy", content="{name").json()["detail"]
    assert live.api.put("policies/large", content=bytes(17 << 20)).status_code == 413


def test_margin_reaches_the_servers_with_a_plan_and_loads_reach_those_that_know_margins(live):
    before = live.api.get("plan").json()
    live.api.put("strategy", json={"name": "static", "settings": {"margin": 0.5}})
    after = live.api.get("plan").json()
    assert (before["margin"], after["margin"], after["owners"]) == (0, 0.5, before["owners"])
    until(lambda: live.a.client.plan.margin == 0.5)
    assert [server.soft_borders for server in live.a.client.plan.servers] == [True, False]
    cells = sorted(np.bincount(after["owners"]))
    loads = until(lambda: (got := live.a.fleet_loads) and sorted(got.loads) == cells and got)
    assert loads.capacities[loads.incarnations == live.b.client.incarnation] == [2000]
    assert live.b.fleet_loads is None


def test_fleet_is_balanced_by_cost_only_while_every_server_measures_it(live):
    api = live.api
    live.crowd.costs[:15] = 20
    live.a.speed = 1
    told = "b states its capacity, so the fleet is planned by weight."
    status = until(lambda: told in (got := api.get("status").json())["notices"] and got)
    assert (status["balanced_by"], api.get("load").json()["costs"]) == ("weight", None)

    live.b.speed = 0.5
    until(lambda: api.get("status").json()["balanced_by"] == "cost")
    load = api.get("load").json()
    assert (load["weights"], load["costs"]) == ([1] * 225, live.crowd.costs.tolist())
    api.post("rebalance", json={"afresh": True, "strategy": {"name": "kdtree"}}).raise_for_status()
    a, b = api.get("servers").json()
    assert (a["capacity"], b["capacity"]) == (1000, 500)
    assert a["load"] / b["load"] == pytest.approx(2, rel=0.15)
    live.a.speed = live.b.speed = None
    until(lambda: api.get("status").json()["balanced_by"] == "weight")


def test_load_beyond_the_fleet_calls_for_more_servers_and_the_spare_one_is_named(live):
    live.crowd.weights[:] = 40
    until(lambda: live.api.get("status").json()["wanted_servers"] > 5)
    until(lambda: live.api.get("status").json()["spare_server"] == "a")
    metrics = live.api.get(f"{live.cluster.url}/metrics").text
    assert 'zonemesh_spare_server{server="a"} 1' in metrics


def test_large_bodies_are_parsed_outside_the_leaders_process(live):
    body = b'{"capacities": [1], "seed": -1, "positions": [' + b"[1,2]," * 500_000 + b"[1,2]]}"
    leader = psutil.Process(live.cluster["balancer-0"].pid)

    def cpu_seconds():
        workers = leader.children()
        return np.array([leader.cpu_times().user, sum(one.cpu_times().user for one in workers)])

    live.api.post("plans", json={})
    before = cpu_seconds()
    assert "seed: Input should be" in live.api.post("plans", content=body).json()["detail"]
    in_leader, in_workers = cpu_seconds() - before
    assert in_leader < in_workers
    assert live.api.put("strategy", content=body).status_code == 413


def test_docs_and_the_live_map_load_nothing_from_outside(live):
    for page in ("/docs", "/docs/files/swagger-ui-bundle.js", "/"):
        assert live.api.get(live.cluster.url + page).status_code == 200
    assert "://" not in live.api.get(f"{live.cluster.url}/docs").text


def test_schemathesis_finds_no_server_error(live, tmp_path):
    config = tmp_path / "schemathesis.toml"
    config.write_text(f'headers = {{ Authorization = "Bearer {live.cluster.token}" }}')
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file", str(config), "run"]
    command += [f"{live.cluster.url}/openapi.json", f"--checks={checks}", "--request-timeout=200"]
    command += ["--max-examples=15", "--seed=1", "--phases=examples,coverage,fuzzing"]
    command += ["--suppress-health-check=all"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-4000:] + run.stderr
    assert "test cases" in run.stdout.lower()
