"""No message from a peer or a gateway ends a cell server."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.services.simulation import treasure
from tests.services.simulation.test_sessions import FUZZ
from zonemesh.game.walkers import Walkers
from zonemesh.loadgen.walker import WalkerSession
from zonemesh.services.protocol.layout import Layout
from zonemesh.services.protocol.mesh_rows import SESSION
from zonemesh.services.protocol.stubs.mesh_pb2 import GhostBatch, PlayerBatch

WORDS = st.sampled_from([0, 1, 2, 1 << 23, 1 << 24, 0x7FC00000, 0x7F000000, 2**32 - 1])


def rows_of(*dtypes):
    """Any few bytes, or a whole row of awkward words."""

    def row(dtype):
        words = st.lists(WORDS, min_size=dtype.itemsize, max_size=dtype.itemsize)
        return words.map(lambda values: np.array(values, "<u4").tobytes()[: dtype.itemsize])

    return st.one_of(st.just(b""), st.binary(max_size=9), *map(row, dtypes))


def test_ghosts_of_a_build_with_one_more_visible_field_are_dropped(cluster, caplog):
    [player] = cluster.join((5, 5))
    newer = Layout(type("Newer", (Walkers,), {"visible": ("coins",)})).kinds[0].ghost
    batch = GhostBatch(server=2, sequence=10**6, ghosts={0: np.ones(1, newer).tobytes()})
    cluster.cells[1].on_peer_batch(batch)
    cluster.run(3)
    assert (player.playing, player.session.frame.in_view) == (True, 0)
    assert "a message from server 2 is dropped" in caplog.text


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_message_disturbs_a_player(make_cluster):
    cluster = make_cluster(game=treasure.make_game())
    [player] = cluster.join((5, 5), session=WalkerSession)
    layout, numbers = cluster.layout, iter(range(1, 10**6))

    def by_kind(part):
        rows = rows_of(*(getattr(kind, part) for kind in layout.kinds))
        return st.dictionaries(st.integers(0, 3), rows, max_size=1)

    peer_parts = {
        "ghosts": by_kind("ghost"),
        "handed_over": by_kind("record"),
        "mail": rows_of(layout.mail.row),
        "wanted_cells": st.lists(WORDS, max_size=2),
    }
    gateway_parts = dict.fromkeys(("attached", "detached", "left"), rows_of(SESSION))
    gateway_parts |= {"inputs": rows_of(layout.input), "events_heard": WORDS}

    @FUZZ
    @given(*(st.fixed_dictionaries({}, optional=parts) for parts in (peer_parts, gateway_parts)))
    def fuzz(from_peer, from_gateway):
        number = next(numbers)
        for node in (cluster.cells[1], cluster.cells[3]):
            node.on_peer_batch(GhostBatch(server=9, sequence=number, number=number, **from_peer))
            node.on_gateway_batch(9, PlayerBatch(**from_gateway))
        cluster.run(1)
        cluster.cells[1].server.load()

    fuzz()
    player.send(treasure.act(treasure.DROP))
    cluster.run(5)
    assert (player.session.me.coins, player.session.durable) == (99, 1)
