import signal
import subprocess

import websocket

from tests.programs import require
from zonemesh.game import walkers_codec as codec
from zonemesh.services.protocol import player as protocol
from zonemesh.services.protocol.player import Refusal
from zonemesh.services.runtime.settings import Tls

WORLD = """
[world]
columns = 4
rows = 1
cell_size = 10
view_radius = 60
map = "level.map"
"""
MAP = "type octile\nheight 1\nwidth 8\nmap\n......@.\n"


def test_over_tls_a_player_crosses_a_border_stops_at_a_wall_and_is_told_to_resume(
    start_cluster, tmp_path
):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [require("openssl"), *request.split(), "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    (tmp_path / "world.toml").write_text(WORLD)
    (tmp_path / "level.map").write_text(MAP)
    cluster = start_cluster(
        tmp_path / "world.toml",
        capacities=(10, 10, 10),
        strategy="static",
        tls=Tls(cert, key, cert),
        env={"ZONEMESH_DEATH_TIMEOUT": "10"},
    )
    trust = {"ca_certs": str(cert)}
    player = websocket.create_connection(cluster.gateway_urls[0], timeout=60, sslopt=trust)
    player.send_binary(protocol.encode_join(x=1, y=5))
    player.recv()
    first = frame = protocol.decode(player.recv())
    player.send_binary(protocol.encode_input(1, codec.walk_to(39, 5, 1000)))
    while frame.version == first.version or codec.own(frame).x < 28:
        frame = protocol.decode(player.recv())
    assert all(codec.own(protocol.decode(player.recv())).x < 30 for _ in range(10))

    cluster["gateway-0"].signal(signal.SIGTERM)
    while (message := player.recv_frame()).opcode != websocket.ABNF.OPCODE_CLOSE:
        pass
    assert int.from_bytes(message.data[:2]) == Refusal.RESUME
