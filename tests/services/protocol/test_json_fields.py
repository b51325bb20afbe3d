import json

import numpy as np

from zonemesh.services.protocol.json_fields import fields_to_json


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
