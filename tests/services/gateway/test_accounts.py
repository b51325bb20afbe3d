"""Logins, tokens, kicks and bans: the gateway's logic and the real scripts, on a real Redis."""

import asyncio
import threading

import numpy as np
import pytest

from tests.services.gateway.games import Arena
from tests.services.gateway.stand_ins import Client, connect, make_gateway
from zonemesh.game.contract import GUEST, LoginRefused
from zonemesh.polling import poll_async
from zonemesh.services.gateway import login_hook
from zonemesh.services.gateway.admission import AdmissionPolicy
from zonemesh.services.gateway.limits import JoinLimits
from zonemesh.services.gateway.login_hook import LoginRunner
from zonemesh.services.protocol.plans import Plan
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.store import accounts, keys
from zonemesh.services.store.scripts import send
from zonemesh.world.grid import World as Grid

HOUR = 3600


class Cluster:
    """Gateways and Redis. A player counts as joined once it has a session."""

    def __init__(self, settings, loop):
        self.redis, self.run, self.now = settings.connect_redis(), loop.run_until_complete, 1e9
        self.start_generation("generation")
        self.open = make_gateway(Arena(Grid()))
        self.first, self.second = self.gateway(), self.gateway()

    def start_generation(self, name):
        self.run(self.redis.flushall())
        self.run(self.redis.set(keys.GENERATION, name))
        self.run(self.redis.sadd(keys.LIVE, 1))

    def gateway(self, limits=None):
        policy = AdmissionPolicy(True, HOUR, limits or JoinLimits(), lambda: self.now)
        return make_gateway(Arena(Grid()), policy=policy)

    def join(self, gateway, login=b"", token=b"", address=None):
        client = connect(gateway, Client(token=token), login, address)
        for player, credentials in gateway.take_logins():
            account = (
                GUEST if credentials == b"guest" else credentials.decode() or LoginRefused("who?")
            )
            gateway.finish_login(player, account)
        self.settle(gateway)
        assert client.refusal or client.player.session
        client.code = client.refusal and client.refusal[0]
        client.avatar, client.token = client.player.avatar, client.player.token
        return client

    def settle(self, gateway):
        while call := gateway.next_claims():
            gateway.on_store_reply(self.run(send(self.redis, call)))

    def poll_kicks(self, gateway):
        call = accounts.KicksAfter("generation", gateway.last_kick)
        gateway.kick(call.number, self.run(send(self.redis, call)))

    def operate(self, function, *arguments):
        return self.run(function(self.redis, *arguments))


@pytest.fixture
def cluster(redis_settings):
    loop = asyncio.new_event_loop()
    cluster = Cluster(redis_settings, loop)
    yield cluster
    cluster.run(cluster.redis.aclose())
    loop.close()


def test_an_account_has_one_avatar_and_a_second_login_replaces_the_first(cluster):
    phone, other = cluster.join(cluster.first, b"ann"), cluster.join(cluster.first, "bö".encode())
    laptop = cluster.join(cluster.first, b"ann")
    assert phone.avatar == laptop.avatar != other.avatar
    assert phone.refusal[0] == Refusal.REPLACED
    assert cluster.join(cluster.second, token=phone.token).code == Refusal.LOGIN
    assert cluster.join(cluster.second, token=laptop.token).player.account == "ann"
    assert cluster.operate(accounts.avatar_of, "bö") == other.avatar
    assert cluster.operate(accounts.account_of, other.avatar) == "bö"


def test_spawn_learns_the_account_and_runs_once_for_it(cluster, monkeypatch):
    seen, spawn = [], Arena.spawn

    def spy(self, wishes, accounts):
        seen.extend(accounts)
        return spawn(self, wishes, accounts)

    monkeypatch.setattr(Arena, "spawn", spy)
    for login in (b"ann", b"guest", b"ann"):
        cluster.join(cluster.first, login)
    assert seen == ["ann", GUEST]


def test_with_a_hook_nobody_new_joins_without_it_and_tokens_expire(cluster):
    assert cluster.join(cluster.first).refusal == (Refusal.LOGIN, "who?")
    earlier, ann = cluster.join(cluster.open), cluster.join(cluster.first, b"ann")
    for waited, code in ((HOUR - 1, None), (2, Refusal.LOGIN)):
        cluster.now += waited
        for player in (earlier, ann):
            assert cluster.join(cluster.second, token=player.token).code == code
    assert cluster.join(cluster.open, token=earlier.token).code is None


@pytest.mark.parametrize("before_the_hook", [False, True])
def test_a_guests_avatar_is_linked_to_an_account_only_with_its_token(cluster, before_the_hook):
    guest = cluster.join(cluster.open) if before_the_hook else cluster.join(cluster.first, b"guest")
    cluster.now += 2 * HOUR
    guessed = guest.token[:4] + bytes(16)
    assert cluster.join(cluster.first, b"eve", guessed).code == Refusal.UNKNOWN_TOKEN
    assert cluster.join(cluster.first, b"guest", guest.token).token == guest.token
    linked = cluster.join(cluster.first, b"ann", guest.token)
    assert linked.avatar == cluster.join(cluster.second, b"ann").avatar == guest.avatar
    assert cluster.join(cluster.first, b"eve", linked.token).avatar != guest.avatar


