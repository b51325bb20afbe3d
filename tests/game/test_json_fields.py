import json

import numpy as np
import pytest

from zonemesh.errors import InputError
from zonemesh.game.fields import build_rows
from zonemesh.game.json_fields import field_from_json, fields_to_json


def test_any_state_becomes_strict_json():
    bag = [("item", "u8"), ("worn", "?")]
    state = np.dtype([("x", "f4"), ("hp", "f8"), ("name", "S8"), ("bag", bag, 2), ("raw", "V2")])
    row = np.array([(0.1, np.nan, "Zoë".encode(), [(2**63, True), (0, False)], b"\1\2")], state)
    assert json.loads(json.dumps(fields_to_json(row[0]), allow_nan=False)) == {
        "x": 0.1,
        "hp": "nan",
        "name": "Zoë",
        "bag": [{"item": 2**63, "worn": True}, {"item": 0, "worn": False}],
        "raw": "0102",
    }


def test_nested_fields_are_set_by_name_and_the_rest_are_zero():
    slot = [("item", "u2"), ("label", "S4"), ("raw", "V1"), ("size", "f4", 2)]
    dtype = np.dtype([("bag", slot, 2)])
    bag = field_from_json("bag", dtype["bag"], [{"label": "Zoë", "raw": "ff"}, {"size": [1, 2]}])
    assert fields_to_json(build_rows("gift", dtype, 1, {"bag": bag})[0])["bag"] == [
        {"item": 0, "label": "Zoë", "raw": "ff", "size": [0, 0]},
        {"item": 0, "label": "", "raw": "00", "size": [1, 2]},
    ]


@pytest.mark.parametrize(
    ("dtype", "right", "wrong"),
    [
        ("u1", 255.0, [256, -1, 1.5, "7", True, None, float("nan")]),
        ("f4", 3, [1e39, float("nan"), None, "1"]),
        ("?", False, ["false", 0]),
        ("S3", "Zoe", ["Zoë", 5]),
        ("U2", "ëë", ["Zoë", 5]),
        ("V2", "0aFF", ["0a", "0x12", 5]),
        ([("item", "u1")], {"item": 1}, [1, [1], {"other": 1}]),
        ("(2,2)i2", [[1, 2], [3, 4]], [1, [1, 2], [[1, 2]], [[1, 2], [3, 4.5]]]),
    ],
)
def test_value_that_would_be_stored_as_another_is_refused(dtype, right, wrong):
    field_from_json("field", np.dtype(dtype), right)
    for value in wrong:
        with pytest.raises(InputError, match="field must be"):
            field_from_json("field", np.dtype(dtype), value)
