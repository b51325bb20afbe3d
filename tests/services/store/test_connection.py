import asyncio
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
import redis

from tests.waiting import until
from zonemesh.errors import InputError
from zonemesh.loadgen.chaos.network import Network
from zonemesh.polling import poll_async
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.launcher.redis_server import find_redis_server
from zonemesh.services.runtime.settings import LOOPBACK, Settings
from zonemesh.services.runtime.store_client import probe_redis
from zonemesh.services.store.connection import STORE_ERRORS, connect

SAFE = "appendonly yes", "repl-diskless-sync-delay 0"


@pytest.fixture
def start_redis(tmp_path):
    """Starts a Redis with these lines of configuration. Returns a client that has its `port`."""
    with ExitStack() as running:

        def start(*lines, flags=()):
            port = free_port(LOOPBACK)
            config = tmp_path / str(port) / "redis.conf"
            config.parent.mkdir()
            config.write_text("\n".join([f"bind {LOOPBACK}", f"port {port}", *lines]))
            command = [find_redis_server(), config, *flags]
            server = subprocess.Popen(command, cwd=config.parent, stdout=subprocess.DEVNULL)
            running.callback(server.wait)
            running.callback(server.kill)
            client = running.enter_context(redis.Redis.from_url(f"redis://{LOOPBACK}:{port}"))
            client.port = port
            until(lambda: answers(client))
            return client

        yield start


@pytest.fixture
def pair(start_redis):
    primary = start_redis(*SAFE)
    replica = start_redis(*SAFE, f"replicaof {LOOPBACK} {primary.port}")
    until(lambda: primary.info("replication").get("slave0", {}).get("state") == "online")
    return primary, replica


def answers(client):
    with suppress(redis.ConnectionError):
        return client.ping()


def settings_for(server, **others):
    return Settings("secret", redis=f"redis://{LOOPBACK}:{server.port}", **others)


async def increment(client):
    with suppress(*STORE_ERRORS):
        return await client.eval("return redis.call('INCR', 'n')", 0)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("maxmemory-policy allkeys-lru", "allkeys-lru"),
        ("maxmemory-policy allkeys-random", "allkeys-random"),
        ("cluster-enabled yes", "Redis Cluster"),
        ("appendonly no", "--allow-no-appendonly"),
    ],
)
def test_a_redis_that_can_lose_saves_is_refused_without_config(start_redis, line, named):
    with pytest.raises(InputError, match=named):
        probe_redis(settings_for(start_redis(*SAFE, 'rename-command CONFIG ""', line)))


@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru", "volatile-ttl"])
def test_policies_that_spare_our_keys_and_an_allowed_lack_of_appendonly_pass(start_redis, policy):
    server = start_redis("maxmemory 100mb", f"maxmemory-policy {policy}")
    assert probe_redis(settings_for(server, allow_no_appendonly=True)) is None


@pytest.mark.slow
@pytest.mark.parametrize("command", ["balancer", "cell", "gateway", "up"])
def test_each_process_ends_on_an_evicting_redis_with_one_line(start_redis, command, tmp_path):
    url = settings_for(start_redis(*SAFE, "maxmemory-policy allkeys-lfu")).redis
    arguments = [sys.executable, "-m", "zonemesh", command, "--port=0", f"--redis={url}"]
    ended = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    [line] = ended.stderr.splitlines()
    assert ended.returncode and "allkeys-lfu" in line


def test_a_redis_that_turns_unfit_later_is_reported_and_still_used(start_redis, caplog):
    server = start_redis(*SAFE)

    async def use():
        async with settings_for(server).connect_redis() as client:
            await increment(client)
            server.config_set("maxmemory-policy", "allkeys-lru")
            server.client_kill_filter(_type="normal")
            return await increment(client)

    assert asyncio.run(use()) == 2
    assert "allkeys-lru" in caplog.text


def test_writes_follow_the_address_after_a_failover(pair):
    old, new = pair

    async def fail_over():
        network = Network(lambda _: 0)
        port = await network.add_relay("redis", old.port)
        async with connect(f"redis://{LOOPBACK}:{port}", "secret", timeout=60) as client:
            assert await increment(client) == 1
            old.execute_command("FAILOVER")
            until(lambda: old.info("replication")["master_failover_state"] == "no-failover")
            assert await increment(client) is None
            network.redirect("redis", new.port)
            assert await increment(client) == 2
        await network.close()

    asyncio.run(fail_over())


@pytest.mark.slow
def test_writes_follow_the_primary_that_sentinel_names(pair, start_redis):
    old, new = pair
    sentinel = start_redis(f"sentinel monitor main {LOOPBACK} {old.port} 1", flags=["--sentinel"])
    with pytest.raises(InputError, match=r"redis\+sentinel://"):
        probe_redis(settings_for(sentinel))
    url = f"redis+sentinel://{LOOPBACK}:{free_port(LOOPBACK)},{LOOPBACK}:{sentinel.port}/main"

    def began_failover():
        with suppress(redis.ResponseError):
            return sentinel.execute_command("SENTINEL", "FAILOVER", "main")

    async def written_to_new(client):
        is_promoted = new.info("replication")["role"] == "master"
        return is_promoted and await increment(client) == int(new.get("n") or 0)

    async def fail_over():
        async with connect(url, "secret") as client:
            await poll_async(lambda: increment(client), 60)
            until(began_failover)
            await poll_async(lambda: written_to_new(client), 60)

    asyncio.run(fail_over())
