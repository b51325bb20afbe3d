import numpy as np
import pytest

from tests.game.scenes import Archers, Arrow, Hit, Said
from zonemesh import Event, InputError, Message, World, on
from zonemesh.game.catalog import Catalog
from zonemesh.game.rulebook import Rulebook


def handler_of(message):
    return on(message)(lambda *_: None)


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"tick_rate": 61}, "from 5 to 60"),
        ({"tick_rate": 4}, "from 5 to 60"),
        ({"kinds": (Arrow,)}, "must give each kind a name"),
        ({"kinds": {"avatar": Arrow}}, "cannot use the name"),
        ({"kinds": {"hit": Arrow}}, "a kind and a message are both named 'hit'"),
        ({"kinds": {"a": Archers}}, "subclass of zonemesh.Kind"),
        ({"visible": "coins"}, "must be a tuple"),
        ({"secret": ("mana",)}, "secret lists fields of state"),
        ({"secret": ("coins",), "visible": ("coins",)}, "both visible and secret"),
        ({"defaults": {"mana": 1}}, "no field 'mana'"),
        ({"events": (Said, Event("said"))}, "two events are named 'said'"),
        ({"events": (Event("long", text="S2049"),)}, "the limit is 2048"),
        ({"events": (Event("loose", text=str),)}, "fields of fixed size"),
        ({"big": handler_of(Message("big", text="S1025"))}, "the limit is 1024"),
        ({"again": handler_of(Hit)}, "two handlers of Message"),
    ],
)
def test_a_wrong_declaration_is_named(members, complaint):
    with pytest.raises(InputError, match=complaint):
        Catalog(type("Wrong", (Archers,), members))


@pytest.mark.parametrize("precision", [-1, 1e-30, float("nan"), float("inf"), "0.1"])
def test_a_precision_that_cannot_carry_positions_is_refused(precision):
    with pytest.raises(InputError, match="precision must be"):
        Rulebook(type("Wrong", (Archers,), {"precision": precision})(World()))


def test_a_subclass_takes_the_place_of_a_kind_and_of_a_handler():
    class Bolt(Arrow):
        pass

    class Patched(Archers):
        kinds = {"arrow": Bolt}

        def take_hit(self, states, hits, scene):
            states["coins"] = 9

    rulebook, states = Rulebook(Patched(World())), np.zeros(1, Archers.state)
    assert [rulebook.catalog.kind_index(kind) for kind in (Archers, Arrow, Bolt)] == [0, 1, 1]
    rulebook.handler(0, rulebook.catalog.message_index(Hit), False)(states, None, None)
    assert states["coins"] == 9
