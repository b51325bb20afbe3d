"""A stop must save every input that a player saw applied, or say what it lost."""

import signal

import pytest
import websocket

from tests import whole_views
from tests.waiting import until
from zonemesh.game.walkers_codec import steer
from zonemesh.services.launcher.cluster import LocalCluster
from zonemesh.services.runtime.settings import UNSAVED_STATUS

INPUTS = 40


@pytest.fixture(scope="module")
def _shared_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopping")
    with LocalCluster(folder, capacities=[1000], strategy="static", save_timeout=60) as cluster:
        yield cluster


@pytest.fixture
def cluster(_shared_cluster):
    start_all(_shared_cluster)
    return _shared_cluster


def start_all(cluster):
    for child in cluster.children.values():
        child.start()
    cluster.wait_ready()


def join(cluster, token=b""):
    socket = websocket.create_connection(cluster.gateway_urls[0], timeout=90)
    socket.send_binary(whole_views.encode_join(token))
    return socket, whole_views.decode(socket.recv())


def play_while_redis_is_away(cluster):
    """Returns the token of a player who saw its inputs applied, and logged out."""
    socket, welcome = join(cluster)
    cluster["redis"].kill()
    for number in range(1, INPUTS + 1):
        socket.send_binary(whole_views.encode_input(number, steer(1, 0)))
    until(lambda: whole_views.decode(socket.recv()).applied == INPUTS, interval=0)
    socket.close()
    return welcome.token


def wait_for_warnings(cell, count):
    warning = f"it loses {INPUTS} inputs"
    before = cell.log.read_text().count(warning)
    until(lambda: cell.log.read_text().count(warning) >= before + count)


def test_a_stopping_server_saves_when_redis_is_back_after_15_seconds(cluster):
    token, cell = play_while_redis_is_away(cluster), cluster["cell-0"]
    cell.signal(signal.SIGTERM)
    wait_for_warnings(cell, 15)
    cluster["redis"].start()
    assert cell.wait(60) == 0
    start_all(cluster)
    assert join(cluster, token)[1].applied == INPUTS


def test_the_launcher_starts_a_dead_redis_so_that_stopping_servers_can_save(cluster):
    token = play_while_redis_is_away(cluster)
    for child in cluster.children.values():
        child.signal(signal.SIGINT)
    cluster.stop_children()
    assert cluster.losses == []
    start_all(cluster)
    assert join(cluster, token)[1].applied == INPUTS


def test_a_server_that_is_told_to_give_up_says_what_it_lost(cluster):
    play_while_redis_is_away(cluster)
    cell = cluster["cell-0"]
    cell.signal(signal.SIGINT)
    wait_for_warnings(cell, 1)
    cell.signal(signal.SIGQUIT)
    assert cell.wait(60) == UNSAVED_STATUS
    assert f"lost {INPUTS} inputs" in cell.log.read_text().splitlines()[-1]
