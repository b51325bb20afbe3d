import json

import numpy as np

from tests.services.gateway.games import Arena
from zonemesh.client.records import RecordType
from zonemesh.game.walkers import Walkers
from zonemesh.services.protocol.description import describe_game, position_type
from zonemesh.world.grid import World


def test_a_client_reads_any_input_type_from_its_description():
    class Odd(Walkers):
        input = np.dtype(
            [
                ("on", "?"),
                ("grid", "i2", (2, 2)),
                ("item", [("name", "S5"), ("weight", "f2")], 1),
                ("word", "U3"),
                ("foreign", ">u2"),
            ],
            align=True,
        )

    row = np.array((True, [[1, -2], [3, 4]], [(b"axe", 1.5)], "größ", 258), Odd.input)
    description = json.loads(json.dumps(describe_game(Odd(World()))))
    assert RecordType(description["input"]).decode(row.tobytes()) == {
        "on": True,
        "grid": [[1, -2], [3, 4]],
        "item": [{"name": "axe", "weight": 1.5}],
        "word": "grö",
        "foreign": b"\x01\x02",
    }


def test_exact_positions_are_doubles_where_singles_would_be_too_coarse():
    class Exact(Arena):
        precision = None

    assert position_type(Exact(World())) == "f4"
    assert position_type(Exact(World(origin=(500_000, 5_000_000)))) == "f8"
