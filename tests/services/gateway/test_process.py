import asyncio
import signal
import time

import jwt
import websocket

from tests import whole_views
from tests.services.gateway.stand_ins import make_certificate
from zonemesh.client import Session
from zonemesh.game import walkers_codec as codec
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.store import accounts

WORLD = """
[world]
columns = 4
rows = 1
cell_size = 10
view_radius = 60
map = "level.map"
"""
MAP = "type octile\nheight 1\nwidth 8\nmap\n......@.\n"


def close_code(player):
    while (frame := player.recv_frame()).opcode != websocket.ABNF.OPCODE_CLOSE:
        pass
    return int.from_bytes(frame.data[:2])


def test_over_tls_a_player_crosses_a_border_stops_at_a_wall_and_is_told_to_resume(
    start_cluster, tmp_path
):
    tls = make_certificate(tmp_path)
    (tmp_path / "world.toml").write_text(WORLD)
    (tmp_path / "level.map").write_text(MAP)
    cluster = start_cluster(
        tmp_path / "world.toml",
        capacities=(10, 10, 10),
        strategy="static",
        tls=tls,
        env={"ZONEMESH_DEATH_TIMEOUT": "10"},
    )
    trust = {"ca_certs": str(tls.ca)}
    player = websocket.create_connection(cluster.gateway_urls[0], timeout=60, sslopt=trust)
    player.send_binary(whole_views.encode_join(x=1, y=5))
    player.recv()
    first = frame = whole_views.decode(player.recv())
    player.send_binary(whole_views.encode_input(1, codec.walk_to(39, 5, 1000)))
    while frame.version == first.version or whole_views.own(frame).x < 28:
        frame = whole_views.decode(player.recv())
    assert all(whole_views.own(whole_views.decode(player.recv())).x < 30 for _ in range(10))

    cluster["gateway-0"].signal(signal.SIGTERM)
    assert close_code(player) == Refusal.RESUME


def test_a_player_logs_in_with_a_jwt_plays_through_a_stall_and_is_kicked(start_cluster, tmp_path):
    secret = "s" * 32
    (tmp_path / "key").write_text(secret)
    cluster = start_cluster(capacities=(10,), env={"ZONEMESH_JWT_KEY": str(tmp_path / "key")})
    claims = {"sub": "ann", "exp": time.time() + 3600}

    def connect(login):
        player, session = websocket.create_connection(cluster.gateway_urls[0], 60), Session()
        player.send_binary(session.join(login.encode()))
        return player, session

    assert close_code(connect("")[0]) == Refusal.LOGIN
    player, session = connect(jwt.encode(claims, jwt.Key.load(secret, "HS256")))
    while not session.frame:
        session.receive(player.recv())
    assert session.game["account"] == "ann"

    cluster["gateway-0"].signal(signal.SIGSTOP)
    for number in range(1, 331):
        player.send_binary(whole_views.encode_input(number, codec.steer(0, 0)))
        session.submit(b"")
        time.sleep(1 / 200)  # over the burst, but within it and the rate together
    cluster["gateway-0"].signal(signal.SIGCONT)
    while session.frame.applied < 330:
        message = player.recv()
        assert message, "the gateway closed the connection"
        session.receive(message)

    async def kick():
        async with cluster.settings.connect_redis() as redis:
            await accounts.kick(redis, await accounts.avatar_of(redis, "ann"))

    asyncio.run(kick())
    assert close_code(player) == Refusal.KICKED
