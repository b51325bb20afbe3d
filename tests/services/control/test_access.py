"""The cluster's secret and TLS, on one real cluster with a standby."""

import subprocess
from dataclasses import replace

import grpc
import httpx
import pytest
import redis

from tests.programs import require
from tests.services.control.conftest import balancer_alone
from tests.services.control.stand_ins import api_of
from tests.waiting import until
from zonemesh.errors import InputError
from zonemesh.services.protocol.stubs import balancer_pb2 as pb
from zonemesh.services.protocol.stubs.balancer_pb2_grpc import BalancerStub
from zonemesh.services.runtime.credentials import credential
from zonemesh.services.runtime.settings import Tls

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require("openssl"), *request.split(), "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    with balancer_alone(folder / "data", tls=Tls(cert, key, cert), balancers=2) as live:
        yield live


def test_member_finds_the_leader_over_tls_through_either_balancer(live):
    settings = live.cluster.settings
    for index, address in enumerate(settings.balancers):
        live.crowd.add(f"cell-{index}", settings=replace(settings, balancers=(address,)))
    for index in range(2):
        with api_of(live.cluster, index) as api:
            until(lambda: api.get("status").json().get("servers") == 2)


def test_nothing_is_served_in_plain_text(live):
    with pytest.raises(httpx.TransportError):
        httpx.get(live.cluster.url.replace("https", "http"), trust_env=False)
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(live.cluster.settings.balancers[0], options) as channel:
        with pytest.raises(grpc.RpcError) as refusal:
            BalancerStub(channel).GetWorld(pb.WorldRequest(), timeout=30)
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE


def test_grpc_and_redis_need_the_secret(live):
    settings = live.cluster.settings
    with pytest.raises(InputError, match="secret is wrong"):
        live.crowd.add("stranger", settings=replace(settings, secret=live.cluster.token))
    with redis.Redis.from_url(settings.redis) as store, pytest.raises(redis.AuthenticationError):
        store.ping()


def test_secrets_stay_out_of_logs_command_lines_and_other_users_reach(live):
    cluster = live.cluster
    for child in cluster.children.values():
        shown = child.log.read_text() + " ".join(child.command)
        assert cluster.token not in shown
        assert cluster.settings.secret not in shown
    for name in ("token", "secret", "redis/redis.conf"):
        assert (cluster.data / name).stat().st_mode & 0o077 == 0


def test_credential_comes_from_a_variable_a_named_file_or_the_data_folder(tmp_path, monkeypatch):
    made = credential("token", tmp_path)
    assert made == credential("token", tmp_path) != credential("secret", tmp_path)
    (tmp_path / "notepad.txt").write_bytes(b"\xef\xbb\xbffrom-file\r\n")
    monkeypatch.setenv("ZONEMESH_TOKEN_FILE", str(tmp_path / "notepad.txt"))
    assert credential("token", tmp_path) == "from-file"
    (tmp_path / "notepad.txt").write_text("\n")
    with pytest.raises(InputError, match=r"notepad\.txt must hold one line"):
        credential("token", tmp_path)
    monkeypatch.setenv("ZONEMESH_TOKEN", "given")
    assert credential("token", tmp_path) == "given"