def test_an_account_that_has_an_avatar_keeps_it_and_leaves_the_guests_alone(cluster):
    ann, guest = cluster.join(cluster.first, b"ann"), cluster.join(cluster.first, b"guest")
    assert cluster.join(cluster.second, b"ann", guest.token).avatar == ann.avatar
    assert cluster.join(cluster.second, token=guest.token).code is None


def test_only_a_new_account_counts_as_a_new_avatar(cluster):
    gateway = cluster.gateway(JoinLimits(per_address=1))
    codes = [cluster.join(gateway, name, address="a").code for name in (b"ann", b"ann", b"bob")]
    assert codes == [None, None, Refusal.FULL]
    assert cluster.operate(accounts.avatar_of, "bob") is None


def test_a_kick_ends_the_present_connection_and_no_later_one(cluster):
    ann, bystander = cluster.join(cluster.open), cluster.join(cluster.open)
    cluster.operate(accounts.kick, ann.avatar, "calm down")
    again = cluster.join(cluster.first, token=ann.token)
    for gateway in (cluster.open, cluster.first):
        cluster.poll_kicks(gateway)
    assert (ann.refusal, again.refusal, bystander.refusal) == ((4010, "calm down"), None, None)


def test_a_ban_refuses_the_account_and_revokes_its_token_for_good(cluster):
    ann = cluster.join(cluster.first, b"ann")
    cluster.operate(accounts.ban, ann.avatar)
    cluster.poll_kicks(cluster.first)
    assert ann.refusal[0] == cluster.join(cluster.first, b"ann").code == Refusal.BANNED
    assert cluster.join(cluster.open, token=ann.token).code == Refusal.BANNED
    cluster.operate(accounts.unban, ann.avatar)
    assert cluster.join(cluster.first, token=ann.token).code == Refusal.LOGIN
    assert cluster.join(cluster.first, b"ann").avatar == ann.avatar


def test_a_ban_catches_a_player_whose_admission_was_on_its_way(cluster):
    gateway, token = cluster.first, cluster.join(cluster.open).token
    client = connect(gateway, Client(token=token))
    admitted = cluster.run(send(cluster.redis, gateway.next_claims()))
    cluster.operate(accounts.ban, client.player.avatar)
    cluster.poll_kicks(gateway)
    gateway.on_store_reply(admitted)
    cluster.poll_kicks(gateway)
    assert client.refusal[0] == Refusal.BANNED


def test_a_forgotten_account_starts_afresh(cluster):
    ann = cluster.join(cluster.first, b"ann")
    cluster.operate(accounts.forget, ann.avatar)
    assert not cluster.run(cluster.redis.exists(accounts.ACCOUNTS, accounts.TOKENS))
    assert cluster.join(cluster.first, b"ann").avatar != ann.avatar


def test_the_accounts_of_those_who_play_are_written_back_to_an_empty_redis(cluster):
    gateway = cluster.first
    ann = cluster.join(gateway, b"ann")
    cluster.start_generation("next")
    gateway.plan = Plan(2, gateway.plan.servers, np.zeros_like(gateway.plan.owners), "next")
    cluster.settle(gateway)
    assert cluster.operate(accounts.avatar_of, "ann") == ann.avatar


@pytest.mark.parametrize("is_async", [False, True])
def test_a_slow_or_failing_hook_holds_up_nobody_else(is_async, monkeypatch, caplog):
    gateway, done = make_gateway(Arena(Grid()), policy=AdmissionPolicy(True)), threading.Event()
    results = {b"ann": "ann", b"nobody": None, b"number": 7}

    def plain(credentials):
        credentials == b"slow" and done.wait()
        return results[credentials]

    async def awaited(credentials):
        credentials == b"slow" and await asyncio.Event().wait()
        return results[credentials]

    async def check():
        logins = b"slow", b"ann", b"nobody", b"number", b"raises"
        slow, ann, *refused = (connect(gateway, Client(), login) for login in logins)
        finished, runner = (
            [],
            LoginRunner(awaited if is_async else plain, gateway, lambda: finished.append(1)),
        )
        runner.start_logins()
        assert await poll_async(lambda: len(finished) == 2 and all(c.refusal for c in refused), 30)
        assert [request.account for request in gateway.next_claims().requests] == ["ann"]
        assert [client.refusal[0] for client in refused] == [4009, 4007, 4007]
        assert not (slow.refusal or ann.refusal)
        monkeypatch.setattr(login_hook, "_TIMEOUT_SECONDS", 0.01)
        late = connect(gateway, Client(), b"slow")
        runner.start_logins()
        assert await poll_async(lambda: late.refusal, 30)

    try:
        asyncio.run(check())
    finally:
        done.set()
    assert len(caplog.records) == 1
