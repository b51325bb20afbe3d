import numpy as np
import pytest

from zonemesh.errors import InputError
from zonemesh.game.walkers import Walkers
from zonemesh.services.protocol.layout import Layout, load_game


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("walkers", "module:Class"),
        ("no_such_module:Game", "No module named"),
        ("zonemesh.game.walkers:Runners", "no attribute"),
        ("zonemesh.game.walls:Walls", "not a subclass"),
        ("zonemesh.game.contract:Game", "lacks apply, spawn"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(InputError, match=message):
        load_game(name)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"state": np.dtype([("x", "f4")])}, "fields x and y"),
        ({"state": np.dtype([("x", "f4"), ("y", "f4"), ("bag", "O")])}, "fixed size"),
        ({"input": [("x", "f4")]}, "NumPy dtype"),
        ({"input": np.dtype([("text", "S2000")])}, "over 1016 bytes"),
        ({"visible": ("colour",)}, "shows 'colour'"),
    ],
)
def test_wrong_types_are_explained(parts, message):
    with pytest.raises(InputError, match=message):
        Layout(type("Mine", (Walkers,), parts))


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"visible": ("coins",)}, "visible"),
        ({"secret": ("coins",)}, "secret"),
        ({"own": ()}, "own"),
        ({"tick_rate": 20}, "tick_rate"),
        ({"gift": np.dtype("u2")}, "messages"),
    ],
)
def test_the_description_names_what_differs_between_two_builds(change, part):
    old, new = Layout(Walkers).parts, Layout(type("Renamed", (Walkers,), change)).parts
    assert [name for name in old if old[name] != new[name]] == [part]


def test_parts_of_a_frame_are_filled_up_to_whole_words():
    class Mine(Walkers):
        state = np.dtype([("team", "u1"), ("x", "f4"), ("y", "f4"), ("health", "u2")])
        own, visible = ("health", "team"), ("team",)

    layout = Layout(Mine)
    assert (layout.own.itemsize, layout.visible.itemsize, layout.seen.itemsize) == (12, 12, 16)
    assert layout.own.names == ("x", "y", "health", "team")
