import json

import numpy as np
import pytest

from tests.game.scenes import Archers, Arrow, Hit, Said, scene_at
from zonemesh import Event, InputError, Message, channel
from zonemesh.game.channels import channel_keys

THREE = [(0, 0), (1, 1), (2, 2)]
ENDS = np.array([True, False, True])


@pytest.mark.parametrize("damage", [[1, 3], np.array([1, 2, 3])])
def test_with_a_mask_values_are_for_the_picked_rows_or_for_all(damage):
    _, scene = scene_at(THREE)
    scene.send(Hit, ENDS, scene.seen, damage=damage, push=(4, 5))
    [sent] = scene.effects.sent
    assert sent.receivers.tolist() == scene.ids[ENDS].tolist()
    assert sent.bodies["damage"].tolist() == [1, 3]
    assert sent.bodies["push"].tolist() == [[4, 5], [4, 5]]


def test_a_tuple_is_one_gift_even_if_it_is_as_long_as_the_mask():
    _, scene = scene_at(THREE, game=type("Triples", (Archers,), {"gift": np.dtype("u1,u1,u1")}))
    scene.give(ENDS, [5, 6], (1, 2, 3))
    assert scene.effects.sent[0].bodies.tolist() == [(1, 2, 3)] * 2


def test_fields_left_out_get_their_defaults_and_the_creators_place():
    _, scene = scene_at(THREE)
    scene.create(Arrow, [2, 2], y=9)
    scene.send(Hit, 0, 5)
    assert scene.effects.created[0].states.tolist() == [(2, 9, 3)] * 2
    assert scene.effects.sent[0].bodies["damage"].tolist() == [7]


def test_text_is_cut_at_the_end_of_a_character():
    _, scene = scene_at(THREE)
    scene.emit(Said, text=["hi", "añññ", "abññ"])
    assert [text.decode() for text in scene.effects.emitted[0].bodies["text"]] == [
        "hi",
        "aññ",
        "abñ",
    ]


def test_a_channel_has_one_key_however_its_name_is_held():
    name = "the guild of ñ"
    forms = name, np.array([name], "U40"), np.array([name.encode()], "S21")
    assert len({channel_keys(form)[0] for form in forms}) == 1
    keys = [*channel("guild", [7, 8]), *channel("party", 7), *channel_keys(["guild", "a", "b"])]
    assert len({0, *keys}) == 7
    assert channel("guild", 0) == channel("guild", "") == channel_keys("") == 0


def test_a_record_is_json_whatever_its_fields_hold():
    _, scene = scene_at(THREE)
    names = np.array([b'"\n', b"", b"\xff"])
    scene.record("sale", ENDS, name=names, price=[np.nan, 2.5], at=np.array(THREE), shop="east")
    first, last = map(json.loads, scene.effects.recorded[0].records)
    fields = {"name": '"\n', "price": "nan", "at": [0, 0], "shop": "east"}
    assert first == {"topic": "sale", "entity": scene.ids[0], "time": 100.0, "fields": fields}
    assert last["fields"] == {"name": "\ufffd", "price": 2.5, "at": [2, 2], "shop": "east"}


def test_a_record_shows_a_nested_field_by_its_names():
    _, scene = scene_at(THREE)
    scene.record("find", 0, slot=np.array([(7, b"axe")], [("item", "u2"), ("label", "S5")]))
    [record] = scene.effects.recorded[0].records
    assert json.loads(record)["fields"] == {"slot": {"item": 7, "label": "axe"}}


@pytest.mark.parametrize(
    ("act", "complaint"),
    [
        (lambda scene: scene.send(Hit, 0, 1, harm=1), "no field 'harm', only damage, push"),
        (lambda scene: scene.send(Hit, [0, 1], 1, damage=[1, 2, 3]), "damage in 2 rows"),
        (lambda scene: scene.send(Hit, [0, 1], [1, 2, 3]), "2 entities were picked, but 3"),
        (lambda scene: scene.send(Message("lost"), 0, 1), "no kind handles Message"),
        (lambda scene: scene.emit(Event("lost")), "not in Archers.events"),
        (lambda scene: scene.emit(Said, np.uint8([0, 1, 1])), "write who != 0"),
        (lambda scene: scene.reply(Hit), "only a method marked with @on"),
        (lambda scene: scene.create("ghost"), "'ghost' is not in Archers.kinds"),
        (lambda scene: scene.create(Archers), "avatars come from spawn"),
        (lambda scene: scene.create(Arrow, x=np.nan), "finite x and y"),
        (lambda scene: scene.remove(), "a player's avatar cannot be removed"),
        (lambda scene: scene.send(Hit, [0] * 1025, 1), "over 1024 messages"),
        (lambda scene: scene.create(Arrow, [0] * 257), "over 256 new entities"),
        (lambda scene: [scene.emit(Said) for _ in range(65)], "over 64 events"),
        (lambda scene: scene.record("a", [0] * 17), "over 16 outbox records"),
        (lambda scene: scene.record("a", text="x" * 5000), "over 4096"),
    ],
)
def test_a_mistake_is_named(act, complaint):
    with pytest.raises(InputError, match=complaint):
        act(scene_at(THREE)[1])


def test_limits_are_for_each_entity_not_for_the_crowd():
    _, scene = scene_at(np.zeros((2000, 2)))
    scene.emit(Said)
    assert len(scene.effects.emitted[0].rows) == 2000
