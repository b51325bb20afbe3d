"""The operators' routes for avatars, on one real cluster with real players."""

import numpy as np
import pytest

from tests.services.control.conftest import ENV
from tests.services.control.stand_ins import api_of
from tests.waiting import until
from zonemesh.client import BlockingClient, Refusal, Refused
from zonemesh.services.launcher.cluster import LocalCluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    env = ENV | {"ZONEMESH_GAME": "tests.services.control.shop:Shop"}
    options = {"capacities": (1000, 1000), "strategy": "static", "env": env}
    with LocalCluster(tmp_path_factory.mktemp("data"), **options) as cluster:
        yield cluster


@pytest.fixture
def api(cluster):
    with api_of(cluster) as api:
        yield api


@pytest.fixture
def player_of(cluster):
    return lambda account="", **options: BlockingClient(
        cluster.gateway_urls, login=account.encode(), **options
    )


def credit(api, player, key="", **fields):
    body = {"type": "Credit", "fields": fields, "key": key}
    return api.post(f"avatars/{player.me.id}/messages", json=body)


def refusal_of(action):
    with pytest.raises(Refused) as refused:
        action()
    return refused.value.code


def test_purchase_arrives_once_however_often_it_is_sent_and_shows_in_the_state(api, player_of):
    with player_of("ada/1 ü") as ada:
        results = [credit(api, ada, "order-1", coins=5).json()["result"] for _ in range(2)]
        assert results == ["sent", "repeated"]
        assert credit(api, ada, "order-1", coins=6).status_code == 422
        for wrong in ({"coin": 1}, {"coins": "many"}, {"coins": 1.5}):
            assert credit(api, ada, **wrong).status_code == 422, wrong
        credit(api, ada, "order-2", coins=100)

        def stored():
            found = api.get("avatars", params={"account": "ada/1 ü"}).json()
            return found["fields"]["coins"] == 105 and found

        found = until(stored)
        assert (found["id"], found["account"], found["online"]) == (ada.me.id, "ada/1 ü", True)
        live = api.get(f"entities/{ada.me.id}").json()
        assert (live["server"], live["fields"]) == (found["server"], found["fields"])
    assert api.get("avatars", params={"account": "nobody"}).status_code == 404


def test_positions_name_each_entitys_kind_and_its_server_describes_it(api):
    kinds = api.get("world").json()["kinds"]

    def statues():
        packed = api.get("positions?kinds=true").content
        ids = np.frombuffer(packed, "<u8", len(packed) // 17)
        return ids[np.frombuffer(packed, "u1")[16 * len(ids) :] == kinds.index("statue")].tolist()

    (statue,) = until(statues)
    assert api.get(f"entities/{statue}").json()["fields"] == {"x": 100, "y": 100, "height": 3}
    assert api.get("entities/0").status_code == 404


def test_kicked_player_may_return_and_a_banned_one_only_once_the_ban_is_lifted(api, player_of):
    with player_of("bob") as bob:
        path = f"avatars/{bob.me.id}"
        api.post(f"{path}/kick").raise_for_status()
        assert refusal_of(lambda: bob.until(lambda: False, 60)) == Refusal.KICKED
    with player_of("bob") as bob:
        api.put(f"{path}/ban", json={"reason": "spam"}).raise_for_status()
        assert refusal_of(lambda: bob.until(lambda: False, 60)) == Refusal.BANNED
    assert api.get(path).json()["banned"]
    assert refusal_of(player_of("bob").join) == Refusal.BANNED
    api.delete(f"{path}/ban").raise_for_status()
    with player_of("bob") as bob:
        assert path == f"avatars/{bob.me.id}"


def test_deleted_avatar_is_gone_with_its_token_and_account(api, player_of):
    with player_of("cy") as cy:
        avatar, token = cy.me.id, cy.token
        api.delete(f"avatars/{avatar}").raise_for_status()
        until(lambda: api.get(f"entities/{avatar}").status_code == 404)
    assert api.get(f"avatars/{avatar}").status_code == 404
    assert api.get("avatars?account=cy").status_code == 404
    assert refusal_of(player_of(token=token).join) == Refusal.UNKNOWN_TOKEN


def test_only_absent_guests_expire(api, player_of):
    with player_of() as playing:
        with player_of() as guest, player_of("dee") as member:
            paths = [f"avatars/{player.me.id}" for player in (guest, member, playing)]
        assert api.get("guest-expiry").json() == {"seconds": None}
        until(lambda: [api.get(path).json()["server"] for path in paths[:2]] == [None, None])
        api.put("guest-expiry", json={"seconds": 1}).raise_for_status()
        until(lambda: api.get(paths[0]).status_code == 404)
        api.put("guest-expiry", json={"seconds": None}).raise_for_status()
        assert [api.get(path).status_code for path in paths[1:]] == [200, 200]


def test_what_the_game_fails_on_is_listed_counted_and_can_be_released(api, player_of, cluster):
    def listed(part):
        return api.get("set-aside").json()[part]

    with player_of("eve") as eve:
        avatar = eve.me.id
        credit(api, eve, coins=-1)
        (first,) = until(lambda: listed("messages"))
        assert (first["receiver"], first["message"]) == (avatar, "Credit")
        api.post(f"set-aside/messages/{first['key']}/release").raise_for_status()
        (again,) = until(lambda: listed("messages"))
        api.delete(f"set-aside/messages/{again['key']}").raise_for_status()
        assert listed("messages") == []

        credit(api, eve, spoil=True)
        (aside,) = until(lambda: listed("avatars"))
    assert (aside["id"], "a spoilt avatar" in aside["reason"]) == (avatar, True)
    until(lambda: "zonemesh_set_aside_avatars 1" in api.get(f"{cluster.url}/metrics").text)
    api.post(f"set-aside/avatars/{avatar}/release").raise_for_status()
    assert (listed("avatars"), api.get(f"avatars/{avatar}").json()["set_aside"]) == ([], False)
    assert api.post(f"set-aside/avatars/{avatar}/release").status_code == 404
